package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A cursorMove changes a subscriber's cursor, and describes the change for the user.
// It returns "" if there is nothing to change.
type cursorMove func(context.Context, batch.Store, *delivery.Cursor) (how string, err error)

func (s *session) replayCommand() *cobra.Command {
	var only string
	var from int
	command := &cobra.Command{
		Use: "replay NAME", Short: "Deliver past batches to a plugin again", Args: cobra.ExactArgs(1),
		RunE: s.withConfig(func(ctx context.Context, args []string) error {
			return s.moveCursors(ctx, args[0], only, "it serves no spider that has run", rewindTo(from))
		}),
	}
	command.Flags().StringVar(&only, "spider", "", "only this spider's batches")
	command.Flags().IntVar(&from, "from", 1, "the first batch")
	return command
}

// rewindTo moves a cursor to just before the first signal of a batch.
func rewindTo(number int) cursorMove {
	return func(ctx context.Context, store batch.Store, cursor *delivery.Cursor) (string, error) {
		records, err := state.List(ctx, store)
		if err != nil {
			return "", err
		}
		// What the subscriber was offered stays true, or the journal would seem to have gone back.
		*cursor = delivery.Cursor{Offered: cursor.Offered, Store: cursor.Store}
		for _, record := range records {
			if record.Number >= number {
				return fmt.Sprintf("again from batch %d", record.Number), nil
			}
			cursor.Position = record.LastSignal
		}
		return "", nil
	}
}

func (s *session) skipCommand() *cobra.Command {
	var only string
	command := &cobra.Command{
		Use: "skip NAME", Short: "Pass the signal that a plugin is stuck on", Args: cobra.ExactArgs(1),
		RunE: s.withConfig(func(ctx context.Context, args []string) error {
			return s.moveCursors(ctx, args[0], only, "it is not stuck on a signal", skipStuckSignal)
		}),
	}
	command.Flags().StringVar(&only, "spider", "", "only on this spider")
	return command
}

func skipStuckSignal(_ context.Context, _ batch.Store, cursor *delivery.Cursor) (string, error) {
	if cursor.Stuck == "" {
		return "", nil
	}
	cursor.SkipStuck()
	return "without " + cursor.Stuck, nil
}

// moveCursors moves a subscriber's cursor for each spider, or for onlySpider if that is
// set, and then delivers its signals. If no cursor moves, whenNone says why.
func (s *session) moveCursors(ctx context.Context, name, onlySpider, whenNone string, move cursorMove) error {
	if name != app.HooksSubscriber && !slices.Contains(s.app.Config.PluginNames(), name) {
		return usagef("there is no plugin %q; %s", name, strict.Suggest(name, s.app.Config.PluginNames()))
	}
	moved := false
	// A subscriber that fails is the command's failure, and not the trouble of one spider.
	var undelivered []error
	err := s.eachSpider(ctx, strings.Fields(onlySpider), func(spider *config.Spider) error {
		if len(undelivered) > 0 || !s.app.Subscribes(name, spider) {
			return nil
		}
		store, err := s.app.StoreForReading(ctx, spider.Name)
		if err != nil {
			return err
		}
		how, err := moveCursor(ctx, store, name, move)
		if err != nil || how == "" {
			return err
		}
		moved = true
		s.printf("%s gets the signals of %s %s.", name, spider.Name, how)
		if err := s.deliver(ctx, spider.Name); err != nil {
			undelivered = append(undelivered, err)
			return nil
		}
		return s.printRejections(ctx, spider.Name)
	})
	if err := errors.Join(append(undelivered, err)...); err != nil {
		return err
	}
	if !moved {
		return fmt.Errorf("plugin %s: %s; see `%s`", name, whenNone, s.suggest("plugins"))
	}
	return nil
}

// moveCursor applies a move, and starts over if another process moved the cursor meanwhile.
func moveCursor(ctx context.Context, store batch.Store, name string, move cursorMove) (string, error) {
	journal := state.NewJournal(store)
	for {
		old, err := journal.OpenCursor(ctx, name)
		if err != nil {
			return "", err
		}
		moved := old
		how, err := move(ctx, store, &moved)
		if err != nil || how == "" {
			return "", err
		}
		err = journal.MoveCursor(ctx, name, old, moved)
		if !errors.Is(err, delivery.ErrCursorMoved) {
			return how, err
		}
	}
}
