package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/engine"
)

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

// control changes the state of a spider's newest batch, and tells its subscribers.
func (s *session) control(ctx context.Context, name string, change func(context.Context, batch.Store) (batch.Record, error)) error {
	store, _, err := s.findBatch(ctx, name, 0)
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
