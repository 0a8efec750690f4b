package app

import (
	"context"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A Subscription is one subscriber's progress through one spider's signals.
type Subscription struct {
	Subscriber, Spider string
	// Lag is how many signals the subscriber has yet to take.
	Lag int64
	delivery.Cursor
}

// State returns "ok", "behind", "failing" or "stuck".
func (s *Subscription) State() string {
	switch {
	case s.Stuck != "":
		return "stuck"
	case s.Error != "":
		return "failing"
	case s.Lag > 0:
		return "behind"
	default:
		return "ok"
	}
}

// Subscriptions lists each of the config's subscribers once for every spider in
// whose journal it has a cursor.
func (a *App) Subscriptions(ctx context.Context) (subscriptions []Subscription, err error) {
	for _, spider := range a.Config.Spiders {
		store, err := a.StoreForReading(ctx, spider.Name)
		if err != nil {
			return nil, err
		}
		cursors, err := state.Cursors(ctx, store)
		if err != nil {
			return nil, err
		}
		head, err := state.NewJournal(store).Head(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(cursors)) {
			if a.Subscribes(name, spider) {
				cursor := cursors[name]
				subscriptions = append(subscriptions, Subscription{
					Subscriber: name, Spider: spider.Name, Lag: head - cursor.Position, Cursor: cursor,
				})
			}
		}
	}
	return subscriptions, nil
}

// Subscribes reports whether the config sends a spider's signals to the named subscriber.
func (a *App) Subscribes(name string, spider *config.Spider) bool {
	if plugin := a.Config.Plugin(name); plugin != nil {
		return plugin.Serves(spider.Name)
	}
	return name == HooksSubscriber && spider.Tasks != nil && spider.Tasks.Hooks != nil
}
