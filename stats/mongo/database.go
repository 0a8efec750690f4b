// Package mongo keeps stats in MongoDB, standalone or a replica set.
package mongo

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/stats"
)

// A Database is a stats.Database in the collections batch_stats, daily_stats
// and stats_positions. Each document's _id is its key.
type Database struct {
	uri                      string
	batches, days, positions *mongo.Collection
	migrations               migrationList
}

var _ stats.Database = (*Database)(nil)

// Open does not contact the server.
func Open(uri string) (*Database, error) {
	db, err := mongodb.Open(uri)
	if err != nil {
		return nil, err
	}
	return &Database{
		uri:        uri,
		batches:    db.Collection("batch_stats"),
		days:       db.Collection("daily_stats"),
		positions:  db.Collection("stats_positions"),
		migrations: migrations,
	}, nil
}

// Close implements stats.Database.
func (d *Database) Close(ctx context.Context) error {
	mongodb.Close(ctx, d.days.Database())
	return nil
}

// A positionDocument belongs to one stream. Format is that of the stream's documents.
type positionDocument struct {
	Position int64 `bson:"position"`
	Format   int   `bson:"format"`
}

func streamID(stream extensions.Stream) bson.M {
	return bson.M{"_id": stream.Store + "/" + stream.Spider}
}

// Position implements stats.Database. Every writer calls it first, so it is also where a
// stream is migrated.
func (d *Database) Position(ctx context.Context, stream extensions.Stream) (int64, error) {
	found, err := d.findPosition(ctx, stream)
	if err != nil || found.Format == d.migrations.Format() {
		return found.Position, err
	}
	err = d.migrations.Run(ctx, streamStats{d, stream}, found.Format, func(format int) error {
		// $max adds a position of 0 to a new stream, and leaves any other as it is.
		return d.updatePosition(ctx, stream, bson.M{"$max": positionDocument{Position: 0, Format: format}})
	})
	if err != nil {
		return 0, mongodb.Explain(d.uri, err)
	}
	// A migration may have moved the position.
	found, err = d.findPosition(ctx, stream)
	return found.Position, err
}

func (d *Database) findPosition(ctx context.Context, stream extensions.Stream) (positionDocument, error) {
	var found positionDocument
	err := d.positions.FindOne(ctx, streamID(stream)).Decode(&found)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return found, nil
	}
	return found, mongodb.Explain(d.uri, err)
}

func (d *Database) updatePosition(ctx context.Context, stream extensions.Stream, update bson.M) error {
	_, err := d.positions.UpdateOne(ctx, streamID(stream), update, options.UpdateOne().SetUpsert(true))
	return err
}

// Load implements stats.Database.
func (d *Database) Load(ctx context.Context, batches []*stats.Batch, days []*stats.Day) error {
	err := load(ctx, d.batches, batches, func(b *stats.Batch) stats.BatchKey { return b.BatchKey })
	if err == nil {
		err = load(ctx, d.days, days, func(d *stats.Day) stats.DayKey { return d.DayKey })
	}
	return mongodb.Explain(d.uri, err)
}

// load overwrites each of the documents that the collection has.
func load[D any, K comparable](ctx context.Context, from *mongo.Collection, documents []*D, key func(*D) K) error {
	if len(documents) == 0 {
		return nil
	}
	byKey := map[K]*D{}
	keys := make([]K, len(documents))
	for i, document := range documents {
		keys[i] = key(document)
		byKey[keys[i]] = document
	}
	cursor, err := from.Find(ctx, bson.M{"_id": bson.M{"$in": keys}})
	if err != nil {
		return err
	}
	var found []D
	err = cursor.All(ctx, &found)
	for i := range found {
		*byKey[key(&found[i])] = found[i]
	}
	return err
}

// Save implements stats.Database.
func (d *Database) Save(ctx context.Context, batches []*stats.Batch, days []*stats.Day, stream extensions.Stream, position int64) error {
	err := save(ctx, d.batches, batches, func(b *stats.Batch) (any, int64) { return b.BatchKey, b.LastSignal })
	if err == nil {
		err = save(ctx, d.days, days, func(d *stats.Day) (any, int64) { return d.DayKey, d.LastSignal })
	}
	if err == nil && position > 0 {
		err = d.updatePosition(ctx, stream, bson.M{
			"$set":         bson.M{"position": position},
			"$setOnInsert": bson.M{"format": d.migrations.Format()},
		})
	}
	return mongodb.Explain(d.uri, err)
}

// save replaces each document unless the stored one has a later signal. That guards against
// a late write by a plugin that was killed, or whose worker no longer leads.
func save[D any](ctx context.Context, to *mongo.Collection, documents []*D, describe func(*D) (key any, lastSignal int64)) error {
	if len(documents) == 0 {
		return nil
	}
	writes := make([]mongo.WriteModel, len(documents))
	for i, document := range documents {
		key, lastSignal := describe(document)
		newer := bson.M{"$cond": bson.A{
			bson.M{"$gt": bson.A{"$last_signal", lastSignal}},
			"$$ROOT",
			bson.M{"$mergeObjects": bson.A{bson.M{"_id": "$_id"}, bson.M{"$literal": document}}},
		}}
		update := bson.A{bson.M{"$replaceWith": newer}}
		writes[i] = mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": key}).SetUpdate(update).SetUpsert(true)
	}
	_, err := to.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return err
}

// Delete implements stats.Database.
func (d *Database) Delete(ctx context.Context, batches []stats.BatchKey) error {
	if len(batches) == 0 {
		return nil
	}
	_, err := d.days.DeleteMany(ctx, bson.M{"$or": batches})
	if err == nil {
		_, err = d.batches.DeleteMany(ctx, bson.M{"$or": batches})
	}
	return mongodb.Explain(d.uri, err)
}

// Batches implements stats.Database.
func (d *Database) Batches(ctx context.Context, ranges []stats.BatchRange) ([]*stats.Batch, error) {
	var filters []bson.M
	for _, r := range ranges {
		filters = append(filters, bson.M{"spider": r.Spider, "batch": bson.M{"$gte": r.From, "$lte": r.To}})
	}
	withoutLists := bson.M{"_id": 0, "sources": 0, "response_status_count": 0, "item_dropped_reasons_count": 0}
	batches, err := findAny[stats.Batch](ctx, d.batches, filters, withoutLists)
	return batches, mongodb.Explain(d.uri, err)
}

// DaysOf implements stats.Database.
func (d *Database) DaysOf(ctx context.Context, batches []stats.BatchKey) ([]*stats.Day, error) {
	days, err := findAny[stats.Day](ctx, d.days, batches, bson.M{"_id": 0})
	return days, mongodb.Explain(d.uri, err)
}

// findAny returns the documents that match any of the filters.
func findAny[D, F any](ctx context.Context, from *mongo.Collection, filters []F, projection bson.M) ([]*D, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	cursor, err := from.Find(ctx, bson.M{"$or": filters}, options.Find().SetProjection(projection))
	if err != nil {
		return nil, err
	}
	var found []*D
	err = cursor.All(ctx, &found)
	return found, err
}

// Days implements stats.Database. It reads streams of every format, and migrates none.
func (d *Database) Days(ctx context.Context, filter stats.Filter, visit func(*stats.Day)) error {
	match := bson.M{"day": bson.M{"$gte": filter.From, "$lte": cmp.Or(filter.To, "9999")}}
	for field, value := range map[string]string{"source": filter.Source, "spider": filter.Spider} {
		if value != "" {
			match[field] = value
		}
	}
	cursor, err := d.days.Find(ctx, match, options.Find().SetProjection(bson.M{"_id": 0}).SetBatchSize(20_000))
	if err != nil {
		return mongodb.Explain(d.uri, err)
	}
	defer func() { _ = cursor.Close(ctx) }()
	var day stats.Day
	for cursor.Next(ctx) {
		if err := decodeDay(cursor.Current, &day); err != nil {
			return mongodb.Explain(d.uri, err)
		}
		visit(&day)
	}
	return mongodb.Explain(d.uri, cursor.Err())
}

// decodeDay is several times as quick as the driver's reflection.
func decodeDay(document bson.Raw, day *stats.Day) error {
	*day = stats.Day{}
	// A BSON document has four bytes of length, then its elements, then a zero byte.
	elements := document[4 : len(document)-1]
	for len(elements) > 0 {
		element, following, ok := bsoncore.ReadElement(elements)
		if !ok {
			return errors.New("daily_stats has a broken document")
		}
		elements = following
		value := element.Value()
		text, _ := value.StringValueOK()
		number, _ := value.AsInt64OK()
		switch string(element.KeyBytes()) {
		case "day":
			day.Day = text
		case "source":
			day.Source = text
		case "store":
			day.Store = text
		case "spider":
			day.Spider = text
		case "batch":
			day.Batch = int(number)
		case "items":
			day.Items = number
		case "added":
			day.Added = number
		case "changed":
			day.Changed = number
		case "pages":
			day.Pages = number
		case "failed":
			day.Failed = number
		case "bytes":
			day.Bytes = number
		case "elapsed_seconds":
			day.Elapsed, _ = value.AsFloat64OK()
		case "held_items":
			day.HeldItems = number
		case "counters":
			if err := bson.Unmarshal(value.Data, &day.Counters); err != nil {
				return err
			}
		}
	}
	return nil
}
