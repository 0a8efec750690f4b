package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/command/config"
)

func (s *session) checkCommand() *cobra.Command {
	var printMerged bool
	run := func(ctx context.Context, args []string) error { return s.check(ctx, args, printMerged) }
	command := s.spiderCommand("check [SPIDER]", "Validate the config, its task files, its plugins and its store files", run)
	command.Flags().BoolVar(&printMerged, "print", false, "print each spider with all that it inherits, as TOML without secrets")
	return command
}

// check reports what is wrong with the config, or with the spider that args names. It
// contacts no site and no task database.
func (s *session) check(ctx context.Context, args []string, printMerged bool) error {
	c := s.app.Config
	spiders, err := s.spiders(args)
	if err != nil {
		return err
	}
	say := s.printf
	if printMerged {
		say = s.tellf // so that the output is TOML alone
		s.printMerged(spiders)
	}
	found := findings{spiders: map[string][]string{}, columns: map[string][]string{}}
	failedPlugins := s.checkPlugins(ctx, spiders, len(args) == 0, &found)
	for _, spider := range spiders {
		if !slices.ContainsFunc(failedPlugins, func(p *config.Plugin) bool { return usesPlugin(spider, p) }) {
			_, err := s.app.TrialJob(ctx, spider)
			found.add(err, spider.Name)
			found.warnings = append(found.warnings, s.app.ScrapyWarnings(ctx, spider)...)
		}
		found.checkTasks(ctx, spider)
		found.add(checkStoreFile(ctx, c.Store, spider.Name), spider.Name)
	}
	ofNames, refusals := s.app.CheckNames(ctx, spiders)
	for _, warning := range slices.Concat(c.Warnings, found.warnings, ofNames) {
		say("warning: %s", warning)
	}
	problems := slices.Concat(c.UnknownNames(found.columns), found.lines(), refusals)
	if len(args) == 0 {
		problems = append(c.Problems(), problems...)
	}
	if len(problems) > 0 {
		return &config.Error{Problems: problems}
	}

	if len(args) == 0 {
		say("%s is valid: %s, %s.", c.Path, plural(int64(len(c.Spiders)), "spider"), plural(int64(len(c.Plugins)), "plugin"))
	} else {
		say("Spider %s is valid.", args[0])
	}
	slots, err := s.nextSlots(ctx, args, time.Now(), 1)
	for _, slot := range slots {
		say("  %s is next due at %s", slot.spider, s.timeValue(slot.at))
	}
	if err != nil && mongodb.IsURI(c.Store) {
		// A config is often checked where its database cannot be reached, as in CI.
		say("warning: the next slots are not known: %s", err)
		return ctx.Err()
	}
	return err
}

func (s *session) printMerged(spiders []*config.Spider) {
	for i, spider := range spiders {
		if i > 0 {
			s.printf("")
		}
		for line := range strings.Lines(s.app.Config.Merged(spider)) {
			s.printf("%s", strings.TrimSuffix(line, "\n"))
		}
	}
}

func usesPlugin(spider *config.Spider, p *config.Plugin) bool {
	return p.Serves(spider.Name) || spider.Plugin == p.Name
}

// checkPlugins starts the plugins of the spiders, or all, and returns those that cannot start.
func (s *session) checkPlugins(ctx context.Context, spiders []*config.Spider, all bool, found *findings) (failed []*config.Plugin) {
	// The first plugin is always the stats plugin, whose settings recrawl writes itself.
	for _, p := range s.app.Config.Plugins[1:] {
		if !all && !usesPlugin(spiders[0], p) {
			continue
		}
		if _, err := s.app.Roles(ctx, p); err != nil {
			found.add(err, p.Spiders...)
			failed = append(failed, p)
		}
	}
	return failed
}

// checkStoreFile opens a spider's file, if it has one, and reads its newest batch.
func checkStoreFile(ctx context.Context, folder, spider string) error {
	if mongodb.IsURI(folder) || !sqlite.Exists(folder, spider) {
		return nil
	}
	store, err := sqlite.Open(ctx, folder, spider)
	if err != nil {
		return err
	}
	_, err = batch.Find(ctx, store, batch.Newest)
	if errors.Is(err, batch.ErrNoBatch) {
		err = nil
	}
	return errors.Join(err, store.Close())
}

// The findings of a check are those that reading the config could not make.
type findings struct {
	problems []string
	spiders  map[string][]string // those that each problem concerns
	warnings []string
	columns  map[string][]string // of the first tasks, by spider
}

// add notes an error, if there is one. It is told once, however many spiders have it.
func (f *findings) add(err error, spiders ...string) {
	if err == nil {
		return
	}
	problem := err.Error()
	if _, seen := f.spiders[problem]; !seen {
		f.problems = append(f.problems, problem)
	}
	f.spiders[problem] = append(f.spiders[problem], spiders...)
}

func (f *findings) lines() (lines []string) {
	for _, problem := range f.problems {
		if strings.HasPrefix(problem, "spider ") {
			lines = append(lines, problem)
		} else {
			lines = append(lines, problem+config.ForSpiders(f.spiders[problem]))
		}
	}
	return lines
}

// checkTasks warns of a bad row in a spider's tasks. A missing file is only a warning
// too, because it may be written before each batch.
func (f *findings) checkTasks(ctx context.Context, spider *config.Spider) {
	if spider.Tasks == nil {
		return
	}
	sample, err := spider.Tasks.Check(ctx)
	f.columns[spider.Name] = sample.Columns
	warning := sample.BadRow
	if errors.Is(err, os.ErrNotExist) {
		warning = err.Error()
	} else if err != nil {
		f.add(fmt.Errorf("spider %s: %w", spider.Name, err))
	}
	if warning != "" {
		f.warnings = append(f.warnings, fmt.Sprintf("spider %s: %s", spider.Name, warning))
	}
}
