// Package sql is the plugin that upserts items into the user's own table, on
// PostgreSQL, MySQL or SQLite.
package sql

import (
	"context"
	"errors"
	"fmt"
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
	// Table defaults to the spider's name. It may have a schema before a dot.
	Table string `json:"table"`

	mu sync.Mutex // two spiders must not add the same column
	db *sqldb.DB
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
	return err
}

// Close implements plugin.Closer.
func (p *Plugin) Close(context.Context) error { return p.db.Close() }

// Receive writes a delivery in one transaction.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	rows, err := p.Rows(delivery)
	if err != nil || len(rows) == 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.db.PingContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, p.db.Explain(err))
	}
	t := &table{db: p.db, path: []string{delivery.Spider}}
	if p.Table != "" {
		t.path = strings.Split(p.Table, ".")
	}
	if err := t.prepare(ctx, rows); err != nil {
		return p.db.Explain(fmt.Errorf("prepare the table %s: %w", t, err))
	}
	err = t.write(ctx, rows)
	return p.db.Explain(err)
}
