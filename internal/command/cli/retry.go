package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// leaderPoll is how often retry checks on a batch that another process is running.
const leaderPoll = 200 * time.Millisecond

func (s *session) retryCommand() *cobra.Command {
	run := func(ctx context.Context, args []string) error { return s.retry(ctx, args[0]) }
	return s.spiderCommand("retry SPIDER", "Run the newest batch's failed and unfinished tasks", run)
}

func (s *session) retry(ctx context.Context, name string) error {
	if _, _, err := s.findBatch(ctx, name, 0); err != nil {
		return err
	}
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	record, err := batch.Retry(ctx, store)
	if errors.As(err, new(*batch.StateError)) {
		s.printf("Nothing to retry: %v.", err)
		return nil
	}
	if err != nil {
		return err
	}
	summary, err := s.resumeOrWait(ctx, store, job, record.Number)
	return s.conclude(ctx, store, summary, err)
}

// resumeOrWait runs the open batch to its end. While another process is the leader,
// such as serve, that process does the work and this one shows the progress.
func (s *session) resumeOrWait(ctx context.Context, store batch.Store, job *batch.Job, number int) (batch.Summary, error) {
	announced := false
	for {
		summary, err := engine.Resume(ctx, store, job)
		led, hasLeader := errors.AsType[*batch.LedError](err)
		if !hasLeader {
			return summary, err
		}
		if !announced {
			s.tellf("Batch %d is open again, and %s is running it. Ctrl-C stops only the waiting.", number, led.Leader)
			announced = true
		}
		if err := duration.Sleep(ctx, leaderPoll); err != nil {
			return batch.Summary{}, err
		}
		record, err := batch.Find(ctx, store, number)
		if err == nil && record.Reason == state.ReasonRulesChanged {
			number++
			continue
		}
		if err != nil || record.State != batch.Running {
			return batch.Summary{Record: record}, err
		}
		job.OnProgress(record)
	}
}
