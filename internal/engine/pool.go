package engine

import (
	"context"
	"sync"
)

// A pool runs functions on goroutines that it reuses, so that their stacks grow
// once and not for every page.
type pool struct {
	idle    chan func()
	closing <-chan struct{}
	running sync.WaitGroup
}

// newPool returns a pool whose idle goroutines end with ctx.
func newPool(ctx context.Context) *pool { return &pool{idle: make(chan func()), closing: ctx.Done()} }

// run never waits.
func (p *pool) run(work func()) {
	select {
	case p.idle <- work:
	default:
		p.running.Go(func() { p.serve(work) })
	}
}

func (p *pool) serve(work func()) {
	for {
		work()
		select {
		case work = <-p.idle:
		case <-p.closing:
			return
		}
	}
}

// wait returns once the pool's context and every function have ended.
func (p *pool) wait() { p.running.Wait() }
