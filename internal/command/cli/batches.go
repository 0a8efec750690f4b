package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine/state"
)

var batchColumns = []string{
	"spider", "batch", "state", "reason", "slot", "started_at", "finished_at", "elapsed_seconds",
	"tasks", "done", "failed", "gone", "skipped", "items", "dropped", "unchanged_pages",
}

// batchTableColumns are fewer, because a terminal has no room for all of batchColumns.
var batchTableColumns = []string{"spider", "batch", "state", "started_at", "elapsed", "tasks", "done", "failed", "items", "reason"}

func (s *session) batchesCommand() *cobra.Command {
	var format *choice
	run := func(ctx context.Context, args []string) error { return s.listBatches(ctx, args, format.value) }
	command := s.spiderCommand("batches [SPIDER]", "List the batches, oldest first", run)
	format = listingFlag(command)
	return command
}

func (s *session) listBatches(ctx context.Context, args []string, format string) error {
	records, err := s.readBatches(ctx, args)
	if err != nil {
		return err
	}
	columns := batchColumns
	if format == export.Table {
		columns = batchTableColumns
	}
	return s.list(format, columns, "There are no batches yet.", func(add addRow) error {
		for _, r := range records {
			row := export.BatchRow(&r, s.app.Config.Zone, s.app.Config.Secrets)
			if format == export.Table {
				row = row.With("elapsed", r.Elapsed.Round(elapsedPrecision).String())
			}
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// readBatches returns the batches of the spider in args, or of all spiders in the config and
// the store, oldest first.
func (s *session) readBatches(ctx context.Context, args []string) ([]batch.Record, error) {
	if len(args) > 0 {
		return s.batchesOf(ctx, args[0])
	}
	var all []batch.Record
	err := s.eachSpider(ctx, nil, func(spider *config.Spider) error {
		records, err := s.batchesOf(ctx, spider.Name)
		all = append(all, records...)
		return err
	})
	if err != nil {
		return nil, err
	}
	departed, err := s.app.Departed(ctx)
	for _, name := range departed {
		records, err := s.batchesOf(ctx, name)
		if err != nil {
			s.tellf("The spider %s is left out: %v", name, err)
		}
		all = append(all, records...)
	}
	slices.SortStableFunc(all, func(a, b batch.Record) int { return a.StartedAt.Compare(b.StartedAt) })
	return all, err
}

func (s *session) batchesOf(ctx context.Context, name string) ([]batch.Record, error) {
	store, err := s.app.History(ctx, name)
	if err != nil {
		return nil, err
	}
	return state.List(ctx, store)
}
