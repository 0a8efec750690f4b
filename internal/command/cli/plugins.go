package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) pluginsCommand() *cobra.Command {
	var format *choice
	command := &cobra.Command{
		Use: "plugins", Short: "Show each plugin's health and lag, or write a new one", Args: cobra.NoArgs,
		RunE: s.configured(func(ctx context.Context, _ []string) error { return s.listPlugins(ctx, format.value) }),
	}
	format = listingFlag(command)
	command.AddCommand(s.newPluginCommand(), s.replayCommand(), s.skipCommand())
	return command
}

// listPlugins gives a row for each spider that a subscriber reads, and one for any other plugin.
func (s *session) listPlugins(ctx context.Context, format string) error {
	places, err := s.app.Places(ctx)
	if err != nil {
		return err
	}
	return s.list(format, []string{"plugin", "roles", "spider", "state", "lag", "error"}, "", func(add func(spider.Fields) error) (err error) {
		for _, name := range s.subscriberNames(places) {
			roles, failure := "signals", ""
			if configured := s.app.Config.Plugin(name); configured != nil {
				if running, err := s.app.Plugin(ctx, configured); err == nil {
					roles = strings.Join(running.Roles(), " ")
				} else {
					roles, failure = "", err.Error()
				}
			}
			own := slices.DeleteFunc(slices.Clone(places), func(p app.Place) bool { return p.Subscriber != name })
			if len(own) == 0 {
				own = []app.Place{{}}
			}
			for _, place := range own {
				state := place.State()
				if failure != "" {
					state = "cannot start"
				}
				err = errors.Join(err, add(spider.NewFields("plugin", name, "roles", roles, "spider", place.Spider,
					"state", state, "lag", place.Lag, "error", s.console.mask(cmp.Or(failure, place.Error)))))
			}
		}
		return err
	})
}

func (s *session) subscriberNames(places []app.Place) []string {
	names := s.app.Config.PluginNames()
	if slices.ContainsFunc(places, func(p app.Place) bool { return p.Subscriber == app.HooksSubscriber }) {
		names = append(names, app.HooksSubscriber)
	}
	return names
}

func (s *session) replayCommand() *cobra.Command {
	var only string
	var from int
	command := &cobra.Command{
		Use: "replay NAME", Short: "Deliver past batches to a plugin again", Args: cobra.ExactArgs(1),
		RunE: s.configured(func(ctx context.Context, args []string) error {
			return s.moveCursors(ctx, args[0], only, "it serves no spider that has run", func(store batch.Store, cursor *delivery.Cursor) (string, error) {
				records, err := state.List(ctx, store)
				*cursor = delivery.Cursor{}
				for _, record := range records {
					if record.Number >= from {
						return fmt.Sprintf("again from batch %d", record.Number), err
					}
					cursor.Position = record.LastSignal
				}
				return "", err
			})
		}),
	}
	command.Flags().StringVar(&only, "spider", "", "only this spider's batches")
	command.Flags().IntVar(&from, "from", 1, "the first batch")
	return command
}

func (s *session) skipCommand() *cobra.Command {
	var only string
	command := &cobra.Command{
		Use: "skip NAME", Short: "Pass the signal that a plugin is stuck on", Args: cobra.ExactArgs(1),
		RunE: s.configured(func(ctx context.Context, args []string) error {
			return s.moveCursors(ctx, args[0], only, "it is not stuck on a signal", func(_ batch.Store, cursor *delivery.Cursor) (string, error) {
				if cursor.Skip = cursor.Stuck; cursor.Stuck == "" {
					return "", nil
				}
				return "without " + cursor.Stuck, nil
			})
		}),
	}
	command.Flags().StringVar(&only, "spider", "", "only on this spider")
	return command
}

// moveCursors changes a subscriber's place for each spider, and then delivers.
// Move describes the change, or returns "" for none.
func (s *session) moveCursors(ctx context.Context, name, only, whenNone string, move func(batch.Store, *delivery.Cursor) (string, error)) error {
	if names := append(s.app.Config.PluginNames(), app.HooksSubscriber); !slices.Contains(names, name) {
		return usagef("there is no plugin %q; %s", name, strict.Suggest(name, s.app.Config.PluginNames()))
	}
	spiders, err := s.spiders(strings.Fields(only))
	if err != nil {
		return err
	}
	moved := false
	for _, spider := range spiders {
		if !s.app.Subscribes(name, spider) {
			continue
		}
		store, err := s.app.Look(ctx, spider.Name)
		if err != nil {
			return err
		}
		how, err := moveCursor(ctx, store, name, move)
		if err == nil && how != "" {
			moved = true
			s.printf("%s gets the signals of %s %s.", name, spider.Name, how)
			err = s.deliver(ctx, spider.Name)
		}
		if err != nil {
			return err
		}
	}
	if !moved {
		return fmt.Errorf("plugin %s: %s; see `%s`", name, whenNone, s.suggest("plugins"))
	}
	return nil
}

func moveCursor(ctx context.Context, store batch.Store, name string, move func(batch.Store, *delivery.Cursor) (string, error)) (how string, err error) {
	journal := state.NewJournal(store)
	for err = delivery.ErrCursorMoved; errors.Is(err, delivery.ErrCursorMoved); {
		var old delivery.Cursor
		if old, err = journal.OpenCursor(ctx, name); err != nil {
			break
		}
		moved := old
		if how, err = move(store, &moved); err == nil && how != "" {
			err = journal.MoveCursor(ctx, name, old, moved)
		}
	}
	return how, err
}
