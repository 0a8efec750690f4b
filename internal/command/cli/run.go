package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

func (s *session) runCommand() *cobra.Command {
	var full bool
	run := func(ctx context.Context, args []string) error {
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
	}
	command := s.spiderCommand("run SPIDER", "Resume the open batch or open one, and run it to its end", run)
	command.Flags().BoolVar(&full, "full", false, "fetch and parse every page, reusing none")
	return command
}

// prepare returns a spider's store and job. It starts the plugins first, so that a bad
// one leaves no trace in the store.
func (s *session) prepare(ctx context.Context, name string) (batch.Store, *batch.Job, error) {
	job, err := s.app.Job(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	m := &progressMeter{log: job.Log}
	if s.console.isTerminal {
		m.bar = s.console
	}
	job.OnProgress = m.show
	store, err := s.app.Store(ctx, name)
	return store, job, err
}

// conclude prints the summary of a run, and returns the error that sets the exit status.
func (s *session) conclude(ctx context.Context, store batch.Store, summary batch.Summary, err error) error {
	s.console.hideBar()
	if err != nil && ctx.Err() == nil {
		// These errors give their own way out, and the batch may well have lost something.
		fileIsLost := errors.As(err, new(*sqlitefile.DamagedError)) || errors.As(err, new(*sqlitefile.ReplacedError))
		if summary.State == batch.Running && !fileIsLost {
			resume := s.suggest("run %s", summary.Spider)
			return fmt.Errorf("%w\nBatch %d stays open and has lost nothing; `%s` resumes it", err, summary.Number, resume)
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
		s.printf("  %-40s # %s", s.suggest(step.command, summary.Spider), step.purpose)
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
