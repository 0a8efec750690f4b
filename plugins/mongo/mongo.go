// Package mongo is the plugin that upserts items into the user's own collection.
package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// exactDigits is how many digits a double keeps.
const exactDigits = 15

// Plugin is its own settings.
type Plugin struct {
	sink.Settings
	URI string `json:"uri"`
	// Collection defaults to the spider's name.
	Collection string `json:"collection"`

	db *mongo.Database
}

// Configure implements plugin.Configurer.
func (p *Plugin) Configure(_ context.Context, settings plugin.Settings) (err error) {
	if err := cmp.Or(settings.Decode(p), p.Check()); err != nil {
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

// Receive leaves alone the fields of a document that its item does not have.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	rows, err := p.Rows(delivery)
	if err != nil || len(rows) == 0 {
		return err
	}
	writes := make([]mongo.WriteModel, len(rows))
	for i, row := range rows {
		var filter bson.D
		for _, key := range document(slices.Concat(row.Key, row.Owner)) {
			filter = append(filter, bson.E{Key: key.Key, Value: bson.M{"$eq": key.Value}})
		}
		// Unlike $set, this takes names with dots or dollars, and values as they are.
		merged := bson.M{"$mergeObjects": bson.A{"$$ROOT", bson.M{"$literal": document(row.Values)}}}
		writes[i] = mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.A{bson.M{"$replaceWith": merged}}).SetUpsert(!row.Removed)
	}
	collection := p.db.Collection(cmp.Or(p.Collection, delivery.Spider))
	if err = p.index(ctx, collection); err == nil {
		_, err = collection.BulkWrite(ctx, writes)
	}
	if err != nil && !errors.As(err, new(mongo.BulkWriteException)) {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, mongodb.Explain(p.URI, err))
	}
	return mongodb.Explain(p.URI, err)
}

// The codes that say that the user has an index on these keys already.
const indexExists, indexKeysExist = 85, 86

// index keeps each upsert by the user's own key from scanning the collection.
func (p *Plugin) index(ctx context.Context, collection *mongo.Collection) error {
	var keys bson.D
	for _, name := range p.Key {
		keys = append(keys, bson.E{Key: name, Value: 1})
	}
	if len(keys) == 0 || keys[0].Key == sink.ID {
		return nil
	}
	_, err := collection.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: keys})
	if refusal, ok := errors.AsType[mongo.CommandError](err); ok && (refusal.Code == indexExists || refusal.Code == indexKeysExist) {
		return nil
	}
	return err
}

func document(columns []sink.Column) bson.D {
	fields := make(bson.D, len(columns))
	for i, column := range columns {
		fields[i] = bson.E{Key: column.Name, Value: column.Value}
		if value, isJSON := column.Value.(gjson.Result); isJSON {
			fields[i].Value = toBSON(value)
		}
	}
	return fields
}

// toBSON does not read Extended JSON, in which a site's "$oid" would stop being text.
func toBSON(value gjson.Result) any {
	switch {
	case value.IsObject():
		object := bson.D{}
		value.ForEach(func(name, member gjson.Result) bool {
			object = append(object, bson.E{Key: strings.ReplaceAll(name.Str, "\x00", ""), Value: toBSON(member)})
			return true
		})
		return object
	case value.IsArray():
		list := bson.A{}
		for _, element := range value.Array() {
			list = append(list, toBSON(element))
		}
		return list
	case value.Type != gjson.Number:
		return value.Value()
	}
	if whole, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return whole
	}
	if len(strings.Trim(value.Raw, "-0.")) <= exactDigits+1 && strings.Contains(value.Raw, ".") {
		return value.Num
	}
	if exact, err := bson.ParseDecimal128(value.Raw); err == nil {
		return exact
	}
	return value.Raw
}
