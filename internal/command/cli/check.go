package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config"
)

func (s *session) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Validate the config, its task files and its plugins' settings", Args: cobra.NoArgs,
		RunE: s.withConfig(func(ctx context.Context, _ []string) error { return s.check(ctx) }),
	}
}

// check reports what is wrong with the config. It contacts no site and no task database.
func (s *session) check(ctx context.Context) error {
	c := s.app.Config
	problems := c.Problems()
	addProblem := func(err error) {
		if err != nil && !slices.Contains(problems, err.Error()) {
			problems = append(problems, err.Error())
		}
	}
	// The first plugin is always the stats plugin, whose settings recrawl writes itself.
	for _, p := range c.Plugins[1:] {
		_, err := s.app.Plugin(ctx, p)
		addProblem(err)
	}
	for _, spider := range c.Spiders {
		if len(problems) == 0 {
			_, err := s.app.TrialJob(ctx, spider)
			addProblem(err)
		}
		if spider.Tasks != nil {
			warning, err := checkTasks(ctx, spider)
			addProblem(err)
			if warning != "" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("spider %s: %s", spider.Name, warning))
			}
		}
	}
	for _, warning := range c.Warnings {
		s.printf("warning: %s", warning)
	}
	if len(problems) > 0 {
		return &config.Error{Problems: problems}
	}

	s.printf("%s is valid: %s, %s.", c.Path, plural(int64(len(c.Spiders)), "spider"), plural(int64(len(c.Plugins)), "plugin"))
	slots, err := s.nextSlots(ctx, nil, time.Now(), 1)
	for _, slot := range slots {
		s.printf("  %s is next due at %s", slot.spider, s.timeValue(slot.at))
	}
	return err
}

// checkTasks returns a warning for a bad row in a spider's tasks. A missing file is
// only a warning too, because it may be written before each batch.
func checkTasks(ctx context.Context, spider *config.Spider) (warning string, err error) {
	badRow, err := spider.Tasks.Check(ctx)
	if errors.Is(err, os.ErrNotExist) {
		return err.Error(), nil
	}
	if err != nil {
		return badRow, fmt.Errorf("spider %s: %w", spider.Name, err)
	}
	return badRow, nil
}
