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
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// outageLimit is how long a call is tried again while there is no primary.
	outageLimit = time.Minute
	// electionTime is twice what a replica set takes to replace its primary by default.
	electionTime = 24 * time.Second
)

// A Cluster is one worker's connection to the database. All of its stores share
// one lease.
type Cluster struct {
	uri        string
	db         *mongo.Database
	migrations migrationList

	// Every _id starts with its spider's name and a slash, and sorts as its key does.
	spiders, values, tasks, items, versions, pages, journal *mongo.Collection
	// claims is the tasks collection, for use outside transactions. Its writes wait for
	// no other node, since a claim that is lost in a failover only makes a commit fail.
	claims                            *mongo.Collection
	workers, leaders, pauses, formats *mongo.Collection

	lease    *lease
	sessions sessionPool
}

// Connect checks the server, and makes or migrates the collections if need be. It
// refuses to migrate while an older recrawl is working on the store.
func Connect(ctx context.Context, uri string) (*Cluster, error) {
	return connect(ctx, uri, migrations)
}

func connect(ctx context.Context, uri string, migrations migrationList) (*Cluster, error) {
	c, err := newCluster(uri, migrations)
	if err != nil {
		return nil, err
	}
	err = c.awaitPrimary(ctx)
	if err == nil {
		err = c.upgrade(ctx)
	}
	if err != nil {
		mongodb.Close(ctx, c.db)
		return nil, err
	}
	return c, nil
}

// newCluster does not contact the server.
func newCluster(uri string, migrations migrationList) (*Cluster, error) {
	opened, err := mongodb.Open(uri)
	if err != nil {
		return nil, err
	}
	// Reads see only what a majority has, because a signal that was read must never be rolled back.
	reads := options.Database().SetReadConcern(readconcern.Majority()).SetReadPreference(readpref.Primary())
	db := opened.Client().Database(opened.Name(), reads)
	c := &Cluster{
		uri:        uri,
		db:         db,
		migrations: migrations,
		spiders:    db.Collection("recrawl_spiders"),
		values:     db.Collection("recrawl_values"),
		tasks:      db.Collection("recrawl_tasks"),
		items:      db.Collection("recrawl_items"),
		versions:   db.Collection("recrawl_versions"),
		pages:      db.Collection("recrawl_pages"),
		journal:    db.Collection("recrawl_journal"),
		workers:    db.Collection("recrawl_workers"),
		leaders:    db.Collection("recrawl_leaders"),
		pauses:     db.Collection("recrawl_pauses"),
		formats:    db.Collection("recrawl_format"),
	}
	c.claims = c.tasks.Clone(options.Collection().SetReadConcern(readconcern.Local()).SetWriteConcern(writeconcern.W1()))
	c.lease = newLease(c)
	c.sessions.cluster = c
	return c, nil
}

// awaitPrimary waits out an election, but reports a server that does not answer at once.
func (c *Cluster) awaitPrimary(ctx context.Context) error {
	deadline := time.Now().Add(electionTime)
	for {
		// The driver itself waits some seconds for a primary.
		err := c.checkServer(ctx)
		gaveUp := ctx.Err() != nil || time.Now().After(deadline)
		if gaveUp || !mongodb.HasNoPrimary(err) {
			return mongodb.Explain(c.uri, err)
		}
	}
}

// checkServer refuses a server that has no transactions, and reads its clock.
func (c *Cluster) checkServer(ctx context.Context) error {
	var hello struct {
		SetName   string    `bson:"setName"`
		Msg       string    `bson:"msg"`
		LocalTime time.Time `bson:"localTime"`
	}
	if err := c.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return err
	}
	isRouter := hello.Msg == "isdbgrid"
	if hello.SetName == "" && !isRouter {
		return errors.New("it is a standalone server, and a store needs transactions. To make it a replica set of one:\n" +
			"  mongod --replSet rs0 …     # restart it with this option added\n" +
			"  mongosh --eval 'rs.initiate()'")
	}
	c.lease.setClock(hello.LocalTime)
	return nil
}

// Close ends the lease, which frees this worker's tasks at once. Close the stores first.
func (c *Cluster) Close() error {
	c.sessions.close()
	c.lease.end()
	mongodb.Close(context.Background(), c.db)
	return nil
}

// A spiderDocument is the first thing that every transaction of its spider writes, so
// that of two at once, one fails at its start and not after its work.
type spiderDocument struct {
	Store storeIdentity `bson:"store"`
	// Format is raised before a migration starts, which stops the transactions of an older recrawl.
	Format int `bson:"format"`
	// Turn counts the transactions, and Now is the server's time at the start of the last.
	Turn int64     `bson:"turn"`
	Now  time.Time `bson:"now"`
	// Copying is true from the start of an Import until it has succeeded.
	Copying bool `bson:"copying"`
	// Imported is the journal's head as it was copied in.
	Imported int64 `bson:"imported"`
}

// A storeIdentity holds a store's random id. See fenceFormat1 for why it is a subdocument.
type storeIdentity struct {
	ID string `bson:"id"`
}

// Store opens a spider's store, making it if need be.
func (c *Cluster) Store(ctx context.Context, spider string) (*Store, error) {
	newID := strings.ToLower(rand.Text())
	storedAs, err := c.StoredAs(ctx, spider)
	if err != nil {
		return nil, err
	}
	found, err := c.register(ctx, storedAs, spiderDocument{Store: storeIdentity{newID}})
	if err != nil {
		return nil, err
	}
	if found.Copying {
		return nil, fmt.Errorf("spider %s was only partly copied into this store; copy it again", spider)
	}
	s := c.open(storedAs, found.Store.ID)
	s.name = spider
	if err := state.Upgrade(ctx, s); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// register returns a spider's document, and inserts initial if there is none.
func (c *Cluster) register(ctx context.Context, spider string, initial spiderDocument) (found spiderDocument, err error) {
	if spider == "" || strings.Contains(spider, "/") {
		return found, fmt.Errorf("%q cannot name a spider", spider)
	}
	initial.Format = c.migrations.Format()
	err = c.retry(ctx, func() error {
		// Read first, since a write would wait for any transaction that holds the document.
		err := c.spiders.FindOne(ctx, bson.M{"_id": spider}).Decode(&found)
		if !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		if _, err := c.readFormat(ctx); err != nil {
			return err
		}
		return findOrInsert(ctx, c.spiders, spider, initial).Decode(&found)
	})
	if err != nil {
		return found, err
	}
	return found, c.checkFormat(found.Format)
}

// Ping fails unless the primary answers.
func (c *Cluster) Ping(ctx context.Context) error { return c.db.Client().Ping(ctx, nil) }
