package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// servePoll is how soon Serve notices what other processes did.
const servePoll = 500 * time.Millisecond

// RetryBackoff spaces out the tries of a spider that cannot be served.
var RetryBackoff = backoff.Policy{First: time.Second, Limit: 8 * time.Second}

// Serve opens batches on the job's schedule and runs every batch that is open,
// until ctx ends. It logs failures and tries again.
func Serve(ctx context.Context, s store.Store, job *Job) error {
	// A store alone has no watcher, so it is polled.
	alone := NewSupervisor(1)
	alone.idleWait = func() time.Duration { return servePoll }
	logFailure := func(err error) {
		if err != nil {
			job.Log.Error().Err(err).Msg("trying again shortly")
		}
	}
	return alone.Add(s.Stream().Spider, "", logFailure).Serve(ctx, job, func() (store.Store, error) { return s, nil })
}

// Serve is like the function Serve, and calls open for the store when its turn has come.
// It returns an error only if it cannot begin, and may then be called again.
func (s *Supervised) Serve(ctx context.Context, job *Job, open func() (store.Store, error)) error {
	calledAt := time.Now()
	var spiderStore store.Store
	var leave func()
	err := inTurn(ctx, s.supervisor.joins, func() (err error) {
		spiderStore, err = open()
		if err != nil {
			return err
		}
		leave, err = joinFleet(ctx, spiderStore, job)
		return err
	})
	if err != nil {
		return err
	}
	defer leave()
	since := store.Now(spiderStore).Add(-time.Since(calledAt))
	srv := &server{Supervised: s, store: spiderStore, job: job, keeper: NewKeeper(spiderStore, job, since), hasWork: wake.New()}
	if err := srv.begin(ctx); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { srv.keepCalendar(ctx) })
	srv.takeRoles(ctx)
	return nil
}

// A server has two loops. One keeps the calendar and looks for work, and the other does that work.
type server struct {
	*Supervised
	store  store.Store
	job    *Job
	keeper *schedule.Keeper
	// hasWork wakes the loop that takes roles.
	hasWork wake.Signal
	// hasDelivered is set once a relay has run. Until then, subscribers that keep their own position may turn out to lag.
	hasDelivered atomic.Bool
}

// An outlook is the work that a spider's store holds.
type outlook struct {
	newest      state.Record
	slotWaits   bool
	hasLaggards bool
	nextSlot    time.Time // zero if there is none
}

func (o *outlook) isRunning() bool { return o.newest.State == extensions.Running }

func (o *outlook) hasBatch() bool { return o.isRunning() || o.slotWaits }

func (o *outlook) slotHasCome(now time.Time) bool {
	return !o.nextSlot.IsZero() && !o.nextSlot.After(now)
}

// begin places the subscribers and takes the first look.
func (s *server) begin(ctx context.Context) error {
	return inTurn(ctx, s.supervisor.looks, func() error {
		// A new subscriber starts from now, which must be before the first slot.
		for name := range s.job.Subscribers {
			if _, err := state.NewJournal(s.store).OpenCursor(ctx, name); err != nil {
				return err
			}
		}
		if err := s.look(ctx, s.keeper.ServingSince); err != nil {
			return err
		}
		// A slot that came while the spider waited to begin is on time.
		if o := s.lastOutlook(); o.slotHasCome(store.Now(s.store)) {
			return s.look(ctx, o.nextSlot)
		}
		return nil
	})
}

// keepCalendar looks at the store at each slot and after each change, until ctx ends.
func (s *server) keepCalendar(ctx context.Context) {
	wait := s.untilNextLook()
	failures := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-time.After(wait):
		}
		// A slot is judged by the time at which it was noticed, however long the look has to wait.
		noticed := store.Now(s.store)
		err := inTurn(ctx, s.supervisor.looks, func() error { return s.look(ctx, noticed) })
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.setFailure(&s.lookFailure, err)
			failures++
			wait = RetryBackoff.Wait(failures)
		default:
			failures = 0
			wait = s.untilNextLook()
		}
	}
}

func (s *server) untilNextLook() time.Duration {
	wait := s.supervisor.idleWait()
	if next := s.lastOutlook().nextSlot; !next.IsZero() {
		return min(wait, next.Sub(store.Now(s.store)))
	}
	return wait
}

// look deals with the slots up to now, and wakes the other loop if there is work.
func (s *server) look(ctx context.Context, now time.Time) error {
	next, err := s.keeper.Note(ctx, now)
	if err != nil {
		return err
	}
	o, err := s.readOutlook(ctx)
	if err != nil {
		return err
	}
	o.nextSlot = next
	s.setOutlook(o)
	s.setFailure(&s.lookFailure, nil)
	if o.hasBatch() || o.hasLaggards || !s.hasDelivered.Load() {
		s.hasWork.Wake()
	} else {
		s.setFailure(&s.roleFailure, nil) // The work that failed is gone.
	}
	return nil
}

// readOutlook fills in all but the next slot.
func (s *server) readOutlook(ctx context.Context) (o outlook, err error) {
	// The calendar comes first, so that a slot whose batch opens meanwhile is seen in one or the other.
	calendar, err := state.ReadCalendar(ctx, s.store)
	if err != nil {
		return o, err
	}
	o.slotWaits = !calendar.Waiting.IsZero() && !calendar.Paused()
	o.newest, err = state.Find(ctx, s.store, state.Newest)
	if state.IgnoreNoBatch(err) != nil {
		return o, err
	}
	position, err := state.SlowestPosition(ctx, s.store, s.job.subscriberNames())
	if err != nil {
		return o, err
	}
	head, err := state.NewJournal(s.store).Head(ctx)
	o.hasLaggards = position < head
	return o, err
}
