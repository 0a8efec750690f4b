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
		RunE: s.configured(func(ctx context.Context, _ []string) error { return s.check(ctx) }),
	}
}

// check contacts no site and no database.
func (s *session) check(ctx context.Context) error {
	c := s.app.Config
	var problems []string
	note := func(err error) {
		if err != nil && !slices.Contains(problems, err.Error()) {
			problems = append(problems, err.Error())
		}
	}
	for _, p := range c.Plugins[1:] {
		_, err := s.app.Plugin(ctx, p)
		note(err)
	}
	for _, spider := range c.Spiders {
		if len(problems) == 0 {
			_, err := s.app.TrialJob(ctx, spider)
			note(err)
		}
		if spider.Tasks != nil {
			badRow, err := spider.Tasks.Check(ctx)
			if errors.Is(err, os.ErrNotExist) {
				badRow = err.Error() // it may be written before each batch
			} else if err != nil {
				note(fmt.Errorf("spider %s: %w", spider.Name, err))
			}
			if badRow != "" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("spider %s: %s", spider.Name, badRow))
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
