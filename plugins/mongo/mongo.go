// Package mongo is the plugin that upserts items into the user's own collection.
package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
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
	// Collection defaults to the spider's name.
	Collection string `json:"collection"`

	db *mongo.Database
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
	p.db, err = mongodb.Open(p.URI)
	return err
}

// Close implements plugin.Closer.
func (p *Plugin) Close(ctx context.Context) error {
	mongodb.Close(ctx, p.db)
	return nil
}

// Receive upserts each item. It leaves alone the fields of a document that the item does not have.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	rows, err := p.Rows(delivery)
	if err != nil || len(rows) == 0 {
		return err
	}
	writes := make([]mongo.WriteModel, len(rows))
	for i, row := range rows {
		writes[i] = writeModel(row)
	}
	collection := p.db.Collection(cmp.Or(p.Collection, delivery.Spider))
	err = p.ensureIndex(ctx, collection)
	if err == nil {
		_, err = collection.BulkWrite(ctx, writes)
	}
	// A server that refuses a document is up. Any other failure may pass.
	_, refused := errors.AsType[mongo.BulkWriteException](err)
	if err != nil && !refused {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, mongodb.Explain(p.URI, err))
	}
	return mongodb.Explain(p.URI, err)
}

// writeModel merges a row into its document. A removed item makes no new document.
func writeModel(row sink.Row) mongo.WriteModel {
	var filter bson.D
	for _, key := range document(slices.Concat(row.Key, row.Owner)) {
		filter = append(filter, bson.E{Key: key.Key, Value: bson.M{"$eq": key.Value}})
	}
	// Unlike $set, this takes names with dots or dollars, and values as they are.
	merged := bson.M{"$mergeObjects": bson.A{"$$ROOT", bson.M{"$literal": document(row.Values)}}}
	update := bson.A{bson.M{"$replaceWith": merged}}
	return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(update).SetUpsert(!row.Removed)
}

// MongoDB answers with one of these codes if the user has an index on the same keys already.
const (
	indexOptionsConflict  = 85
	indexKeySpecsConflict = 86
)

// ensureIndex indexes the user's own key, so that no upsert scans the collection.
func (p *Plugin) ensureIndex(ctx context.Context, collection *mongo.Collection) error {
	var keys bson.D
	for _, name := range p.Key {
		keys = append(keys, bson.E{Key: name, Value: 1})
	}
	if len(keys) == 0 || keys[0].Key == sink.ID {
		return nil
	}
	_, err := collection.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: keys})
	refusal, refused := errors.AsType[mongo.CommandError](err)
	if refused && (refusal.Code == indexOptionsConflict || refusal.Code == indexKeySpecsConflict) {
		return nil
	}
	return err
}
