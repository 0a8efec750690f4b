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
	// Format 2 has the same documents.
	{},
}

func createIndexes(ctx context.Context, s streamStats) error {
	index := func(first, second string) mongo.IndexModel {
		return mongo.IndexModel{Keys: bson.D{{Key: first, Value: 1}, {Key: second, Value: 1}}}
	}
	if _, err := s.batches.Indexes().CreateOne(ctx, index("spider", "batch")); err != nil {
		return err
	}
	_, err := s.days.Indexes().CreateMany(ctx, []mongo.IndexModel{index("day", "source"), index("source", "day")})
	return err
}
