package sqlite

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// maxIdleStores is how many of an Opener's stores stay open while nothing uses them.
const maxIdleStores = 4

// An Opener gives the stores of a folder. They hold their files only while they are in use, so that a process
// may have thousands. A store is in use during a call, and for as long as it is led.
type Opener struct {
	Folder string
	// IdleTimeout closes a store that has not been used for that long. With zero, it stays
	// open until others take its place.
	IdleTimeout time.Duration

	mu   sync.Mutex
	idle []*lazyStore // those that are open, least recently used first
}

// Open is like the function Open.
func (o *Opener) Open(ctx context.Context, spider string) (store.Store, error) {
	return o.start(ctx, func(ctx context.Context) (*Store, error) { return Open(ctx, o.Folder, spider) })
}

// OpenEmpty returns a stand-in for a spider that has no file. It may forget what is written to it.
func (o *Opener) OpenEmpty(ctx context.Context, spider string) (store.Store, error) {
	return o.start(ctx, func(ctx context.Context) (*Store, error) { return OpenMemory(ctx, spider) })
}

func (o *Opener) start(ctx context.Context, open func(context.Context) (*Store, error)) (store.Store, error) {
	l := &lazyStore{opener: o, open: open}
	if err := l.use(ctx, func(*Store) error { return nil }); err != nil {
		return nil, err
	}
	return l, nil
}

// addIdle returns the store that must close to make room, or nil.
func (o *Opener) addIdle(l *lazyStore) (evicted *lazyStore) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.idle = append(o.idle, l)
	if len(o.idle) <= maxIdleStores {
		return nil
	}
	evicted = o.idle[0]
	o.idle = slices.Delete(o.idle, 0, 1)
	return evicted
}

func (o *Opener) removeIdle(l *lazyStore) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.idle = slices.DeleteFunc(o.idle, func(other *lazyStore) bool { return other == l })
}

// A lazyStore opens its Store when it is used. Its mutex comes before the opener's.
type lazyStore struct {
	opener *Opener
	open   func(context.Context) (*Store, error)

	mu        sync.Mutex // held while the file opens or closes
	current   *Store     // nil while the file is closed
	stream    extensions.Stream
	users     int
	idleTimer *time.Timer
	// spoilt says that current has met a damaged or replaced file. Only opening it again can help.
	spoilt bool
	closed bool
}

func (l *lazyStore) use(ctx context.Context, call func(*Store) error) (err error) {
	s, err := l.acquire(ctx)
	if err != nil {
		return err
	}
	defer func() { l.release(err) }()
	return call(s)
}

// acquire returns the open store, which stays open until release.
func (l *lazyStore) acquire(ctx context.Context) (*Store, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, store.ErrClosed
	}
	if l.current == nil {
		opened, err := l.open(ctx)
		if err != nil {
			return nil, err
		}
		l.current = opened
		l.stream = opened.Stream()
	}
	if l.users == 0 {
		l.leaveIdle()
	}
	l.users++
	return l.current, nil
}

// release takes the error with which the use ended.
func (l *lazyStore) release(err error) {
	if evicted := l.dropUser(err); evicted != nil {
		evicted.closeIfIdle()
	}
}

func (l *lazyStore) dropUser(err error) (evicted *lazyStore) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	if err != nil && sqlitefile.NamesFile(err) {
		l.spoilt = true
	}
	if l.users > 0 || l.closed {
		return nil
	}
	if l.spoilt {
		_ = l.closeFile() // The user has the error that matters.
		return nil
	}
	if l.opener.IdleTimeout > 0 {
		l.idleTimer = time.AfterFunc(l.opener.IdleTimeout, l.closeIfIdle)
	}
	return l.opener.addIdle(l)
}

func (l *lazyStore) closeIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		_ = l.closeFile() // Every commit has been synced, so nothing is lost.
	}
}

// leaveIdle needs l.mu.
func (l *lazyStore) leaveIdle() {
	l.opener.removeIdle(l)
	if l.idleTimer != nil {
		l.idleTimer.Stop()
	}
}

// closeFile needs l.mu.
func (l *lazyStore) closeFile() error {
	l.leaveIdle()
	open := l.current
	l.current = nil
	l.spoilt = false
	if open == nil {
		return nil
	}
	return open.Close()
}

// Close implements store.Store.
func (l *lazyStore) Close() error {
	l.mu.Lock()
	l.closed = true
	l.leaveIdle()
	open := l.current
	l.current = nil
	l.mu.Unlock()
	if open == nil {
		return nil
	}
	// This waits for the calls that are under way, and they may need the mutex.
	return open.Close()
}

// Stream implements store.Store. It is that of the file which was last open.
func (l *lazyStore) Stream() extensions.Stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stream
}

// Lead implements store.Store. The file stays open until resign, since the leader's claims are in memory.
func (l *lazyStore) Lead(ctx context.Context) (context.Context, func(), error) {
	s, err := l.acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	led, resign, err := s.Lead(ctx)
	if err != nil {
		l.release(err)
		return nil, nil, err
	}
	return led, func() {
		resign()
		l.release(nil)
	}, nil
}

// View implements store.Store.
func (l *lazyStore) View(ctx context.Context, read func(store.Reader) error) error {
	return l.use(ctx, func(s *Store) error { return s.View(ctx, read) })
}

// Update implements store.Store.
func (l *lazyStore) Update(ctx context.Context, write func(store.Tx) error) error {
	return l.use(ctx, func(s *Store) error { return s.Update(ctx, write) })
}

// Claim implements store.Store.
func (l *lazyStore) Claim(ctx context.Context, batch int, host string, minPriority, limit int) (tasks []store.TaskRow, err error) {
	err = l.use(ctx, func(s *Store) error {
		tasks, err = s.Claim(ctx, batch, host, minPriority, limit)
		return err
	})
	return tasks, err
}

// Release implements store.Store.
func (l *lazyStore) Release(ctx context.Context) error {
	return l.use(ctx, func(s *Store) error { return s.Release(ctx) })
}

// DropBatch implements store.Store.
func (l *lazyStore) DropBatch(ctx context.Context, batch int) error {
	return l.use(ctx, func(s *Store) error { return s.DropBatch(ctx, batch) })
}
