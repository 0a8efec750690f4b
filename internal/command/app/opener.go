package app

import (
	"context"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/backoff"
)

// An opener keeps what has been opened, by key. Callers for one key share an opening, and
// wait for none of another key's. The zero value is ready for use.
type opener[K comparable, V any] struct {
	// retry is for how long a failure is given again, in place of a new try.
	retry backoff.Policy

	mu      sync.Mutex
	entries map[K]*opening[V]
}

type opening[V any] struct {
	// lock is a mutex that a context can stop waiting for. It guards the rest.
	lock     chan struct{}
	value    V
	isOpen   bool
	failure  error
	failures int
	retryAt  time.Time
}

// get returns the key's value, and calls open if it has none yet.
func (o *opener[K, V]) get(ctx context.Context, key K, open func() (V, error)) (none V, err error) {
	entry := o.entry(key)
	if !entry.acquire(ctx) {
		return none, ctx.Err()
	}
	defer func() { <-entry.lock }()
	if entry.isOpen {
		return entry.value, nil
	}
	if time.Now().Before(entry.retryAt) {
		return none, entry.failure
	}
	value, err := open()
	if err == nil {
		entry.value = value
		entry.isOpen = true
		return value, nil
	}
	if ctx.Err() == nil {
		entry.failure = err
		entry.failures++
		entry.retryAt = time.Now().Add(o.retry.Wait(entry.failures))
	}
	return none, err
}

func (o *opener[K, V]) entry(key K) *opening[V] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.entries == nil {
		o.entries = map[K]*opening[V]{}
	}
	if o.entries[key] == nil {
		o.entries[key] = &opening[V]{lock: make(chan struct{}, 1)}
	}
	return o.entries[key]
}

// acquire takes a free lock even if ctx has ended, since an interrupted command still reads its store.
func (e *opening[V]) acquire(ctx context.Context) bool {
	select {
	case e.lock <- struct{}{}:
		return true
	default:
	}
	select {
	case e.lock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
