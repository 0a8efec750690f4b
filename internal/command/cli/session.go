package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/alert"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/strict"
)

const defaultConfig = "config.toml"

// A session is one run of the program.
type session struct {
	configPath string
	verbose    bool
	started    bool // It is set once the command line has been accepted.

	out     io.Writer
	console *console
	app     *app.App
	// stopAlerts ends the alerts on the spiders that the command works on, after a last look.
	stopAlerts func()
	reloads    chan os.Signal
}

func newSession() *session {
	return &session{out: os.Stdout, console: newConsole(os.Stderr), stopAlerts: func() {}}
}

// useConfig gives the session an App for the config, and masks the config's secrets.
func (s *session) useConfig(c *config.Config) {
	s.console.addSecrets(c.Secrets)
	s.app = app.New(c, s.console.logger(s.verbose))
	s.stopAlerts = alert.Accompany(s.app)
}

// withConfig returns a cobra RunE that loads the config and then calls run.
func (s *session) withConfig(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := config.Load(s.configPath)
		if err != nil {
			return err
		}
		s.useConfig(c)
		return run(command.Context(), args)
	}
}

// spiderCommand returns a command whose first argument is a spider. The usage line, use,
// lists the arguments; the spider is optional if it is written "[SPIDER]".
func (s *session) spiderCommand(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	argNames := strings.Fields(use)[1:]
	return &cobra.Command{
		Use: use, Short: short, RunE: s.withConfig(run),
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && argNames[0] == "SPIDER" {
				return fmt.Errorf("name a spider: recrawl %s%s", use, s.spiderChoices())
			}
			return cobra.MaximumNArgs(len(argNames))(command, args)
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if c, err := config.Load(s.configPath); err == nil && len(args) == 0 {
				return c.SpiderNames(), cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
	}
}

// spiderChoices lists the config's spiders for the end of an error message, or returns
// "" if the config cannot be loaded.
func (s *session) spiderChoices() string {
	if c, err := config.Load(s.configPath); err == nil {
		return "; " + strict.Suggest("", c.SpiderNames())
	}
	return ""
}

// spiders returns the spider that args names, or all spiders if args is empty.
func (s *session) spiders(args []string) ([]*config.Spider, error) {
	if len(args) == 0 {
		return s.app.Config.Spiders, nil
	}
	named, err := s.app.Config.Spider(args[0])
	return []*config.Spider{named}, err
}

// printf writes a line of results. A reader that has gone away is no failure.
func (s *session) printf(format string, args ...any) {
	_, _ = fmt.Fprintln(s.out, s.console.mask(export.Printable(fmt.Sprintf(format, args...))))
}

// tellf writes a line for the user that is not a result.
func (s *session) tellf(format string, args ...any) {
	_, _ = fmt.Fprintln(s.console, export.Printable(fmt.Sprintf(format, args...)))
}

// fail prints an error. A config error gets no prefix, so that its lines start with file:line.
func (s *session) fail(err error) {
	prefix := "recrawl: "
	if errors.As(err, new(*config.Error)) {
		prefix = ""
	}
	for line := range strings.Lines(prefix + err.Error()) {
		s.tellf("%s", strings.TrimRight(line, "\n"))
	}
}

// suggest returns a command line for the user to run next, with the session's --config.
func (s *session) suggest(format string, args ...any) string {
	command := "recrawl " + fmt.Sprintf(format, args...)
	switch {
	case strings.ContainsAny(s.configPath, " \t$&;()"):
		return command + " --config '" + s.configPath + "'"
	case s.configPath != defaultConfig:
		return command + " --config " + s.configPath
	default:
		return command
	}
}

// findBatch returns a batch of a spider by its number, or the newest for 0.
func (s *session) findBatch(ctx context.Context, name string, number int) (batch.Store, batch.Record, error) {
	store, err := s.app.History(ctx, name)
	if err != nil {
		return nil, batch.Record{}, err
	}
	if number < 0 {
		return nil, batch.Record{}, usagef("batches are numbered from 1")
	}
	record, err := batch.Find(ctx, store, cmp.Or(number, batch.Newest))
	if errors.Is(err, batch.ErrNoBatch) {
		if number == 0 {
			err = fmt.Errorf("spider %s has no batch yet; start one with `%s`", name, s.suggest("run %s", name))
		} else {
			err = fmt.Errorf("spider %s has no batch %d; see `%s`", name, number, s.suggest("batches %s", name))
		}
	}
	return store, record, err
}
