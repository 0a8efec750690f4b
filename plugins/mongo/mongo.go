// Package mongo is the plugin that upserts items into the user's own collection.
package mongo

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// Plugin writes items to a collection. Its exported fields are its settings.
type Plugin struct {
	sink.Settings
	URI string `json:"uri"`
	// Collection defaults to the spider's first name.
	Collection string `json:"collection"`

	db     *mongo.Database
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
	if p.URI == "" {
		return errors.New("uri is missing")
	}
	p.mirror = &sink.Mirror{Settings: &p.Settings, Zone: settings.Zone, Open: p.open, Explain: p.explain}
	p.db, err = mongodb.Open(p.URI)
	return err
}

// Close implements plugin.Closer.
func (p *Plugin) Close(ctx context.Context) error {
	mongodb.Close(ctx, p.db)
	return nil
}

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	return p.mirror.Subscribe(ctx, stream), nil
}

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	return p.mirror.Receive(ctx, delivery)
}

func (p *Plugin) open(ctx context.Context, stream extensions.Stream) (sink.Target, error) {
	first := stream.FirstName()
	c := &collection{Collection: p.db.Collection(cmp.Or(p.Collection, first)), settings: &p.Settings, spider: stream.Spider, firstName: first}
	if err := c.readCollation(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (p *Plugin) explain(err error) error { return mongodb.Explain(p.URI, err) }
