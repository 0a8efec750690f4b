package engine

import (
	"context"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A buffer is committed when it reaches one of these, or when the crawl is waiting for it.
const (
	bufferTasks  = 1000
	bufferBytes  = 4 << 20
	bufferLinger = 250 * time.Millisecond
)

// A buffer gathers outcomes for the next commit.
type buffer struct {
	// due wakes the committer.
	due wake.Signal

	mu       sync.Mutex // guards the rest
	outcomes []*state.Outcome
	size     int
	hasLinks bool
	taken    chan struct{} // closed by take
}

func newBuffer() *buffer { return &buffer{due: wake.New(), taken: make(chan struct{})} }

// add waits while the buffer is full. HostIdle says that the outcome's host has
// nothing else to do, and allIdle that no host has.
func (b *buffer) add(ctx context.Context, o *state.Outcome, hostIdle, allIdle bool) {
	b.mu.Lock()
	for b.isFull() {
		taken := b.taken
		b.mu.Unlock()
		select {
		case <-taken:
		case <-ctx.Done():
			return
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	b.outcomes = append(b.outcomes, o)
	b.size += o.Size
	b.hasLinks = b.hasLinks || len(o.Links) > 0
	if b.isFull() || allIdle || hostIdle && b.hasLinks {
		b.due.Wake()
	}
}

func (b *buffer) isFull() bool { return len(b.outcomes) >= bufferTasks || b.size >= bufferBytes }

func (b *buffer) take() []*state.Outcome {
	b.mu.Lock()
	defer b.mu.Unlock()
	outcomes := b.outcomes
	b.outcomes = nil
	b.size = 0
	b.hasLinks = false
	close(b.taken)
	b.taken = make(chan struct{})
	return outcomes
}
