package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) statusCommand() *cobra.Command {
	var scope problem.Scope
	var format *choice
	command := s.spiderCommand("status [SPIDER]", "Show what is wrong, and what would help", func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			scope.Spider = args[0]
		}
		return s.status(ctx, scope, format.value)
	})
	command.Flags().StringVar(&scope.Owner, "owner", "", "only the spiders of this owner")
	command.Flags().StringVar(&scope.Tag, "tag", "", "only the spiders with this tag")
	format = listingFlag(command)
	return command
}

func (s *session) status(ctx context.Context, scope problem.Scope, format string) error {
	if err := scope.Check(s.app.Config); err != nil {
		return usageError{err}
	}
	survey, err := problem.NewFinder(func() *app.App { return s.app }).Find(ctx, scope.Has)
	if err != nil {
		return err
	}
	problems := problem.Join(survey.Problems)
	if format == export.Table {
		s.printProblems(problems, len(scope.Spiders(s.app.Config)))
	} else if err := s.listProblems(problems, format); err != nil {
		return err
	}
	if len(problems) > 0 {
		return toldError(exitNotDone)
	}
	return nil
}

// printProblems gives each problem three lines, since its sentences are too long for a table's cells.
func (s *session) printProblems(problems []problem.Problem, spiders int) {
	for _, p := range problems {
		title := string(p.Kind)
		if p.Spider != "" {
			title = p.Spider + ": " + title
		}
		if p.Owner != "" {
			title += " (" + p.Owner + ")"
		}
		s.printf("%s, since %s", title, p.Since.Format("2006-01-02 15:04 MST"))
		s.printf("  %s", p.Detail)
		s.printf("  Next: %s", p.NextStep)
		s.printf("")
	}
	if len(problems) == 0 {
		s.printf("No problem in %s.", plural(int64(spiders), "spider"))
	} else {
		s.printf("%s in %s.", plural(int64(len(problems)), "problem"), plural(int64(spiders), "spider"))
	}
}

func (s *session) listProblems(problems []problem.Problem, format string) error {
	columns := []string{"spider", "source", "owner", "problem", "since", "detail", "next_step"}
	return s.list(format, columns, "", func(add addRow) error {
		for _, p := range problems {
			row := spider.NewFields("spider", p.Spider, "source", p.Source, "owner", p.Owner, "problem", string(p.Kind),
				"since", s.timeValue(p.Since), "detail", p.Detail, "next_step", p.NextStep)
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
}
