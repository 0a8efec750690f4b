package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/internal/base/migrate"
)

type migrationList = migrate.List[*Cluster]

// migrations lead from an empty database to today's format. A released one never
// changes. After a kill the unfinished migration runs again from its first step, so each
// step must be safe to repeat. See docs/formats.md for how to add one.
var migrations = migrationList{
	// Format 1.
	{createCollections, createIndexes},
	// Format 2. The fence must stay its first step.
	{fenceFormat1, indexAnnouncements},
}

// These indexes of tasks are sparse. One holds only the queued tasks, and the other only
// those that failed or were skipped.
const (
	queueIndex     = "queue"
	unfetchedIndex = "unread"
)

// createCollections makes the collections that have no index to make them. Otherwise two
// transactions that both made one would conflict.
func createCollections(ctx context.Context, c *Cluster) error {
	for _, collection := range []*mongo.Collection{c.values, c.items, c.versions, c.pages} {
		err := c.db.CreateCollection(ctx, collection.Name())
		if err != nil && !hasCode(err, codeNamespaceExists) {
			return err
		}
	}
	return nil
}

func createIndexes(ctx context.Context, c *Cluster) error {
	_, err := c.tasks.Indexes().CreateMany(ctx, []mongo.IndexModel{
		{Keys: ascending("owner", "lane", "rank", "ticket"), Options: options.Index().SetName(queueIndex).SetSparse(true)},
		{Keys: ascending("unread"), Options: options.Index().SetName(unfetchedIndex).SetSparse(true)},
	})
	if err != nil {
		return err
	}
	_, err = c.journal.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: ascending("batch")})
	if err != nil {
		return err
	}
	expiring := options.Index().SetExpireAfterSeconds(0)
	_, err = c.pauses.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: ascending("until"), Options: expiring})
	return err
}

// format1Guard is the _id of the one document in recrawl_spiders that is not a spider's.
const format1Guard = "/format-1-guard"

// fenceFormat1 stops a recrawl of format 1 that is already connected, and so will not read
// the format again. It does decode a spider's field "store" as a string, both to open the
// spider and in every transaction, and that fails once the field is a subdocument.
//
// It could still add a new spider. So a unique index allows one document whose "store" is a
// string, and a guard document takes that place. A validator would say the same more
// directly, but needs a privilege that the role readWrite lacks.
func fenceFormat1(ctx context.Context, c *Cluster) error {
	if err := findOrInsert(ctx, c.spiders, format1Guard, bson.M{"store": ""}).Err(); err != nil {
		return err
	}
	isString := bson.M{"$type": "string"}
	unconverted := bson.M{"_id": bson.M{"$ne": format1Guard}, "store": isString}
	convert := bson.A{bson.M{"$set": bson.M{"store": bson.M{"$mergeObjects": bson.A{bson.M{"id": "$store"}}}}}}
	// No document has the indexed field, so all that the filter matches have the same key.
	onlyOne := mongo.IndexModel{
		Keys:    ascending("format_1_is_refused"),
		Options: options.Index().SetName("upgrade_recrawl").SetUnique(true).SetPartialFilterExpression(bson.M{"store": isString}),
	}
	for {
		if _, err := c.spiders.UpdateMany(ctx, unconverted, convert); err != nil {
			return err
		}
		_, err := c.spiders.Indexes().CreateOne(ctx, onlyOne)
		// A duplicate is a spider that was added since the update.
		if !mongo.IsDuplicateKeyError(err) {
			return err
		}
	}
}
