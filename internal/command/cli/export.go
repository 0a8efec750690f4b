package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/internal/command/strict"
)

type exportFlags struct {
	number      int
	page, since string
	output      *output
}

func (s *session) exportCommand() *cobra.Command {
	var flags exportFlags
	run := func(ctx context.Context, args []string) error {
		return s.export(ctx, args[0], &flags)
	}
	command := s.spiderCommand("export SPIDER", "Write the items of the newest done batch", run)
	command.Flags().IntVar(&flags.number, "batch", 0, "another batch, in any state")
	command.Flags().StringVar(&flags.page, "page", "", "only the items of this page rule")
	command.Flags().StringVar(&flags.since, "since", "", "only the items scraped on or after this `day`")
	flags.output = outputFlags(command, export.JSONLines, export.JSON, export.CSV, export.XLSX, export.Parquet)
	return command
}

func (s *session) export(ctx context.Context, name string, flags *exportFlags) error {
	store, record, err := s.findBatch(ctx, name, flags.number)
	if err != nil {
		return err
	}
	items := export.Items{Store: store, Batch: record.Number, Page: flags.page, Zone: s.app.Config.Zone}
	spider, _ := s.app.Config.Spider(name) // It is nil if the spider has left the config.
	if spider != nil {
		items.Order = spider.Rules.Columns(flags.page)
	}
	if flags.number == 0 {
		items.Batch, err = s.defaultExportBatch(ctx, store, name, &record)
		if err != nil {
			return err
		}
		// Only here is the page checked, since an older batch may have had other rules.
		if err := checkPageRule(spider, flags.page); err != nil {
			return err
		}
	} else if record.State != batch.Done {
		s.tellf("Batch %d is %s, not done.", record.Number, record.State)
	}
	if flags.since != "" {
		items.Since, err = report.ParseDay("--since", flags.since, time.Now().In(items.Zone))
		if err != nil {
			return usageError{err}
		}
	}

	var count int
	err = flags.output.write(s, func(format string, to io.Writer) (err error) {
		count, err = items.Write(ctx, format, to)
		return err
	})
	if err == nil && flags.output.path != "" {
		s.tellf("Wrote %s to %s.", plural(int64(count), "item"), flags.output.path)
	}
	return err
}

// defaultExportBatch returns the batch whose items are exported without --batch. It
// tells the user if the newest batch is passed over because it is not done.
func (s *session) defaultExportBatch(ctx context.Context, store batch.Store, name string, newest *batch.Record) (int, error) {
	done, err := batch.NewestDone(ctx, store)
	if errors.Is(err, batch.ErrNoBatch) {
		return 0, fmt.Errorf("spider %s has no done batch: batch %d is %s; `%s` gives what that has",
			name, newest.Number, newest.State, s.suggest("export %s --batch %d", name, newest.Number))
	}
	if err != nil {
		return 0, err
	}
	if done.Number != newest.Number {
		s.tellf("Batch %d is %s, so this is batch %d, the newest that is done.", newest.Number, newest.State, done.Number)
	}
	return done.Exported(), nil
}

// checkPageRule refuses a --page that names none of the spider's page rules. A spider
// without rules takes any name.
func checkPageRule(spider *config.Spider, page string) error {
	if spider == nil {
		return nil
	}
	names := spider.Rules.Names()
	if page == "" || len(names) == 0 || slices.Contains(names, page) {
		return nil
	}
	return usagef("there is no page rule %q; %s", page, strict.Suggest(page, names))
}
