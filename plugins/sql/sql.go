// Package sql is the plugin that upserts items into the user's own table, on
// PostgreSQL, MySQL or SQLite.
package sql

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// Plugin writes items to a table. Its exported fields are its settings.
type Plugin struct {
	sink.Settings
	DSN string `json:"dsn"`
	// Table defaults to the spider's first name. It may have a schema before a dot.
	Table string `json:"table"`

	mu     sync.Mutex // two spiders must not add the same column
	db     *sqldb.DB
	mirror *sink.Mirror
}

// Configure implements plugin.Configurer.
func (p *Plugin) Configure(_ context.Context, settings plugin.Settings) (err error) {
	if err := settings.Decode(p); err != nil {
		return err
	}
	if err := p.Check(); err != nil {
		return err
	}
	if p.DSN == "" {
		return errors.New("dsn is missing")
	}
	p.db, err = sqldb.Open(p.DSN, ".", true)
	p.mirror = &sink.Mirror{Settings: &p.Settings, Zone: settings.Zone, Open: p.open, Explain: p.db.Explain}
	return err
}

// Close implements plugin.Closer.
func (p *Plugin) Close(context.Context) error { return p.db.Close() }

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mirror.Subscribe(ctx, stream), nil
}

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mirror.Receive(ctx, delivery)
}

func (p *Plugin) open(ctx context.Context, stream extensions.Stream) (sink.Target, error) {
	first := stream.FirstName()
	t := &table{db: p.db, name: first, settings: &p.Settings, spider: stream.Spider, firstName: first, zone: p.mirror.Zone}
	if p.Table != "" {
		path := strings.Split(p.Table, ".")
		t.schema = path[:len(path)-1]
		t.name = path[len(path)-1]
	}
	if err := t.readColumns(ctx); err != nil {
		return nil, err
	}
	return t, nil
}
