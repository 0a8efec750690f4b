package batch

import (
	"context"
	"sync"
	"time"
)

// A group is committed when it reaches one of these, or when the crawl is
// waiting for it.
const (
	groupTasks  = 1000
	groupBytes  = 4 << 20
	groupLinger = 250 * time.Millisecond
)

// A group gathers outcomes for the next commit.
type group struct {
	due chan struct{}

	mu       sync.Mutex
	outcomes []*outcome
	size     int
	hasLinks bool
	taken    chan struct{} // closed by take
}

func newGroup() *group { return &group{due: make(chan struct{}, 1), taken: make(chan struct{})} }

// add waits while the group is full. Dry says that the outcome's host has
// nothing else to do, and idle that no host has.
func (g *group) add(ctx context.Context, o *outcome, dry, idle bool) {
	g.mu.Lock()
	for g.full() {
		taken := g.taken
		g.mu.Unlock()
		select {
		case <-taken:
		case <-ctx.Done():
			return
		}
		g.mu.Lock()
	}
	defer g.mu.Unlock()
	g.outcomes, g.size, g.hasLinks = append(g.outcomes, o), g.size+o.size, g.hasLinks || len(o.links) > 0
	if g.full() || idle || dry && g.hasLinks {
		g.hurry()
	}
}

func (g *group) full() bool { return len(g.outcomes) >= groupTasks || g.size >= groupBytes }

func (g *group) hurry() { poke(g.due) }

func (g *group) take() []*outcome {
	g.mu.Lock()
	defer g.mu.Unlock()
	outcomes := g.outcomes
	close(g.taken)
	g.outcomes, g.size, g.hasLinks, g.taken = nil, 0, false, make(chan struct{})
	return outcomes
}
