package notify

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// lockLifetime frees the lock of a process that was killed. It is longer than any sendRound.
const lockLifetime = sendRound + time.Minute

// A mongoLog is a sentLog that the machines of a fleet share.
type mongoLog struct {
	uri string
	// plugin starts each _id, since a config may have several notify plugins.
	plugin  string
	entries *mongo.Collection
}

func openMongoLog(uri, plugin string) (*mongoLog, error) {
	db, err := mongodb.Open(uri)
	if err != nil {
		return nil, err
	}
	entries := db.Collection("recrawl_notify", options.Collection().SetReadPreference(readpref.Primary()))
	return &mongoLog{uri: uri, plugin: plugin, entries: entries}, nil
}

func (m *mongoLog) close(ctx context.Context) { mongodb.Close(ctx, m.entries.Database()) }

func (m *mongoLog) id(key string) string { return m.plugin + "/" + key }

func (m *mongoLog) get(ctx context.Context, key string) ([]byte, bool, error) {
	var entry struct {
		Value string `bson:"value"`
	}
	err := m.entries.FindOne(ctx, bson.M{"_id": m.id(key)}).Decode(&entry)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, false, nil
	}
	return []byte(entry.Value), err == nil, mongodb.Explain(m.uri, err)
}

func (m *mongoLog) put(ctx context.Context, key string, value []byte) error {
	entry := bson.M{"value": string(value), "written": time.Now()}
	_, err := m.entries.ReplaceOne(ctx, bson.M{"_id": m.id(key)}, entry, options.Replace().SetUpsert(true))
	return mongodb.Explain(m.uri, err)
}

// lock goes by the server's clock, since the machines' clocks may differ.
func (m *mongoLog) lock(ctx context.Context, channel string) (func(), error) {
	id := m.id(channel + "-lock")
	owner := rand.Text()
	isHeld := bson.M{"$gt": bson.A{"$expires", "$$NOW"}}
	expiry := bson.M{"$add": bson.A{"$$NOW", lockLifetime.Milliseconds()}}
	take := bson.A{bson.M{"$set": bson.M{
		"owner":   bson.M{"$cond": bson.A{isHeld, "$owner", owner}},
		"expires": bson.M{"$cond": bson.A{isHeld, "$expires", expiry}},
	}}}
	unlock := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer cancel()
		_, _ = m.entries.DeleteOne(ctx, bson.M{"_id": id, "owner": owner}) // If this fails, the lock expires.
	}
	for {
		result, err := m.entries.UpdateByID(ctx, id, take, options.UpdateOne().SetUpsert(true))
		if err != nil {
			return nil, mongodb.Explain(m.uri, err)
		}
		// The update changes nothing while the lock is another's.
		if result.UpsertedCount+result.ModifiedCount > 0 {
			return unlock, nil
		}
		if err := duration.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

func (m *mongoLog) prune(ctx context.Context) error {
	_, err := m.entries.DeleteMany(ctx, bson.M{"written": bson.M{"$lt": time.Now().Add(-entryLifetime)}})
	return mongodb.Explain(m.uri, err)
}
