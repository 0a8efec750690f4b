package engine

import (
	"context"
	"errors"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// lead does a leader's work, and delivers signals meanwhile. It returns a
// *store.LedError if another worker leads the spider.
func lead(ctx context.Context, s store.Store, job *Job, work func(context.Context) error) ([]delivery.Lag, error) {
	return leadWithRelay(ctx, s, job, func(ctx context.Context, _ *delivery.Relay) error { return work(ctx) })
}

// leadWithRelay is like lead, and gives work the relay.
func leadWithRelay(
	ctx context.Context, s store.Store, job *Job, work func(context.Context, *delivery.Relay) error,
) (lagging []delivery.Lag, err error) {
	led, resign, err := s.Lead(ctx)
	if err != nil {
		return nil, err
	}
	defer resign()
	if err := state.TakeName(led, s, job.RenamedFrom); err != nil {
		return nil, err
	}
	relay, err := delivery.StartRelay(led, state.NewJournal(s), job.subscribersInZone(), job.Log)
	if err != nil && led.Err() != nil && ctx.Err() == nil {
		return nil, store.ErrLost
	}
	if err != nil {
		return nil, err
	}
	err = work(led, relay)
	if deposed := led.Err() != nil && ctx.Err() == nil; deposed {
		relay.Close(led, 0) // the new leader delivers now
		return nil, store.ErrLost
	}
	closing, cancel := withGrace(led, interruptGrace)
	defer cancel()
	lagging = relay.Close(closing, job.Patience)
	if err == nil && led.Err() == nil {
		settlePages(led, s, job, false) // A batch may have been accepted or cancelled.
		err = state.Prune(led, s, job.Keep, job.subscriberNames())
	}
	return lagging, err
}

func isLedByAnother(err error) bool {
	_, ok := errors.AsType[*store.LedError](err)
	return ok
}

// leadBatch works on a batch as its leader, if it is running.
func leadBatch(ctx context.Context, s store.Store, job *Job, number int) error {
	writer, err := state.Resume(ctx, s, number, Plan(job))
	if errors.Is(err, state.ErrEnded) {
		return nil
	}
	if err != nil {
		return err
	}
	job.Log.Info().Int("batch", number).Int64("finished", writer.Joined.Counts.Finished()).Msg("batch running")
	if err := runCrawl(ctx, s, job, writer, asLeader); err != nil {
		return err
	}
	settlePages(ctx, s, job, true)
	return nil
}
