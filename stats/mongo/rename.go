package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// Rename implements stats.Database. The position takes its format along, so a stream that
// has yet to be migrated is migrated under its new name.
func (d *Database) Rename(ctx context.Context, from extensions.Stream, to string) error {
	documents := streamStats{d, from}.documents()
	for _, collection := range []*mongo.Collection{d.days, d.batches} {
		if err := move(ctx, collection, documents, bson.M{"_id.spider": bson.M{"$literal": to}, "spider": bson.M{"$literal": to}}); err != nil {
			return mongodb.Explain(d.uri, err)
		}
	}
	newID := streamID(extensions.Stream{Store: from.Store, Spider: to})["_id"]
	err := move(ctx, d.positions, streamID(from), bson.M{"_id": bson.M{"$literal": newID}})
	return mongodb.Explain(d.uri, err)
}

// move sets fields in the documents that match. An _id cannot change, so it copies them and
// then deletes them, which is safe to repeat.
func move(ctx context.Context, in *mongo.Collection, filter, fields bson.M) error {
	count, err := in.CountDocuments(ctx, filter)
	if err != nil || count == 0 {
		return err
	}
	cursor, err := in.Aggregate(ctx, bson.A{
		bson.M{"$match": filter},
		bson.M{"$set": fields},
		bson.M{"$merge": bson.M{"into": in.Name(), "whenMatched": "replace"}},
	})
	if err != nil {
		return err
	}
	if err := cursor.Close(ctx); err != nil {
		return err
	}
	_, err = in.DeleteMany(ctx, filter)
	return err
}
