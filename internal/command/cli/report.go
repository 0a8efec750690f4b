package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/problem"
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
			if err := s.useReportConfig(uri); err != nil {
				return err
			}
			query.By = stats.Period(by.value)
			r, err := s.report(command.Context(), query)
			if err != nil {
				return err
			}
			return to.write(s, func(format string, w io.Writer) error {
				// Programs get the counts alone.
				if format != export.JSON && format != export.CSV {
					if err := r.Judge(command.Context()); err != nil {
						return err
					}
				}
				if format == export.Table {
					sparklines := to.path == "" && stdoutIsTerminal()
					return r.WriteTable(w, sparklines)
				}
				return r.Write(format, w)
			})
		},
	}
	command.Flags().StringVar(&query.From, "from", "", "the first `day` (default: 29 days before the last)")
	command.Flags().StringVar(&query.To, "to", "", "the last `day` (default: today)")
	command.Flags().StringVar(&query.Source, "source", "", "only this source")
	command.Flags().StringVar(&query.Spider, "spider", "", "only this spider")
	command.Flags().StringVar(&query.Owner, "owner", "", "only the spiders of this owner")
	command.Flags().StringVar(&query.Tag, "tag", "", "only the spiders with this tag")
	command.Flags().StringVar(&uri, "mongo", "", "read the stats at this `URI`, with no need for a config")
	by = choiceFlag(command, "by", "what a row covers", string(stats.ByDay), string(stats.ByWeek), string(stats.ByMonth))
	to = outputFlags(command, export.Table, export.JSON, export.CSV, export.XLSX, report.HTML)
	return command
}

// useReportConfig loads the config, with its stats at mongoURI if that is given. With
// a URI, the config file need not exist.
func (s *session) useReportConfig(mongoURI string) (err error) {
	c := &config.Config{Zone: time.Local}
	if mongoURI == "" || fileExists(s.configPath) {
		c, err = config.Load(s.configPath)
		if err != nil {
			return err
		}
	}
	if mongoURI != "" {
		c.Stats.Mongo = mongoURI
	}
	s.useConfig(c)
	return nil
}

func (s *session) report(ctx context.Context, query report.Query) (*report.Report, error) {
	r, err := report.Read(ctx, problem.NewFinder(func() *app.App { return s.app }), query)
	if errors.As(err, new(report.QueryError)) {
		err = usageError{err}
	}
	return r, err
}
