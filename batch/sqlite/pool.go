package sqlite

import (
	"context"
	"errors"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// makePools opens the writing connection. Readers are opened when they are first needed.
func (s *Store) makePools() error {
	writer, err := s.connect(writerCacheKiB)
	if err != nil {
		return err
	}
	s.writer = make(chan *conn, 1)
	s.writer <- writer
	if s.path == sqlitefile.InMemory {
		s.readers = s.writer
		return nil
	}
	s.readers = make(chan *conn, maxReaders)
	for range maxReaders {
		s.readers <- nil
	}
	return nil
}

// closePools waits for each connection to come back, and closes it.
func (s *Store) closePools() error {
	writer := <-s.writer
	err := writer.close()
	if s.readers == s.writer {
		return err
	}
	for range maxReaders {
		reader := <-s.readers
		if reader != nil {
			err = errors.Join(err, reader.close())
		}
	}
	return err
}

// withConn waits for a connection of a pool, and lends it to use.
func (s *Store) withConn(ctx context.Context, pool chan *conn, use func(*conn) error) (err error) {
	if err := s.checkOpen(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var c *conn
	select {
	case <-s.closed:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	case c = <-pool:
	}
	defer func() { pool <- c }()
	if err := s.file.Check(); err != nil {
		return err
	}
	if c == nil {
		c, err = s.connect(readerCacheKiB)
		if err != nil {
			return s.wrap(err)
		}
	}
	err = use(c)
	if errors.As(err, new(*DamagedError)) {
		// A file looks damaged to a call that was under way while it was overwritten.
		if replaced := s.file.Check(); replaced != nil {
			return replaced
		}
	}
	return err
}

func (s *Store) checkOpen() error {
	select {
	case <-s.closed:
		return store.ErrClosed
	default:
		return nil
	}
}
