package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) failedCommand() *cobra.Command {
	var format *choice
	var number int
	command := s.spiderCommand("failed SPIDER", "List the tasks of a batch that failed for good", func(ctx context.Context, args []string) error {
		store, record, err := s.find(ctx, args[0], number)
		if err != nil {
			return err
		}
		none := fmt.Sprintf("No task of batch %d has failed.", record.Number)
		return s.list(format.value, export.FailureColumns, none, func(add func(spider.Fields) error) error {
			for failure, err := range batch.Failures(ctx, store, record.Number) {
				if err == nil {
					err = add(export.FailureRow(&failure, s.app.Config.Secrets))
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
	command.Flags().IntVar(&number, "batch", 0, "the batch (default: the newest)")
	format = listingFlag(command)
	return command
}
