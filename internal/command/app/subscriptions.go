package app

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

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

// State returns "ok", "behind", "incomplete", "failing" or "stuck".
func (s *Subscription) State() string {
	switch {
	case s.Stuck != "":
		return "stuck"
	case s.Error != "":
		return "failing"
	case s.Rejected > 0:
		return "incomplete"
	case s.Lag > 0:
		return "behind"
	default:
		return "ok"
	}
}

// Problem returns the subscriber's error, or else which items it could not write, or else "".
func (s *Subscription) Problem() string {
	if s.Error != "" || s.Rejected == 0 {
		return s.Error
	}
	return s.RejectedCount() + ": " + strings.ReplaceAll(s.Rejections, "\n", "; ")
}

// RejectedCount says how many items the subscriber could not write.
func (s *Subscription) RejectedCount() string {
	if s.Rejected == 1 {
		return "1 item was not written"
	}
	return humanize.Comma(s.Rejected) + " items were not written"
}

// SubscriptionsOf lists the config's subscribers that have a cursor in one spider's journal.
func (a *App) SubscriptionsOf(ctx context.Context, spider *config.Spider) (subscriptions []Subscription, err error) {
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
	return subscriptions, nil
}

// Subscribes reports whether the config sends a spider's signals to the named subscriber.
func (a *App) Subscribes(name string, spider *config.Spider) bool {
	if plugin := a.Config.Plugin(name); plugin != nil {
		return plugin.Serves(spider.Name) && plugin.Use != config.NotifyPlugin
	}
	return name == HooksSubscriber && spider.Tasks != nil && spider.Tasks.Hooks != nil
}
