// Package mongo is the store that many machines share, on a MongoDB replica set.
// MongoDB does the replication, the transactions and the timekeeping. Workers hold
// no state and never talk to each other: each only renews a lease.
package mongo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/recrawl/recrawl/internal/base/mongodb"
)

const format = 1

const (
	// outageLimit is how long a call is tried again while there is no primary.
	outageLimit = time.Minute
	// electionTime is twice what a replica set takes to replace its primary by default.
	electionTime = 24 * time.Second
)

// A Cluster is one worker's connection to the database. All of its stores share
// one lease.
type Cluster struct {
	uri string
	db  *mongo.Database
	// Every _id starts with its spider's name and a slash, and sorts as its key does.
	spiders, values, tasks, items, versions, pages, journal *mongo.Collection
	// claims is tasks outside transactions. A claim that a failover loses only
	// fails a commit, so it waits for no other node.
	claims                   *mongo.Collection
	workers, leaders, pauses *mongo.Collection

	lease lease
}

// Connect checks the server, and makes the collections if need be.
func Connect(ctx context.Context, uri string) (*Cluster, error) {
	opened, err := mongodb.Open(uri)
	if err != nil {
		return nil, err
	}
	// A signal that was read must never be rolled back.
	db := opened.Client().Database(opened.Name(), options.Database().SetReadConcern(readconcern.Majority()).SetReadPreference(readpref.Primary()))
	collection := func(name string) *mongo.Collection { return db.Collection("recrawl_" + name) }
	c := &Cluster{
		uri: uri, db: db, spiders: collection("spiders"), values: collection("values"), tasks: collection("tasks"), items: collection("items"),
		versions: collection("versions"), pages: collection("pages"), journal: collection("journal"),
		workers: collection("workers"), leaders: collection("leaders"), pauses: collection("pauses"),
	}
	c.claims = c.tasks.Clone(options.Collection().SetReadConcern(readconcern.Local()).SetWriteConcern(writeconcern.W1()))
	c.lease.init(c)
	// A server that does not answer is reported at once, but an election is waited out.
	started := time.Now()
	for err = c.prepare(ctx); mongodb.HasNoPrimary(err) && ctx.Err() == nil && time.Since(started) < electionTime; {
		err = c.prepare(ctx)
	}
	if err != nil {
		mongodb.Close(ctx, db)
		return nil, mongodb.Explain(uri, err)
	}
	return c, nil
}

func (c *Cluster) prepare(ctx context.Context) error {
	var hello struct {
		SetName   string    `bson:"setName"`
		Msg       string    `bson:"msg"`
		LocalTime time.Time `bson:"localTime"`
	}
	if err := c.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return err
	}
	if hello.SetName == "" && hello.Msg != "isdbgrid" {
		return errors.New("it is a standalone server, and a store needs transactions. To make it a replica set of one:\n" +
			"  mongod --replSet rs0 …     # restart it with this option added\n" +
			"  mongosh --eval 'rs.initiate()'")
	}
	c.lease.setClock(hello.LocalTime)

	var found struct{ Format int }
	formats := c.db.Collection("recrawl_format")
	if err := formats.FindOne(ctx, bson.M{"_id": "format"}).Decode(&found); !errors.Is(err, mongo.ErrNoDocuments) {
		if err == nil && found.Format > format {
			err = fmt.Errorf("the store has format %d, and this recrawl reads up to format %d: upgrade recrawl", found.Format, format)
		}
		return err
	}
	if err := c.create(ctx); err != nil {
		return err
	}
	_, err := formats.UpdateByID(ctx, "format", bson.M{"$setOnInsert": bson.M{"format": format}}, options.UpdateOne().SetUpsert(true))
	return err
}

// The indexes of tasks hold only those that are queued, and those that are unread.
const (
	queueIndex      = "queue"
	unreadIndex     = "unread"
	namespaceExists = 48
)

func ascending(fields ...string) (keys bson.D) {
	for _, field := range fields {
		keys = append(keys, bson.E{Key: field, Value: 1})
	}
	return keys
}

func (c *Cluster) create(ctx context.Context) error {
	// Two transactions that both made a collection would conflict.
	for _, collection := range []*mongo.Collection{c.values, c.items, c.versions, c.pages} {
		if err := c.db.CreateCollection(ctx, collection.Name()); err != nil && !hasCode(err, namespaceExists) {
			return err
		}
	}
	sparse := func(name string, fields ...string) mongo.IndexModel {
		return mongo.IndexModel{Keys: ascending(fields...), Options: options.Index().SetName(name).SetSparse(true)}
	}
	_, taskErr := c.tasks.Indexes().CreateMany(ctx, []mongo.IndexModel{sparse(queueIndex, "owner", "lane", "rank", "ticket"), sparse(unreadIndex, "unread")})
	_, journalErr := c.journal.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: ascending("batch")})
	_, pauseErr := c.pauses.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: ascending("until"), Options: options.Index().SetExpireAfterSeconds(0)})
	return errors.Join(taskErr, journalErr, pauseErr)
}

// Close ends the lease, which frees this worker's tasks at once. Close the stores first.
func (c *Cluster) Close() error {
	c.lease.end()
	mongodb.Close(context.Background(), c.db)
	return nil
}

// A spiderDocument is written first by every transaction of its spider, so that
// rivals fail at once and not after their work.
type spiderDocument struct {
	Store   string    `bson:"store"`
	Turn    int64     `bson:"turn"`
	Now     time.Time `bson:"now"`
	Copying bool      `bson:"copying"`
	// Imported is the journal's head as it was copied in.
	Imported int64 `bson:"imported"`
}

// Store opens a spider's store, making it if need be.
func (c *Cluster) Store(ctx context.Context, spider string) (*Store, error) {
	found, err := c.register(ctx, spider, spiderDocument{Store: strings.ToLower(rand.Text())})
	if err == nil && found.Copying {
		err = fmt.Errorf("spider %s was only partly copied into this store; copy it again", spider)
	}
	if err != nil {
		return nil, err
	}
	return c.open(spider, found.Store), nil
}

func (c *Cluster) register(ctx context.Context, spider string, fresh spiderDocument) (found spiderDocument, err error) {
	if spider == "" || strings.Contains(spider, "/") {
		return found, fmt.Errorf("%q cannot name a spider", spider)
	}
	err = c.patiently(ctx, func() error {
		// A write would wait for a transaction that holds the document.
		if err := c.spiders.FindOne(ctx, bson.M{"_id": spider}).Decode(&found); !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		return c.spiders.FindOneAndUpdate(ctx, bson.M{"_id": spider}, bson.M{"$setOnInsert": fresh},
			options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)).Decode(&found)
	})
	return found, err
}
