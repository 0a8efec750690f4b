package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) workersCommand() *cobra.Command {
	var format *choice
	command := &cobra.Command{
		Use: "workers", Short: "List who is alive on a MongoDB store, and what each is doing", Args: cobra.NoArgs,
		RunE: s.withConfig(func(ctx context.Context, _ []string) error { return s.listWorkers(ctx, format.value) }),
	}
	format = listingFlag(command)
	return command
}

func (s *session) listWorkers(ctx context.Context, format string) error {
	cluster, err := s.app.Cluster(ctx)
	if err != nil {
		return err
	}
	var workers []mongo.Worker
	none := fmt.Sprintf("A store in a folder has no workers; `%s` shows what is running.", s.suggest("batches"))
	if cluster != nil {
		workers, err = cluster.Workers(ctx)
		if err != nil {
			return err
		}
		none = "No worker is alive."
	}
	return s.list(format, []string{"host", "pid", "started_at", "seen_at", "doing"}, none, func(add addRow) error {
		for _, w := range workers {
			row := spider.NewFields(
				"host", w.Host, "pid", w.PID,
				"started_at", s.timeValue(w.Started), "seen_at", s.timeValue(w.Renewed), "doing", describeDuties(&w),
			)
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeDuties(w *mongo.Worker) string {
	var parts []string
	for _, duty := range w.Duties {
		switch {
		case duty.Leads && duty.Batch != 0:
			parts = append(parts, fmt.Sprintf("leads batch %d of %s", duty.Batch, duty.Spider))
		case duty.Leads:
			parts = append(parts, "leads "+duty.Spider)
		case duty.Batch != 0:
			parts = append(parts, fmt.Sprintf("helps with batch %d of %s", duty.Batch, duty.Spider))
		}
	}
	return cmp.Or(strings.Join(parts, "; "), "idle")
}
