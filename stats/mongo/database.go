// Package mongo keeps stats in MongoDB, standalone or a replica set.
package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/stats"
)

const format = 1

// A Database is a stats.Database in the collections batch_stats, daily_stats
// and stats_positions. Each document's _id is its key.
type Database struct {
	uri                      string
	batches, days, positions *mongo.Collection
}

var _ stats.Database = (*Database)(nil)

// Open does not contact the server.
func Open(uri string) (*Database, error) {
	db, err := mongodb.Open(uri)
	if err != nil {
		return nil, err
	}
	return &Database{uri, db.Collection("batch_stats"), db.Collection("daily_stats"), db.Collection("stats_positions")}, nil
}

// Close implements stats.Database.
func (d *Database) Close(ctx context.Context) error {
	mongodb.Close(ctx, d.days.Database())
	return nil
}

type positionDocument struct {
	Position int64 `bson:"position"`
	Format   int   `bson:"format"`
}

func streamID(stream extensions.Stream) bson.M {
	return bson.M{"_id": stream.Store + "/" + stream.Spider}
}

// Position implements stats.Database. It makes the indexes for a new stream.
func (d *Database) Position(ctx context.Context, stream extensions.Stream) (int64, error) {
	var found positionDocument
	err := d.positions.FindOne(ctx, streamID(stream)).Decode(&found)
	if errors.Is(err, mongo.ErrNoDocuments) {
		err = d.makeIndexes(ctx)
	}
	if found.Format > format {
		err = fmt.Errorf("the stats have format %d, and this recrawl reads up to format %d: upgrade recrawl", found.Format, format)
	}
	return found.Position, mongodb.Explain(d.uri, err)
}

func (d *Database) makeIndexes(ctx context.Context) error {
	index := func(first, second string) mongo.IndexModel {
		return mongo.IndexModel{Keys: bson.D{{Key: first, Value: 1}, {Key: second, Value: 1}}}
	}
	if _, err := d.batches.Indexes().CreateOne(ctx, index("spider", "batch")); err != nil {
		return err
	}
	_, err := d.days.Indexes().CreateMany(ctx, []mongo.IndexModel{index("day", "source"), index("source", "day")})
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

func load[D any, K comparable](ctx context.Context, from *mongo.Collection, documents []*D, key func(*D) K) error {
	if len(documents) == 0 {
		return nil
	}
	byKey, keys := map[K]*D{}, make([]K, len(documents))
	for i, document := range documents {
		keys[i], byKey[key(document)] = key(document), document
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
		_, err = d.positions.ReplaceOne(ctx, streamID(stream), positionDocument{position, format}, options.Replace().SetUpsert(true))
	}
	return mongodb.Explain(d.uri, err)
}

// save never takes a document back to an earlier signal, as the late write of a
// killed or deposed plugin would.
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
		writes[i] = mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": key}).SetUpdate(bson.A{bson.M{"$replaceWith": newer}}).SetUpsert(true)
	}
	_, err := to.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return err
}

// Days implements stats.Database.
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
	for rest := document[4 : len(document)-1]; len(rest) > 0; {
		element, after, ok := bsoncore.ReadElement(rest)
		if rest = after; !ok {
			return errors.New("daily_stats has a broken document")
		}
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
		case "last_signal":
			day.LastSignal = number
		}
	}
	return nil
}
