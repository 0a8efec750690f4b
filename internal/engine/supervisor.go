package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/turns"
)

const (
	// These bound how many spiders at once have their store read, and only deliver signals.
	// With the running batches, they bound the open files.
	maxLooks      = 4
	maxDeliveries = 8
	// maxJoins bounds the spiders that open their store and join the fleet at once. A join may wait for seconds.
	maxJoins = 4
	// sweepInterval is the longest that a spider goes without a look, in case an announcement was lost.
	sweepInterval = 20 * time.Minute
	// clockJump is how far the wall clock may part from the timers before all are set again, as after a suspend.
	clockJump = time.Second
)

// A Supervisor serves many spiders. An idle one only waits for a timer, and is woken when
// its store announces a change.
type Supervisor struct {
	batches, deliveries, looks, joins *turns.Queue
	// idleWait gives the time after which an idle spider is looked at again.
	idleWait func() time.Duration

	mu      sync.Mutex
	spiders map[string]*Supervised
}

// NewSupervisor returns a supervisor that runs up to maxRunning batches at once. Watch must run beside it.
func NewSupervisor(maxRunning int) *Supervisor {
	return &Supervisor{
		batches: turns.NewQueue(maxRunning), deliveries: turns.NewQueue(maxDeliveries),
		looks: turns.NewQueue(maxLooks), joins: turns.NewQueue(maxJoins),
		idleWait: func() time.Duration { return sweepInterval/2 + rand.N(sweepInterval/2) },
		spiders:  map[string]*Supervised{},
	}
}

// Add makes a spider known before it is served, so that those which take their tasks from
// it can wait for it. Upstream is the spider that it takes its own from, or "". Report is
// called with each failure, and with nil once the spider works again.
func (v *Supervisor) Add(name, upstream string, report func(error)) *Supervised {
	s := &Supervised{supervisor: v, upstream: upstream, report: report, changed: wake.New()}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.spiders[name] = s
	return s
}

// find returns nil for a spider that has not been added.
func (v *Supervisor) find(name string) *Supervised {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.spiders[name]
}

// Watch wakes the spiders that the watcher names, until ctx ends.
func (v *Supervisor) Watch(ctx context.Context, watcher store.Watcher, log zerolog.Logger) {
	last := time.Now()
	failing := false
	for duration.Sleep(ctx, servePoll) == nil {
		changes, err := watcher.Changes(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Error().Err(err).Msg("cannot see what other processes do; the schedules go on")
		}
		failing = err != nil
		now := time.Now()
		byWallClock := now.Round(0).Sub(last.Round(0))
		if (byWallClock - now.Sub(last)).Abs() > clockJump {
			changes.All = true
		}
		last = now
		v.wake(changes)
	}
}

func (v *Supervisor) wake(changes store.Changes) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range changes.Spiders {
		if s := v.spiders[name]; s != nil {
			s.changed.Wake()
		}
	}
	if changes.All {
		for _, s := range v.spiders {
			s.changed.Wake()
		}
	}
}

// A Supervised is one of a supervisor's spiders.
type Supervised struct {
	supervisor *Supervisor
	upstream   string
	report     func(error)
	// changed asks for a look at the store.
	changed wake.Signal

	mu sync.Mutex
	// outlook is what the last look found, or nil before the first.
	outlook *outlook
	// lookFailure and roleFailure are the last errors of a server's two loops.
	lookFailure, roleFailure error
	// batchesRun counts the batches that this process has seen to their end.
	batchesRun int
}

// Fail reports that the spider cannot be served for now.
func (s *Supervised) Fail(err error) { s.setFailure(&s.lookFailure, err) }

// setFailure sets lookFailure or roleFailure, and reports a failure or the end of all.
func (s *Supervised) setFailure(which *error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recovered := *which != nil && err == nil
	*which = err
	if err != nil || recovered && !s.isFailing() {
		s.report(err)
	}
}

// isFailing needs s.mu.
func (s *Supervised) isFailing() bool { return s.lookFailure != nil || s.roleFailure != nil }

func (s *Supervised) setOutlook(o outlook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outlook = &o
}

func (s *Supervised) lastOutlook() outlook {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.outlook
}

func (s *Supervised) countBatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batchesRun++
}

// progress reports whether a batch of the spider is running or due, and how many have been run.
func (s *Supervised) progress(now time.Time) (busy bool, batchesRun int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch o := s.outlook; {
	case s.isFailing():
		return false, s.batchesRun
	case o == nil:
		return true, s.batchesRun
	default:
		return o.hasBatch() || o.slotHasCome(now), s.batchesRun
	}
}

// awaitTurn returns a granted turn, or the context's error.
func awaitTurn(ctx context.Context, queue *turns.Queue) (*turns.Turn, error) {
	turn := queue.Join()
	select {
	case <-turn.Granted():
		return turn, nil
	case <-ctx.Done():
		turn.End()
		return nil, ctx.Err()
	}
}

// inTurn waits for a turn, and does some work in it.
func inTurn(ctx context.Context, queue *turns.Queue, work func() error) error {
	turn, err := awaitTurn(ctx, queue)
	if err != nil {
		return err
	}
	defer turn.End()
	return work()
}
