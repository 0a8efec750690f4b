package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

var batchColumns = []string{
	"spider", "batch", "state", "reason", "slot", "started_at", "finished_at", "elapsed_seconds",
	"tasks", "done", "failed", "gone", "skipped", "items", "dropped", "unchanged_pages",
}

// A terminal has no room for all of them.
var batchTableColumns = []string{"spider", "batch", "state", "started_at", "elapsed", "tasks", "done", "failed", "items", "reason"}

func (s *session) batchesCommand() *cobra.Command {
	var format *choice
	command := s.spiderCommand("batches [SPIDER]", "List the batches, oldest first", func(ctx context.Context, args []string) error {
		spiders, err := s.spiders(args)
		if err != nil {
			return err
		}
		var records []batch.Record
		for _, spider := range spiders {
			store, err := s.app.Look(ctx, spider.Name)
			if err != nil {
				return err
			}
			own, err := state.List(ctx, store)
			if err != nil {
				return err
			}
			records = append(records, own...)
		}
		slices.SortStableFunc(records, func(a, b batch.Record) int { return a.StartedAt.Compare(b.StartedAt) })

		columns := batchColumns
		if format.value == export.Table {
			columns = batchTableColumns
		}
		return s.list(format.value, columns, "There are no batches yet.", func(add func(spider.Fields) error) error {
			for _, r := range records {
				row := export.BatchRow(&r, s.app.Config.Zone, s.app.Config.Secrets)
				if format.value == export.Table {
					row = row.With("elapsed", r.Elapsed.Round(10*time.Millisecond).String())
				}
				if err := add(row); err != nil {
					return err
				}
			}
			return nil
		})
	})
	format = listingFlag(command)
	return command
}
