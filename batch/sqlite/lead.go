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

// Lead implements store.Store. It takes a file lock, which the system frees the moment
// its holder dies.
func (s *Store) Lead(ctx context.Context) (context.Context, func(), error) {
	if err := s.checkOpen(); err != nil {
		return nil, nil, err
	}
	if err := s.file.CheckWritable(); err != nil {
		return nil, nil, err
	}
	unlock, err := s.tryLock()
	if err != nil {
		return nil, nil, s.wrap(err)
	}
	if unlock == nil {
		return nil, nil, s.ledError(ctx)
	}

	host, _ := os.Hostname() // only for the message
	self := fmt.Sprintf("process %d on %s, since %s,", os.Getpid(), host, time.Now().Format(time.RFC3339))
	err = s.withConn(ctx, s.writer, func(c *conn) error { return recordLeader(c, self) })
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return ctx, func() {
		s.freeCache()
		unlock()
	}, nil
}

// recordLeader also runs a checkpoint, so that the file differs from every copy that was
// taken of it before. Otherwise a copy that is put back after a kill could not be told from
// the file, and this leader's log would be replayed into it.
func recordLeader(c *conn, leader string) error {
	err := c.update(func() error {
		_, err := c.exec("UPDATE meta SET leader = ?", leader)
		return err
	})
	if err != nil {
		return err
	}
	_, err = c.exec("PRAGMA wal_checkpoint(PASSIVE)")
	return err
}

// ledError returns a *store.LedError that names the leader, or else why it could not be read.
func (s *Store) ledError(ctx context.Context) error {
	var leader string
	err := s.withConn(ctx, s.readers, func(c *conn) error {
		return c.query("SELECT leader FROM meta", nil, func(row []any) { leader = text(row[0]) })
	})
	if err != nil {
		return err
	}
	return &store.LedError{Spider: s.stream.Spider, Leader: cmp.Or(leader, "another process")}
}

// freeCache gives back the writer's memory, since a program may keep the store
// open between batches. Nothing is lost if it fails.
func (s *Store) freeCache() {
	_ = s.withConn(context.Background(), s.writer, func(c *conn) error {
		_, err := c.exec("PRAGMA shrink_memory")
		return err
	})
}

// tryLock takes the leader's lock. It returns a nil function if another holds it.
func (s *Store) tryLock() (unlock func(), err error) {
	if s.path == sqlitefile.InMemory {
		locked := s.memoryLock.TryLock()
		if !locked {
			return nil, nil
		}
		return s.memoryLock.Unlock, nil
	}
	file := flock.New(strings.TrimSuffix(s.path, ".db") + ".lock")
	locked, err := file.TryLock()
	if !locked {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}
