package batch

import "sync"

// A crew runs functions on goroutines that it reuses, so that their stacks grow
// once and not for every page.
type crew struct {
	idle    chan func()
	closing <-chan struct{}
	running sync.WaitGroup
}

func (c *crew) run(job func()) {
	select {
	case c.idle <- job:
	default:
		c.running.Go(func() {
			for {
				job()
				select {
				case job = <-c.idle:
				case <-c.closing:
					return
				}
			}
		})
	}
}
