// Package stats is the plugin that writes counts and elapsed time to MongoDB, or
// to an embedded file.
package stats

import (
	"context"
	"errors"
	"sync"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/stats"
	"github.com/recrawl/recrawl/stats/mongo"
	"github.com/recrawl/recrawl/stats/sqlite"
)

// A Location is the plugin's settings. Mongo wins over File.
type Location struct {
	Mongo string `json:"mongo,omitempty"`
	File  string `json:"file,omitempty"`
}

// Open opens the database at the location.
func (l Location) Open(ctx context.Context) (stats.Database, error) {
	switch {
	case l.Mongo != "":
		return mongo.Open(l.Mongo)
	case l.File != "":
		return sqlite.Open(ctx, l.File)
	default:
		return nil, errors.New("set mongo or file")
	}
}

// Plugin serves a stats.Collector.
type Plugin struct {
	location Location

	mu        sync.Mutex
	collector stats.Collector
}

// Configure checks a MongoDB URI at once, and leaves a file for the first signal.
func (p *Plugin) Configure(ctx context.Context, settings plugin.Settings) error {
	p.collector.Zone = settings.Zone
	if err := settings.Decode(&p.location); err != nil {
		return err
	}
	usesFile := p.location.Mongo == "" && p.location.File != ""
	if usesFile {
		return nil
	}
	return p.open(ctx)
}

// open opens the database, unless it is open already.
func (p *Plugin) open(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.collector.Database != nil {
		return nil
	}
	database, err := p.location.Open(ctx)
	if err == nil {
		p.collector.Database = database
	}
	return err
}

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if err := p.open(ctx); err != nil {
		return extensions.Subscription{}, err
	}
	return p.collector.Subscribe(ctx, stream)
}

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	if err := p.open(ctx); err != nil {
		return err
	}
	return p.collector.Receive(ctx, delivery)
}

// Close implements plugin.Closer. All that was received is stored already.
func (p *Plugin) Close(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.collector.Database == nil {
		return nil
	}
	return p.collector.Database.Close(ctx)
}
