// Package sqlite is the embedded store: one SQLite file for each spider.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	maxReaders     = 4
	readerCacheKiB = 2 << 10
	// writerCacheKiB is enough for most of a commit in the worst case, where task ids
	// come in random order and each task changes four pages.
	writerCacheKiB = 12 << 10
	// These bound the write-ahead log, in pages of 4 KiB.
	minWALPages = 1 << 10
	maxWALPages = 1 << 15
)

// A Store is a store.Store in one file. Only its leader may claim tasks.
type Store struct {
	path   string
	stream extensions.Stream
	file   *sqlitefile.File

	// writer is a pool of the one writing connection. Whoever has taken it also owns
	// claims and walPages.
	writer   chan *conn
	claims   claims
	walPages int64
	// readers is a pool in which nil stands for a connection that is not open yet. A
	// store in memory has only one connection, so there it is the same pool as writer.
	readers chan *conn

	memoryLock sync.Mutex // takes the place of the lock file for a store in memory

	closeOnce sync.Once
	closed    chan struct{}
}

var _ store.Store = (*Store)(nil)

// A DamagedError says that a spider's file does not hold a whole store. Any call may return one.
type DamagedError = sqlitefile.DamagedError

// Remedy is the way out for a spider whose file is damaged.
const Remedy = "Stop recrawl, and put the file back from a backup, or move it away to start this spider afresh"

// Open opens a spider's store in a folder, making both if need be. A store in a read-only
// folder can be read, and refuses every write.
func Open(ctx context.Context, folder, spider string) (*Store, error) {
	if err := CheckName(spider); err != nil {
		return nil, err
	}
	if err := CheckWhole(folder); err != nil {
		return nil, err
	}
	if _, err := storedAs(folder, spider); err != nil {
		return nil, err
	}
	path := Path(folder, spider)
	s, err := open(ctx, sqlitefile.OpenFile, path, spider)
	if errors.As(err, new(*sqlitefile.ReadOnlyError)) {
		// The file's tables may be up to date while its values still need a migration.
		return open(ctx, sqlitefile.OpenCopy, path, spider)
	}
	return s, err
}

// OpenMemory returns a store that lasts until it is closed.
func OpenMemory(ctx context.Context, spider string) (*Store, error) {
	return open(ctx, sqlitefile.OpenFile, sqlitefile.InMemory, spider)
}

type opener func(ctx context.Context, path string, migrations sqlitefile.Migrations, remedy string) (*sqlitefile.File, error)

func open(ctx context.Context, openFile opener, path, spider string) (*Store, error) {
	file, err := openFile(ctx, path, migrations, Remedy)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, file: file, stream: extensions.Stream{Spider: spider}, closed: make(chan struct{})}
	s.claims.reset()
	if err := s.makePools(); err != nil {
		return nil, errors.Join(s.wrap(err), file.DB.Close())
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	file.Seal()
	return s, nil
}

// load finishes opening a store whose tables are up to date.
func (s *Store) load(ctx context.Context) error {
	err := s.withConn(ctx, s.writer, func(c *conn) error {
		return c.query("SELECT id FROM meta", nil, func(row []any) { s.stream.Store = text(row[0]) })
	})
	if err != nil {
		return err
	}
	return state.Upgrade(ctx, s)
}

// Close implements store.Store. It waits for the calls that are under way.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closed)
		err = s.closePools()
		err = errors.Join(err, s.file.DB.Close())
	})
	return err
}

// Stream implements store.Store.
func (s *Store) Stream() extensions.Stream { return s.stream }

// View implements store.Store.
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	return s.withConn(ctx, s.readers, func(c *conn) error {
		return c.transact("BEGIN", func() error { return read(reader{c}) })
	})
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, write func(store.Tx) error) error {
	return s.withConn(ctx, s.writer, func(c *conn) error {
		if err := s.resizeWAL(c); err != nil {
			return err
		}
		t := &tx{reader: reader{c}, claims: &s.claims}
		if err := c.update(func() error { return write(t) }); err != nil {
			return err
		}
		s.claims.finish(t.finished)
		if t.announces {
			s.announce()
		}
		return nil
	})
}

// resizeWAL lets the write-ahead log grow with the store, to about half of its size.
// With a long log, a checkpoint copies a page once for many commits.
func (s *Store) resizeWAL(c *conn) error {
	var storePages int64
	if err := c.query("PRAGMA page_count", nil, func(row []any) { storePages = integer(row[0]) }); err != nil {
		return err
	}
	pages := max(s.walPages, minWALPages)
	for pages < min(storePages/2, maxWALPages) {
		pages *= 2
	}
	if pages == s.walPages {
		return nil
	}
	s.walPages = pages
	_, err := c.exec(fmt.Sprint("PRAGMA wal_autocheckpoint = ", pages))
	return err
}

func (s *Store) wrap(err error) error {
	err = sqlitefile.Explain(err, s.path, Remedy)
	if err == nil || sqlitefile.NamesFile(err) {
		return err
	}
	return fmt.Errorf("store %s: %w", s.path, err)
}

// batchTables are the tables that hold a batch's rows, each with the columns that
// identify a row within the batch.
var batchTables = []struct{ name, key string }{
	{"queue", "host, rank, ticket"},
	{"tasks", "id"},
	{"items", "id"},
	{"journal", "last"},
	{"vals", "key"},
}

// DropBatch implements store.Store.
func (s *Store) DropBatch(ctx context.Context, number int) error {
	const deleteSome = "DELETE FROM %[1]s WHERE (batch, %[2]s) IN (SELECT batch, %[2]s FROM %[1]s WHERE batch = ? LIMIT 2000)"
	for _, table := range batchTables {
		if err := s.deleteAll(ctx, fmt.Sprintf(deleteSome, table.name, table.key), number); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll repeats a statement until it deletes nothing. Other writes get their turn in between.
func (s *Store) deleteAll(ctx context.Context, statement string, number int) error {
	for {
		var deleted int
		err := s.withConn(ctx, s.writer, func(c *conn) error {
			return c.update(func() (err error) {
				deleted, err = c.exec(statement, int64(number))
				return err
			})
		})
		if err != nil || deleted == 0 {
			return err
		}
	}
}
