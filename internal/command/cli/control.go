package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/engine"
)

func (s *session) acceptCommand() *cobra.Command {
	var yes bool
	command := s.spiderCommand("accept SPIDER", "Make the newest batch done, if it is held", func(ctx context.Context, args []string) error {
		if !yes && term.IsTerminal(int(os.Stdin.Fd())) && s.console.isTerminal {
			if err := s.confirmAccept(ctx, args[0]); err != nil {
				return err
			}
		}
		return s.control(ctx, args[0], batch.Accept)
	})
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask on a terminal")
	return command
}

// confirmAccept says what accepting would lose, and returns an error unless the user agrees.
func (s *session) confirmAccept(ctx context.Context, name string) error {
	_, newest, err := s.findBatch(ctx, name, 0)
	if err != nil || newest.State != batch.Held {
		return err
	}
	s.tellf("%s Accept it? [y/N]", problem.LossByAccepting(&newest))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return fmt.Errorf("batch %d stays held", newest.Number)
	}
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
