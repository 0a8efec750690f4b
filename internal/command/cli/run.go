package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
)

func (s *session) runCommand() *cobra.Command {
	var full bool
	command := s.spiderCommand("run SPIDER", "Resume the open batch or open one, and run it to its end", func(ctx context.Context, args []string) error {
		store, job, err := s.prepare(ctx, args[0])
		if err != nil {
			return err
		}
		job.Full = full
		summary, err := batch.Run(ctx, store, job)
		if errors.As(err, new(*batch.LedError)) {
			return fmt.Errorf("%w; `%s` shows how far it is", err, s.suggest("batches %s", args[0]))
		}
		return s.conclude(ctx, store, summary, err)
	})
	command.Flags().BoolVar(&full, "full", false, "fetch and parse every page, reusing none")
	return command
}

// prepare starts the plugins first, so that a bad one leaves no trace in the store.
func (s *session) prepare(ctx context.Context, name string) (batch.Store, *batch.Job, error) {
	job, err := s.app.Job(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	m := &meter{log: job.Log}
	if s.console.isTerminal {
		m.bar = s.console
	}
	job.OnProgress = m.show
	store, err := s.app.Store(ctx, name)
	return store, job, err
}

// conclude prints the summary of a run, and returns what its exit status is to be.
func (s *session) conclude(ctx context.Context, store batch.Store, summary batch.Summary, err error) error {
	s.console.hideBar()
	if err != nil && ctx.Err() == nil {
		if summary.State == batch.Running {
			err = fmt.Errorf("%w\nBatch %d stays open and has lost nothing; `%s` resumes it", err, summary.Number, s.suggest("run %s", summary.Spider))
		}
		return err
	}
	if summary.Number == 0 {
		return err
	}
	if err := s.summarize(context.WithoutCancel(ctx), store, &summary); err != nil {
		return err
	}
	s.printf("Next:")
	for _, step := range nextSteps(&summary.Record) {
		s.printf("  %-40s # %s", s.suggest(step[0], summary.Spider), step[1])
	}
	switch summary.State {
	case batch.Done:
		return nil
	case batch.Running:
		return err
	default:
		return errNotDone
	}
}
