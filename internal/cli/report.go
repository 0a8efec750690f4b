package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/spider"
	"github.com/recrawl/recrawl/stats"
)

const defaultReportDays = 30

type reportFlags struct {
	stats.Filter
	by, format string
}

func (s *session) reportCommand() *cobra.Command {
	var flags reportFlags
	var by, format *choice
	command := &cobra.Command{
		Use: "report", Short: "Show how much each source gave each day", Args: cobra.NoArgs,
		RunE: s.configured(func(ctx context.Context, _ []string) error {
			flags.by, flags.format = by.value, format.value
			return s.report(ctx, flags)
		}),
	}
	command.Flags().StringVar(&flags.From, "from", "", "the first `day` (default: 29 days before the last)")
	command.Flags().StringVar(&flags.To, "to", "", "the last `day` (default: today)")
	command.Flags().StringVar(&flags.Source, "source", "", "only this source")
	command.Flags().StringVar(&flags.Spider, "spider", "", "only this spider")
	by = choiceFlag(command, "by", "what a row covers", string(stats.ByDay), string(stats.ByWeek), string(stats.ByMonth))
	format = listingFlag(command)
	return command
}

func (s *session) report(ctx context.Context, flags reportFlags) error {
	last, err := s.parseDay("--to", cmp.Or(flags.To, "today"))
	if err != nil {
		return err
	}
	first := last.AddDate(0, 0, 1-defaultReportDays)
	if flags.From != "" {
		if first, err = s.parseDay("--from", flags.From); err != nil {
			return err
		}
	}
	if flags.From, flags.To = first.Format(stats.DayLayout), last.Format(stats.DayLayout); flags.From > flags.To {
		return usagef("--from %s is after --to %s", flags.From, flags.To)
	}
	database, err := s.app.Stats(ctx)
	if err != nil {
		return err
	}
	rows, err := stats.Report(ctx, database, flags.Filter, stats.Period(flags.by))
	if err != nil {
		return err
	}

	columns := []string{"day", "source", "items", "added", "changed", "pages", "failed", "bytes", "elapsed_seconds"}
	none := fmt.Sprintf("Nothing was counted from %s to %s.", flags.From, flags.To)
	return s.list(flags.format, columns, none, func(add func(spider.Fields) error) error {
		for _, r := range rows {
			err := add(spider.NewFields("day", r.Day, "source", r.Source, "items", r.Items, "added", r.Added, "changed", r.Changed,
				"pages", r.Pages, "failed", r.Failed, "bytes", r.Bytes, "elapsed_seconds", r.Elapsed))
			if err != nil {
				return err
			}
		}
		return nil
	})
}
