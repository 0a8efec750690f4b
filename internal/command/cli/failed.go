package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/export"
)

func (s *session) failedCommand() *cobra.Command {
	var format *choice
	var number int
	run := func(ctx context.Context, args []string) error {
		return s.listFailures(ctx, args[0], number, format.value)
	}
	command := s.spiderCommand("failed SPIDER", "List the tasks of a batch that failed for good", run)
	command.Flags().IntVar(&number, "batch", 0, "the batch (default: the newest)")
	format = listingFlag(command)
	return command
}

func (s *session) listFailures(ctx context.Context, name string, number int, format string) error {
	store, record, err := s.findBatch(ctx, name, number)
	if err != nil {
		return err
	}
	none := fmt.Sprintf("No task of batch %d has failed.", record.Number)
	return s.list(format, export.FailureColumns, none, func(add addRow) error {
		for failure, err := range batch.Failures(ctx, store, record.Number) {
			if err != nil {
				return err
			}
			if err := add(export.FailureRow(&failure, s.app.Config.Secrets)); err != nil {
				return err
			}
		}
		return nil
	})
}
