// Package cli is the command line: one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/plugins"
)

// The exit statuses.
const (
	exitError       = 1
	exitUsage       = 2
	exitNotDone     = 3
	exitInterrupted = 130
)

// errNotDone ends a command that has already said why its batch is not done.
var errNotDone = errors.New("the batch was held or stopped")

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs a command and returns its exit status.
func Main(args []string) int {
	if len(args) == 2 && args[0] == app.PluginCommand {
		if shipped := plugins.New(args[1]); shipped != nil {
			plugin.Serve(shipped)
			return 0
		}
	}
	tuneMemory()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	s := newSession()
	root := s.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	s.stopAlerts()
	if s.app != nil {
		err = errors.Join(err, s.app.Close(ctx))
	}
	return s.exitStatus(ctx, command, err)
}

// exitStatus returns the status for a command's error, and prints the error if the
// user has not been told yet.
func (s *session) exitStatus(ctx context.Context, command *cobra.Command, err error) int {
	told, wasTold := errors.AsType[toldError](err)
	switch {
	case err == nil:
		return 0
	case wasTold:
		return int(told)
	case errors.Is(err, errNotDone):
		return exitNotDone
	case ctx.Err() != nil:
		return exitInterrupted
	}
	s.fail(err)
	if errors.As(err, new(usageError)) || !s.started {
		s.tellf("See `%s --help`.", command.CommandPath())
		return exitUsage
	}
	if errors.As(err, new(*config.Error)) {
		return exitUsage
	}
	return exitError
}

func (s *session) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "recrawl",
		Short:         "Refresh the same sources on a calendar, and know what each refresh held",
		Example:       "  recrawl demo\n  recrawl init https://shop.example/\n  recrawl run shop",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Cobra has accepted the command, its flags and its arguments by then.
		PersistentPreRun: func(*cobra.Command, []string) { s.started = true },
	}
	root.PersistentFlags().StringVarP(&s.configPath, "config", "c", defaultConfig, "the config file")
	root.PersistentFlags().BoolVarP(&s.verbose, "verbose", "v", false, "log each retry and failure")
	root.SetVersionTemplate("recrawl {{.Version}}\n")
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start:", []*cobra.Command{s.demoCommand(), s.initCommand(), s.checkCommand(), s.schemaCommand(), s.tryCommand()}},
		{"Crawl:", []*cobra.Command{
			s.runCommand(), s.serveCommand(), s.scheduleCommand(), s.pauseCommand(), s.resumeCommand(),
			s.retryCommand(), s.acceptCommand(), s.cancelCommand(),
		}},
		{"Mend:", []*cobra.Command{s.learnCommand(), s.repairCommand(), s.reparseCommand()}},
		{"Read:", []*cobra.Command{
			s.statusCommand(), s.batchesCommand(), s.failedCommand(), s.exportCommand(), s.diffCommand(), s.historyCommand(), s.reportCommand(),
		}},
		{"Operate:", []*cobra.Command{s.pluginsCommand(), s.workersCommand(), s.backupCommand(), s.copyStoreCommand(), s.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}
