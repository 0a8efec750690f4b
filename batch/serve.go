package batch

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// servePoll is how soon Serve notices what other processes did.
	servePoll = 500 * time.Millisecond
	// serveRest is the wait after a failure of the store.
	serveRest = 5 * time.Second
)

// Serve opens batches on the job's schedule and runs every batch that is open,
// whoever opened or leads it, until ctx ends. It logs failures and tries again. It leads
// only while there is work, so Run may be called beside it.
func Serve(ctx context.Context, store Store, job *Job) error {
	if err := job.validate(); err != nil {
		return err
	}
	leave, err := join(ctx, store, job)
	if err != nil {
		return err
	}
	defer leave()
	// A new subscriber starts from now, which must be before the first slot.
	for name := range job.Subscribers {
		if _, err := NewJournal(store).Cursor(ctx, name); err != nil {
			return err
		}
	}
	s := server{store: store, job: job, started: clock(store), opened: make(chan struct{}, 1), closed: make(chan struct{}, 1)}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.repeat(ctx, s.closed, s.keepCalendar) })
	first := true
	s.repeat(ctx, s.opened, func(ctx context.Context) (time.Duration, error) {
		// The first time, subscribers that keep their own place may turn out to lag.
		newest, lagging, err := s.pending(ctx)
		if err != nil || newest.State != Running && !lagging && !first {
			return servePoll, err
		}
		first = false
		if _, err = lead(ctx, store, job, s.runBatches); errors.As(err, new(*LedError)) {
			if shared, ok := store.(SharedStore); ok {
				err = help(ctx, shared, job, newest.Number)
			} else {
				err = nil
			}
		}
		if changesRole(err) {
			return 0, nil
		}
		return servePoll, err
	})
	return nil
}

type server struct {
	store          Store
	job            *Job
	started        time.Time
	opened, closed chan struct{}
}

// repeat calls pass again after the wait that it returns, or when woken.
func (s *server) repeat(ctx context.Context, wake <-chan struct{}, pass func(context.Context) (time.Duration, error)) {
	for ctx.Err() == nil {
		wait, err := pass(ctx)
		if err != nil && ctx.Err() == nil {
			s.job.Log.Error().Err(err).Msg("trying again shortly")
			wait = serveRest
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(wait):
		}
	}
}

func (s *server) keepCalendar(ctx context.Context) (time.Duration, error) {
	next, opened, err := Tick(ctx, s.store, s.job, s.started, clock(s.store))
	if opened {
		poke(s.opened)
	}
	if next.IsZero() {
		return servePoll, err
	}
	return min(servePoll, next.Sub(clock(s.store))), err
}

func (s *server) pending(ctx context.Context) (newest Record, lagging bool, err error) {
	newest, err = Find(ctx, s.store, Newest)
	if err = ignoreNoBatch(err); err != nil {
		return newest, false, err
	}
	position, err := slowestPosition(ctx, s.store, s.job)
	if err != nil {
		return newest, false, err
	}
	head, err := NewJournal(s.store).Head(ctx)
	return newest, position < head, err
}

// runBatches returns once no batch is running and no subscriber lags.
func (s *server) runBatches(ctx context.Context) error {
	for {
		newest, lagging, err := s.pending(ctx)
		switch running := newest.State == Running; {
		case err != nil || !running && !lagging:
			return err
		case running:
			if err := s.runBatch(ctx, newest.Number); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.opened:
		case <-time.After(servePoll / 5):
		}
	}
}

func (s *server) runBatch(ctx context.Context, number int) error {
	if err := resume(ctx, s.store, s.job, number); err != nil {
		return err
	}
	record, err := Find(ctx, s.store, number)
	poke(s.closed)
	if err != nil {
		return err
	}
	if record.State != Running {
		event := s.job.Log.Info()
		if record.State != Done {
			event = s.job.Log.Warn()
		}
		event.Int("batch", record.Number).Str("state", string(record.State)).Str("reason", record.Reason).
			Int64("items", record.Counts.Items).Int64("failed", record.Counts.Failed).
			Float64("elapsed_seconds", record.Elapsed.Seconds()).Msg("batch closed")
	}
	return prune(ctx, s.store, s.job)
}
