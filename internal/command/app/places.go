package app

import (
	"context"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A Place is where one subscriber stands in one spider's signals.
type Place struct {
	Subscriber, Spider string
	Lag                int64
	delivery.Cursor
}

// State is ok, behind, failing or stuck.
func (p *Place) State() string {
	switch {
	case p.Stuck != "":
		return "stuck"
	case p.Error != "":
		return "failing"
	case p.Lag > 0:
		return "behind"
	default:
		return "ok"
	}
}

// Places lists the config's subscribers, for each spider that they have seen.
func (a *App) Places(ctx context.Context) (places []Place, err error) {
	for _, spider := range a.Config.Spiders {
		store, err := a.Look(ctx, spider.Name)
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
				places = append(places, Place{name, spider.Name, head - cursors[name].Position, cursors[name]})
			}
		}
	}
	return places, nil
}

// Subscribes reports whether the config gives a spider's signals to a name.
func (a *App) Subscribes(name string, spider *config.Spider) bool {
	if plugin := a.Config.Plugin(name); plugin != nil {
		return plugin.Serves(spider.Name)
	}
	return name == HooksSubscriber && spider.Tasks != nil && spider.Tasks.Hooks != nil
}
