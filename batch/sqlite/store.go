// Package sqlite is the embedded store: one SQLite file for each spider.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

const format = 1

// Rows that can be large are in rowid tables: SQLite reads the whole of a
// WITHOUT ROWID row to compare its key.
const schema = `
CREATE TABLE meta (id TEXT NOT NULL, next_ticket INTEGER NOT NULL, leader TEXT NOT NULL);
INSERT INTO meta VALUES (lower(hex(randomblob(16))), 1, '');

CREATE TABLE vals (batch INTEGER, key TEXT, data BLOB NOT NULL, PRIMARY KEY (batch, key)) WITHOUT ROWID;

CREATE TABLE tasks (batch INTEGER, id BLOB, outcome TEXT NOT NULL, data BLOB, PRIMARY KEY (batch, id)) WITHOUT ROWID;
CREATE INDEX unread_tasks ON tasks (batch, id) WHERE data IS NOT NULL;
CREATE TABLE queue (batch INTEGER, host TEXT, rank INTEGER, ticket INTEGER, id BLOB NOT NULL, data BLOB NOT NULL,
	PRIMARY KEY (batch, host, rank, ticket)) WITHOUT ROWID;

CREATE TABLE items (batch INTEGER, id BLOB, version INTEGER, compare INTEGER, previous INTEGER, change TEXT,
	scraped_in INTEGER, request BLOB, page TEXT, url TEXT, scraped_at INTEGER, size INTEGER,
	PRIMARY KEY (batch, id)) WITHOUT ROWID;
CREATE TABLE versions (id BLOB NOT NULL, version INTEGER NOT NULL, fields TEXT NOT NULL, UNIQUE (id, version));
CREATE TABLE pages (request BLOB NOT NULL UNIQUE, data BLOB NOT NULL);

CREATE TABLE journal (last INTEGER PRIMARY KEY, batch INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX journal_by_batch ON journal (batch)`

const (
	maxReaders     = 4
	readerCacheKiB = 2 << 10
	// writerCacheKiB holds most of a commit whose tasks are in no order of their ids,
	// and so change four pages each.
	writerCacheKiB = 12 << 10
	// The bounds of the log, in pages of 4 KiB.
	minLogPages, maxLogPages = 1 << 10, 1 << 15
)

// A Store is a store.Store in one file. Only its leader may claim tasks.
type Store struct {
	path   string
	stream extensions.Stream
	db     *sql.DB

	// writer holds the one writing connection while it is free. Whoever has
	// taken it also owns claims and logPages.
	writer   chan *conn
	claims   claims
	logPages int64
	readers  chan *conn // nil elements are yet to be opened
	leading  sync.Mutex // the lock of a store in memory
}

var _ store.Store = (*Store)(nil)

var spiderName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// Path returns the file of a spider in a store's folder.
func Path(folder, spider string) string { return filepath.Join(folder, "spiders", spider+".db") }

// Exists reports whether a spider has a file in a store's folder.
func Exists(folder, spider string) bool {
	_, err := os.Stat(Path(folder, spider))
	return !errors.Is(err, os.ErrNotExist)
}

// CheckName says why a name cannot be a spider's.
func CheckName(spider string) error {
	if !spiderName.MatchString(spider) || utf8.RuneCountInString(spider) > 64 {
		return fmt.Errorf("%q cannot name a spider: use up to 64 letters, digits, and _ - or . inside", spider)
	}
	return nil
}

// Open opens a spider's store in a folder, making both if need be.
func Open(ctx context.Context, folder, spider string) (*Store, error) {
	if err := CheckName(spider); err != nil {
		return nil, err
	}
	return open(ctx, Path(folder, spider), spider)
}

// OpenMemory returns a store that lasts until it is closed.
func OpenMemory(ctx context.Context, spider string) (*Store, error) {
	return open(ctx, sqlitefile.InMemory, spider)
}

func open(ctx context.Context, path, spider string) (*Store, error) {
	db, err := sqlitefile.Open(ctx, path, format, schema)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, db: db, stream: extensions.Stream{Spider: spider}, writer: make(chan *conn, 1)}
	s.claims.reset()
	writer, err := s.connect(writerCacheKiB)
	if err == nil {
		err = writer.query("SELECT id FROM meta", nil, func(row []any) { s.stream.Store = text(row[0]) })
	}
	if err != nil {
		return nil, errors.Join(s.wrap(err), db.Close())
	}
	s.writer <- writer
	if s.readers = s.writer; path != sqlitefile.InMemory {
		s.readers = make(chan *conn, maxReaders)
		for range maxReaders {
			s.readers <- nil
		}
	}
	return s, nil
}

// Close waits for the calls under way.
func (s *Store) Close() error {
	err := (<-s.writer).close()
	for i := 0; s.readers != s.writer && i < maxReaders; i++ {
		if reader := <-s.readers; reader != nil {
			err = errors.Join(err, reader.close())
		}
	}
	return errors.Join(err, s.db.Close())
}

// Stream implements store.Store.
func (s *Store) Stream() extensions.Stream { return s.stream }

// View implements store.Store.
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	return s.with(ctx, s.readers, func(c *conn) error {
		return c.transact("BEGIN", func() error { return read(reader{c}) })
	})
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, write func(store.Tx) error) error {
	return s.with(ctx, s.writer, func(c *conn) error {
		if err := s.sizeLog(c); err != nil {
			return err
		}
		t := &tx{reader: reader{c}, claims: &s.claims}
		if err := c.transact("BEGIN IMMEDIATE", func() error { return write(t) }); err != nil {
			return err
		}
		s.claims.finish(t.finished)
		return nil
	})
}

// sizeLog lets the log grow with the store, to about half of it. A long one lets a
// checkpoint copy a page once for many commits.
func (s *Store) sizeLog(c *conn) error {
	pages := max(s.logPages, minLogPages)
	err := c.query("PRAGMA page_count", nil, func(row []any) {
		for pages < min(integer(row[0])/2, maxLogPages) {
			pages *= 2
		}
	})
	if err == nil && pages != s.logPages {
		s.logPages = pages
		_, err = c.exec(fmt.Sprint("PRAGMA wal_autocheckpoint = ", pages))
	}
	return err
}

func (s *Store) with(ctx context.Context, pool chan *conn, use func(*conn) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case c := <-pool:
		defer func() { pool <- c }()
		if c == nil {
			if c, err = s.connect(readerCacheKiB); err != nil {
				return s.wrap(err)
			}
		}
		return use(c)
	}
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", s.path, err)
}

// DropBatch implements store.Store.
func (s *Store) DropBatch(ctx context.Context, number int) error {
	for _, table := range [][2]string{
		{"queue", "host, rank, ticket"}, {"tasks", "id"}, {"items", "id"}, {"journal", "last"}, {"vals", "key"},
	} {
		statement := fmt.Sprintf("DELETE FROM %[1]s WHERE (batch, %[2]s) IN (SELECT batch, %[2]s FROM %[1]s WHERE batch = ? LIMIT 2000)", table[0], table[1])
		for deleted := 1; deleted > 0; {
			err := s.with(ctx, s.writer, func(c *conn) (err error) {
				deleted, err = c.exec(statement, int64(number))
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
