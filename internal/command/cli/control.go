package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/engine"
)

func (s *session) retryCommand() *cobra.Command {
	return s.spiderCommand("retry SPIDER", "Run the newest batch's failed and unfinished tasks", func(ctx context.Context, args []string) error {
		if _, _, err := s.find(ctx, args[0], 0); err != nil {
			return err
		}
		store, job, err := s.prepare(ctx, args[0])
		if err != nil {
			return err
		}
		record, err := batch.Retry(ctx, store)
		if errors.As(err, new(*batch.StateError)) {
			s.printf("Nothing to retry: %v.", err)
			return nil
		} else if err != nil {
			return err
		}
		// While another process leads, such as serve, it does the work.
		for told := false; ; told = true {
			summary, err := engine.Resume(ctx, store, job)
			led, isLed := errors.AsType[*batch.LedError](err)
			if !isLed {
				return s.conclude(ctx, store, summary, err)
			}
			if !told {
				s.tellf("Batch %d is open again, and %s is running it. Ctrl-C stops only the waiting.", record.Number, led.Leader)
			}
			time.Sleep(200 * time.Millisecond)
			if record, err = batch.Find(ctx, store, record.Number); err != nil || record.State != batch.Running {
				return s.conclude(ctx, store, batch.Summary{Record: record}, err)
			}
			job.OnProgress(record)
		}
	})
}

func (s *session) acceptCommand() *cobra.Command {
	return s.spiderCommand("accept SPIDER", "Make the newest batch done, if it is held", func(ctx context.Context, args []string) error {
		return s.control(ctx, args[0], batch.Accept)
	})
}

func (s *session) cancelCommand() *cobra.Command {
	return s.spiderCommand("cancel SPIDER", "Stop the running batch", func(ctx context.Context, args []string) error {
		return s.control(ctx, args[0], batch.Cancel)
	})
}

func (s *session) control(ctx context.Context, name string, change func(context.Context, batch.Store) (batch.Record, error)) error {
	store, _, err := s.find(ctx, name, 0)
	if err != nil {
		return err
	}
	record, err := change(ctx, store)
	if err != nil {
		return err
	}
	s.printf("Batch %d of %s is %s (%s).", record.Number, name, record.State, record.Reason)
	if err := s.deliver(ctx, name); err != nil {
		s.app.Log.Warn().Err(err).Msg("the plugins will hear of it next time")
	}
	return nil
}

// deliver brings a spider's subscribers up to date, unless its leader is doing so.
func (s *session) deliver(ctx context.Context, name string) error {
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	summary, err := engine.Deliver(ctx, store, job)
	if errors.As(err, new(*batch.LedError)) {
		return nil
	}
	for _, lag := range summary.Lagging {
		err = errors.Join(err, fmt.Errorf("%s is behind by %d signals: %w", lag.Name, lag.Behind, lag.Cause))
	}
	return err
}
