// Package turns lets a few of many spiders work at once, in the order in which they asked.
package turns

import (
	"context"
	"slices"
	"sync"
)

// A Queue gives out a limited number of turns, first come first served.
type Queue struct {
	mu      sync.Mutex
	free    int // below zero after a turn has been taken back from StepAside
	waiting []*Turn
}

// NewQueue returns a queue in which limit turns may be held at once.
func NewQueue(limit int) *Queue { return &Queue{free: limit} }

// A Turn is a place in a queue. Whoever has one must End it, granted or not.
type Turn struct {
	queue   *Queue
	granted chan struct{}
	// The queue's mutex guards these.
	held, ended bool
}

// Join puts a new turn at the end of the queue.
func (q *Queue) Join() *Turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := &Turn{queue: q, granted: make(chan struct{})}
	q.waiting = append(q.waiting, t)
	q.grant()
	return t
}

// TryTake returns a granted turn, or nil if it would have to wait for one.
func (q *Queue) TryTake() *Turn {
	t := q.Join()
	select {
	case <-t.granted:
		return t
	default:
		t.End()
		return nil
	}
}

// HasWaiting reports whether anyone waits for a turn.
func (q *Queue) HasWaiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) > 0
}

// grant needs q.mu.
func (q *Queue) grant() {
	for q.free > 0 && len(q.waiting) > 0 {
		first := q.waiting[0]
		q.waiting = q.waiting[1:]
		q.free--
		first.held = true
		close(first.granted)
	}
}

// Granted is closed when the turn has come.
func (t *Turn) Granted() <-chan struct{} { return t.granted }

// End passes the turn on, or leaves the queue. It may be called again, and on nil.
func (t *Turn) End() {
	if t == nil {
		return
	}
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	t.ended = true
	q.waiting = slices.DeleteFunc(q.waiting, func(other *Turn) bool { return other == t })
	t.passOn()
}

// passOn needs the queue's mutex.
func (t *Turn) passOn() {
	if t.held {
		t.held = false
		t.queue.free++
		t.queue.grant()
	}
}

type contextKey struct{}

// With returns a context for the work that is done in a granted turn.
func With(ctx context.Context, t *Turn) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// StepAside passes on the context's turn, if it has one, while its holder waits for another
// spider that may need a turn itself. The function that it returns takes the turn back at
// once, even beyond the limit, since other workers may be waiting for the holder in turns of theirs.
func StepAside(ctx context.Context) (stepBack func()) {
	t, ok := ctx.Value(contextKey{}).(*Turn)
	if !ok {
		return func() {}
	}
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	t.passOn()
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if !t.held && !t.ended {
			t.held = true
			q.free--
		}
	}
}
