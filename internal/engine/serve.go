package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// servePoll is how soon Serve notices what other processes did.
	servePoll = 500 * time.Millisecond
	// deliveryPoll is how soon a leader that only waits for subscribers notices that they are up to date.
	deliveryPoll = 100 * time.Millisecond
	// waitAfterFailure is the wait after a failure of the store.
	waitAfterFailure = 5 * time.Second
)

// Serve opens batches on the job's schedule and runs every batch that is open,
// until ctx ends. It logs failures and tries again.
func Serve(ctx context.Context, s store.Store, job *Job) error {
	leave, err := joinFleet(ctx, s, job)
	if err != nil {
		return err
	}
	defer leave()
	// A new subscriber starts from now, which must be before the first slot.
	for name := range job.Subscribers {
		if _, err := state.NewJournal(s).OpenCursor(ctx, name); err != nil {
			return err
		}
	}
	srv := &server{store: s, job: job, keeper: NewKeeper(s, job, store.Now(s)), opened: wake.New(), closed: wake.New()}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { srv.repeat(ctx, srv.closed, srv.keepCalendar) })
	srv.repeat(ctx, srv.opened, srv.takeRole)
	return nil
}

// A server has two loops. One keeps the calendar, and the other runs the batches.
type server struct {
	store  store.Store
	job    *Job
	keeper *schedule.Keeper
	// Each loop wakes the other when it has opened or closed a batch.
	opened, closed wake.Signal
	hasTakenRole   bool
}

// repeat calls pass again after the wait that it returns, or when woken.
func (s *server) repeat(ctx context.Context, woken wake.Signal, pass func(context.Context) (time.Duration, error)) {
	for ctx.Err() == nil {
		wait, err := pass(ctx)
		if err != nil && ctx.Err() == nil {
			s.job.Log.Error().Err(err).Msg("trying again shortly")
			wait = waitAfterFailure
		}
		select {
		case <-ctx.Done():
		case <-woken:
		case <-time.After(wait):
		}
	}
}

func (s *server) keepCalendar(ctx context.Context) (time.Duration, error) {
	next, opened, err := s.keeper.Tick(ctx, store.Now(s.store))
	if opened {
		s.opened.Wake()
	}
	if next.IsZero() {
		return servePoll, err
	}
	return min(servePoll, next.Sub(store.Now(s.store))), err
}

// takeRole leads or follows while there is work, so that Run may be called at other times.
func (s *server) takeRole(ctx context.Context) (time.Duration, error) {
	newest, lagging, err := s.pending(ctx)
	// The first time, subscribers that keep their own position may turn out to lag.
	hasWork := newest.State == extensions.Running || lagging || !s.hasTakenRole
	if err != nil || !hasWork {
		return servePoll, err
	}
	s.hasTakenRole = true
	_, err = lead(ctx, s.store, s.job, s.leadBatches)
	if isLedByAnother(err) {
		err = nil
		if shared, ok := s.store.(store.Shared); ok {
			err = followBatch(ctx, shared, s.job, newest.Number)
		}
	}
	if roleHasEnded(err) {
		return 0, nil
	}
	return servePoll, err
}

// pending returns the newest batch, and whether any subscriber lags.
func (s *server) pending(ctx context.Context) (newest state.Record, lagging bool, err error) {
	newest, err = state.Find(ctx, s.store, state.Newest)
	if state.IgnoreNoBatch(err) != nil {
		return newest, false, err
	}
	position, err := state.SlowestPosition(ctx, s.store, s.job.subscriberNames())
	if err != nil {
		return newest, false, err
	}
	head, err := state.NewJournal(s.store).Head(ctx)
	return newest, position < head, err
}

// leadBatches returns once no batch is running and no subscriber lags.
func (s *server) leadBatches(ctx context.Context) error {
	for {
		newest, lagging, err := s.pending(ctx)
		switch {
		case err != nil:
			return err
		case newest.State == extensions.Running:
			if err := s.leadBatch(ctx, newest.Number); err != nil {
				return err
			}
		case lagging:
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-s.opened:
			case <-time.After(deliveryPoll):
			}
		default:
			return nil
		}
	}
}

func (s *server) leadBatch(ctx context.Context, number int) error {
	if err := leadBatch(ctx, s.store, s.job, number); err != nil {
		return err
	}
	record, err := state.Find(ctx, s.store, number)
	s.closed.Wake()
	if err != nil {
		return err
	}
	if record.State != extensions.Running {
		logClosed(s.job.Log, &record)
	}
	return state.Prune(ctx, s.store, s.job.Keep, s.job.subscriberNames())
}

func logClosed(log zerolog.Logger, record *state.Record) {
	level := zerolog.WarnLevel
	if record.State == extensions.Done {
		level = zerolog.InfoLevel
	}
	log.WithLevel(level).Int("batch", record.Number).Str("state", string(record.State)).Str("reason", record.Reason).
		Int64("items", record.Counts.Items).Int64("failed", record.Counts.Failed).
		Float64("elapsed_seconds", record.Elapsed.Seconds()).Msg("batch closed")
}
