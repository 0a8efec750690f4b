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
	command := s.spiderCommand("export SPIDER", "Write the items of the newest done batch", func(ctx context.Context, args []string) error {
		return s.export(ctx, args[0], &flags)
	})
	command.Flags().IntVar(&flags.number, "batch", 0, "another batch, in any state")
	command.Flags().StringVar(&flags.page, "page", "", "only the items of this page rule")
	command.Flags().StringVar(&flags.since, "since", "", "only the items scraped on or after this `day`")
	flags.output = outputFlags(command, export.JSONLines, export.JSON, export.CSV, export.XLSX)
	return command
}

func (s *session) export(ctx context.Context, name string, flags *exportFlags) error {
	store, record, err := s.find(ctx, name, flags.number)
	if err != nil {
		return err
	}
	spider, _ := s.app.Config.Spider(name) // find has checked it
	items := export.Items{Store: store, Batch: record.Number, Page: flags.page, Order: spider.Rules.Columns(flags.page), Zone: s.app.Config.Zone}
	if flags.number == 0 {
		done, err := batch.NewestDone(ctx, store)
		if errors.Is(err, batch.ErrNoBatch) {
			return fmt.Errorf("spider %s has no done batch: batch %d is %s; `%s` gives what that has",
				name, record.Number, record.State, s.suggest("export %s --batch %d", name, record.Number))
		} else if err != nil {
			return err
		}
		if items.Batch = done.Exported(); done.Number != record.Number {
			s.tellf("Batch %d is %s, so this is batch %d, the newest that is done.", record.Number, record.State, done.Number)
		}
	} else if record.State != batch.Done {
		s.tellf("Batch %d is %s, not done.", record.Number, record.State)
	}
	if names := spider.Rules.Names(); flags.page != "" && flags.number == 0 && len(names) > 0 && !slices.Contains(names, flags.page) {
		return usagef("there is no page rule %q; %s", flags.page, strict.Suggest(flags.page, names))
	}
	if flags.since != "" {
		if items.Since, err = report.ParseDay("--since", flags.since, time.Now().In(items.Zone)); err != nil {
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
