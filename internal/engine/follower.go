package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// followerPoll is how often a follower that has nothing to do looks at the batch.
const followerPoll = 100 * time.Millisecond

// followBatch fetches pages for a batch that another worker leads, until it has ended.
func followBatch(ctx context.Context, s store.Shared, job *Job, number int) error {
	for {
		record, err := state.Find(ctx, s, number)
		if err != nil || record.State != extensions.Running {
			return state.IgnoreNoBatch(err)
		}
		writer, err := state.Join(ctx, s, record, Plan(job))
		if err != nil {
			return err
		}
		if writer == nil {
			err = waitWhileLed(ctx, s)
		} else {
			job.Log.Info().Int("batch", number).Int64("finished", record.Counts.Finished()).Msg("helping with the batch")
			err = runCrawl(ctx, s, job, writer, asFollower)
		}
		if err != nil {
			return err
		}
	}
}

// waitWhileLed waits a moment, or returns errLeaderless.
func waitWhileLed(ctx context.Context, s store.Shared) error {
	fleet, err := s.Fleet(ctx)
	if err != nil {
		return err
	}
	if !fleet.HasLeader {
		return errLeaderless
	}
	return duration.Sleep(ctx, followerPoll)
}

// awaitDelivery waits for the leader to deliver a batch's signals, as long as it makes progress.
func awaitDelivery(ctx context.Context, s store.Shared, job *Job, number int) ([]delivery.Lag, error) {
	record, err := state.Find(ctx, s, number)
	if err != nil {
		return nil, state.IgnoreNoBatch(err)
	}
	leastBehind := int64(math.MaxInt64)
	movedAt := time.Now()
	for {
		lagging, behind, err := laggingBehind(ctx, s, job, record.LastSignal)
		if behind < leastBehind {
			leastBehind = behind
			movedAt = time.Now()
		}
		if err != nil || behind == 0 || time.Since(movedAt) > job.Patience {
			return lagging, err
		}
		if err := waitWhileLed(ctx, s); err != nil {
			return lagging, err
		}
	}
}

// laggingBehind lists the subscribers that have not reached a signal, and adds up how far they are from it.
func laggingBehind(ctx context.Context, s store.Store, job *Job, signal int64) (lagging []delivery.Lag, total int64, err error) {
	cursors, err := state.Cursors(ctx, s)
	for name := range job.Subscribers {
		if behind := signal - cursors[name].Position; behind > 0 {
			cause := errors.New(cmp.Or(cursors[name].Error, "the leader has yet to deliver them"))
			lagging = append(lagging, delivery.Lag{Name: name, Behind: behind, Cause: cause})
			total += behind
		}
	}
	return lagging, total, err
}
