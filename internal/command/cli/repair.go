package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/repair"
)

func (s *session) repairCommand() *cobra.Command {
	var write bool
	run := func(ctx context.Context, args []string) error { return s.repair(ctx, args[0], write) }
	command := s.spiderCommand("repair SPIDER", "Find rules under which a redesigned site gives its earlier values again", run)
	command.Flags().BoolVar(&write, "write", false, "put the rules that were found into the config")
	return command
}

func (s *session) repair(ctx context.Context, name string, write bool) error {
	report, err := s.app.Repair(ctx, name)
	if errors.Is(err, repair.ErrNoBaseline) {
		return fmt.Errorf("%w; `%s` writes a rule from values that you give", err, s.suggest("learn %s URL FIELD=VALUE", name))
	}
	if err != nil {
		return err
	}
	diff, err := report.Patch.Diff()
	s.printLines(diff)
	for _, line := range report.Lines() {
		s.printf("%s", line)
	}
	if err != nil {
		return err
	}
	switch {
	case report.Patch.IsEmpty():
	case write:
		if err := s.writePatch(&report.Patch, name, s.printf); err != nil {
			return err
		}
		s.printf("Next: %s", s.suggest("reparse %s", name))
	default:
		s.printf("Nothing was changed. Next: %s", s.suggest("repair %s --write", name))
	}
	if report.IsComplete() {
		return nil
	}
	s.printf("For what was not found: %s", s.suggest("learn %s URL FIELD=VALUE", name))
	return toldError(exitNotDone)
}
