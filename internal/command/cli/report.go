package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/stats"
)

func (s *session) reportCommand() *cobra.Command {
	var query report.Query
	var uri string
	var by *choice
	var to *output
	command := &cobra.Command{
		Use: "report", Short: "Show how much each source gave each day", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := &config.Config{Zone: time.Local}, error(nil)
			if _, missing := os.Stat(s.configPath); uri == "" || missing == nil {
				if c, err = config.Load(s.configPath); err != nil {
					return err
				}
			}
			if s.use(c); uri != "" {
				c.Stats.Mongo = uri
			}
			query.By = stats.Period(by.value)
			r, err := s.report(command.Context(), query)
			if err != nil {
				return err
			}
			return to.write(s, func(format string, w io.Writer) error {
				if format == export.Table {
					return r.WriteTable(w, to.path == "" && showsSparklines())
				}
				return r.Write(format, w)
			})
		},
	}
	command.Flags().StringVar(&query.From, "from", "", "the first `day` (default: 29 days before the last)")
	command.Flags().StringVar(&query.To, "to", "", "the last `day` (default: today)")
	command.Flags().StringVar(&query.Source, "source", "", "only this source")
	command.Flags().StringVar(&query.Spider, "spider", "", "only this spider")
	command.Flags().StringVar(&uri, "mongo", "", "read the stats at this `URI`, with no need for a config")
	by = choiceFlag(command, "by", "what a row covers", string(stats.ByDay), string(stats.ByWeek), string(stats.ByMonth))
	to = outputFlags(command, export.Table, export.JSON, export.CSV, export.XLSX, report.HTML)
	return command
}

func (s *session) report(ctx context.Context, query report.Query) (*report.Report, error) {
	database, err := s.app.Stats(ctx)
	if err != nil {
		return nil, err
	}
	r, err := report.New(ctx, database, query, s.app.Config.Zone)
	if errors.As(err, new(report.QueryError)) {
		err = usageError{err}
	}
	return r, err
}

func showsSparklines() bool { return term.IsTerminal(int(os.Stdout.Fd())) }
