package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/command/config"
)

type runFlags struct {
	full, all bool
	tags      []string
	trial     int
	set       []string
}

func (s *session) runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use: "run SPIDER...", Short: "Resume the open batch or open one, and run it to its end",
		Example: "  recrawl run shop\n  recrawl run --tag weekly\n  recrawl run shop --trial 20 --set keyword=kettle",
		Args:    func(command *cobra.Command, names []string) error { return s.checkRunLine(command, names, &flags) },
		RunE:    func(command *cobra.Command, names []string) error { return s.run(command.Context(), names, &flags) },
		ValidArgsFunction: func(_ *cobra.Command, names []string, _ string) ([]string, cobra.ShellCompDirective) {
			c, err := config.Load(s.configPath)
			if err != nil {
				return nil, cobra.ShellCompDirectiveDefault
			}
			isNamed := func(name string) bool { return slices.Contains(names, name) }
			return slices.DeleteFunc(c.SpiderNames(), isNamed), cobra.ShellCompDirectiveNoFileComp
		},
	}
	command.Flags().BoolVar(&flags.full, "full", false, "fetch and parse every page, reusing none")
	command.Flags().BoolVar(&flags.all, "all", false, "run every spider, max_running at a time")
	command.Flags().StringArrayVar(&flags.tags, "tag", nil, "run the spiders that have this `tag`; it may be repeated")
	command.Flags().IntVar(&flags.trial, "trial", 0, "crawl `N` pages, print their items as JSON Lines, and store nothing")
	command.Flags().StringArrayVar(&flags.set, "set", nil, "for a trial, one of the spider's vars, as `K=V`")
	return command
}

// selectsByFlag reports whether flags, and not only names, say which spiders run.
func (f *runFlags) selectsByFlag() bool { return f.all || len(f.tags) > 0 }

// checkRunLine refuses arguments and flags that do not go together.
func (s *session) checkRunLine(command *cobra.Command, names []string, flags *runFlags) error {
	isTrial := command.Flags().Changed("trial")
	switch {
	case len(names) == 0 && !flags.selectsByFlag():
		return fmt.Errorf("name a spider: recrawl run SPIDER, or use --all or --tag%s", s.spiderChoices())
	case flags.all && len(names)+len(flags.tags) > 0:
		return errors.New("--all runs every spider, so it takes no name and no --tag")
	case isTrial && (len(names) > 1 || flags.selectsByFlag()):
		return errors.New("--trial takes one spider, by its name")
	case isTrial && (flags.trial < 1 || flags.trial > maxTrialPages):
		return fmt.Errorf("--trial takes from 1 to %d pages", maxTrialPages)
	case !isTrial && len(flags.set) > 0:
		return errors.New("--set is only for --trial; for a batch, change vars in the config")
	default:
		return nil
	}
}

func (s *session) run(ctx context.Context, names []string, flags *runFlags) error {
	c, err := s.loadWithVars(names, flags.set)
	if err != nil {
		return err
	}
	s.useConfig(c)
	switch {
	case flags.trial > 0:
		return s.runTrial(ctx, names[0], flags.trial)
	case len(names) > 1 || flags.selectsByFlag():
		return s.runMany(ctx, names, flags)
	default:
		return s.runOne(ctx, names[0], flags.full)
	}
}

// loadWithVars loads the config, with the values of --set among the vars of the first named spider.
func (s *session) loadWithVars(names, settings []string) (*config.Config, error) {
	if len(settings) == 0 {
		return config.Load(s.configPath)
	}
	vars := map[string]string{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return nil, usagef("--set %q is not like name=value", setting)
		}
		vars[name] = value
	}
	return config.Load(s.configPath, config.WithVars(names[0], vars))
}

func (s *session) runOne(ctx context.Context, name string, full bool) error {
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	job.Full = full
	summary, err := batch.Run(ctx, store, job)
	if errors.As(err, new(*batch.LedError)) {
		return fmt.Errorf("%w; `%s` shows how far it is", err, s.suggest("batches %s", name))
	}
	return s.conclude(ctx, store, summary, err)
}

// prepare returns a spider's store and job. It starts the plugins first, so that a bad
// one leaves no trace in the store.
func (s *session) prepare(ctx context.Context, name string) (batch.Store, *batch.Job, error) {
	job, err := s.app.Job(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	m := &progressMeter{log: job.Log}
	if s.console.isTerminal {
		m.bar = s.console
	}
	job.OnProgress = m.show
	store, err := s.app.Store(ctx, name)
	return store, job, err
}

// conclude prints the summary of a run, and returns the error that sets the exit status.
func (s *session) conclude(ctx context.Context, store batch.Store, summary batch.Summary, err error) error {
	s.console.hideBar()
	if err != nil && ctx.Err() == nil {
		// These errors give their own way out, and the batch may well have lost something.
		fileIsLost := errors.As(err, new(*sqlitefile.DamagedError)) || errors.As(err, new(*sqlitefile.ReplacedError))
		if summary.State == batch.Running && !fileIsLost {
			resume := s.suggest("run %s", summary.Spider)
			return fmt.Errorf("%w\nBatch %d stays open and has lost nothing; `%s` resumes it", err, summary.Number, resume)
		}
		return err
	}
	if summary.Number == 0 {
		return err
	}
	if err := s.summarize(context.WithoutCancel(ctx), store, &summary); err != nil {
		return err
	}
	s.printf("Next:")
	for _, step := range s.nextSteps(&summary.Record) {
		s.printf("  %-40s # %s", s.suggest(step.command, summary.Spider), step.purpose)
	}
	switch summary.State {
	case batch.Done:
		return nil
	case batch.Running:
		return err
	default:
		return errNotDone
	}
}
