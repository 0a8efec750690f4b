package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/migrate"
)

// streamStats is what a migration works on: the documents of one stream. Deployments of
// different versions may share the database, so a step must leave other streams alone.
type streamStats struct {
	*Database
	stream extensions.Stream
}

// documents returns a filter for the stream's batches or days.
func (s streamStats) documents() bson.M {
	return bson.M{"store": s.stream.Store, "spider": s.stream.Spider}
}

type migrationList = migrate.List[streamStats]

// migrations lead from a stream that has no documents to today's format. A released one
// never changes. See docs/formats.md for how to add one.
//
// They need no lock of their own. Only a spider's leader delivers its signals, and by then
// the spider's store has been migrated, which keeps an older recrawl out. A standalone
// server has no transactions, so each step must be safe to repeat.
var migrations = migrationList{
	// Format 1.
	{createIndexes},
	// Format 2.
	{indexDaysByBatch, holdItems, markForRecount},
}

func index(first, second string) mongo.IndexModel {
	return mongo.IndexModel{Keys: bson.D{{Key: first, Value: 1}, {Key: second, Value: 1}}}
}

func createIndexes(ctx context.Context, s streamStats) error {
	if _, err := s.batches.Indexes().CreateOne(ctx, index("spider", "batch")); err != nil {
		return err
	}
	_, err := s.days.Indexes().CreateMany(ctx, []mongo.IndexModel{index("day", "source"), index("source", "day")})
	return err
}

func indexDaysByBatch(ctx context.Context, s streamStats) error {
	_, err := s.days.Indexes().CreateOne(ctx, index("spider", "batch"))
	return err
}

// holdItems moves the items of held and stopped batches to held_items.
func holdItems(ctx context.Context, s streamStats) error {
	held := s.documents()
	held["state"] = bson.M{"$in": bson.A{"held", "stopped"}}
	var numbers []int
	if err := s.batches.Distinct(ctx, "batch", held).Decode(&numbers); err != nil || len(numbers) == 0 {
		return err
	}
	// A document that has been moved has no items, so it is not moved twice.
	days := s.documents()
	days["batch"] = bson.M{"$in": numbers}
	days["items"] = bson.M{"$gt": 0}
	_, err := s.days.UpdateMany(ctx, days, bson.A{bson.M{"$set": bson.M{
		"held_items": "$items", "held_added": "$added", "held_changed": "$changed",
		"items": int64(0), "added": int64(0), "changed": int64(0),
	}}})
	return err
}

// markForRecount has the journal read again. Format 1 skipped or mixed up batches after a
// restore, and the stats alone do not show where.
func markForRecount(ctx context.Context, s streamStats) error {
	if _, err := s.batches.UpdateMany(ctx, s.documents(), bson.M{"$set": bson.M{"recount": true}}); err != nil {
		return err
	}
	return s.updatePosition(ctx, s.stream, bson.M{"$set": bson.M{"position": int64(0)}})
}
