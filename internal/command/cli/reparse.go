package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/engine"
)

func (s *session) reparseCommand() *cobra.Command {
	run := func(ctx context.Context, args []string) error { return s.reparse(ctx, args[0]) }
	command := s.spiderCommand("reparse SPIDER", "Make a new batch from the kept pages, under today's rules", run)
	command.Long = "Make a new batch from the kept pages, under today's rules. The site is asked only for pages that are not kept."
	return command
}

func (s *session) reparse(ctx context.Context, name string) error {
	if _, _, err := s.findBatch(ctx, name, 0); err != nil {
		return err
	}
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	// The batch itself reports pages that cannot be read.
	if pages, err := engine.KeptPages(ctx, store, job); job.DiscardPages || err == nil && pages.IsEmpty() {
		s.tellf("%s has no kept pages, so all are fetched. See keep_pages in the config.", name)
	}
	summary, err := engine.Reparse(ctx, store, job)
	if errors.As(err, new(*batch.LedError)) {
		return fmt.Errorf("%w; `%s` shows how far it is", err, s.suggest("batches %s", name))
	}
	if refused, ok := errors.AsType[*batch.StateError](err); ok {
		if refused.Record.State == batch.Running {
			return fmt.Errorf("%w: `%s` or `%s`", err, s.suggest("run %s", name), s.suggest("cancel %s", name))
		}
		return err
	}
	return s.conclude(ctx, store, summary, err)
}
