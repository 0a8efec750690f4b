package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// Lead takes a file lock, which the system frees the moment its holder dies.
func (s *Store) Lead(ctx context.Context) (context.Context, func(), error) {
	unlock, err := s.lock()
	if err != nil {
		return nil, nil, s.wrap(err)
	}
	if unlock == nil {
		var leader string
		err := s.with(ctx, s.readers, func(c *conn) error {
			return c.query("SELECT leader FROM meta", nil, func(row []any) { leader = text(row[0]) })
		})
		return nil, nil, cmp.Or(err, error(&store.LedError{Spider: s.stream.Spider, Leader: cmp.Or(leader, "another process")}))
	}

	host, _ := os.Hostname() // only for the message
	self := fmt.Sprintf("process %d on %s, since %s,", os.Getpid(), host, time.Now().Format(time.RFC3339))
	err = s.with(ctx, s.writer, func(c *conn) error {
		_, err := c.exec("UPDATE meta SET leader = ?", self)
		return err
	})
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return ctx, func() {
		s.rest()
		unlock()
	}, nil
}

// rest frees the cache, since `serve` keeps every spider's store open. Nothing is
// lost if it fails.
func (s *Store) rest() {
	_ = s.with(context.Background(), s.writer, func(c *conn) error {
		_, err := c.exec("PRAGMA shrink_memory")
		return err
	})
}

// lock returns nil if another holds the lock.
func (s *Store) lock() (unlock func(), err error) {
	if s.path == sqlitefile.InMemory {
		if s.leading.TryLock() {
			return s.leading.Unlock, nil
		}
		return nil, nil
	}
	file := flock.New(strings.TrimSuffix(s.path, ".db") + ".lock")
	if locked, err := file.TryLock(); !locked {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}
