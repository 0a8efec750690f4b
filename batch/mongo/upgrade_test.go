package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/migrate"
	"github.com/recrawl/recrawl/internal/base/mongodb/mongotest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// format1 does to a database what the recrawl of format 1 does.
type format1 struct {
	*testing.T
	db *mongo.Database
}

// newFormat1 makes a store with a spider s, whose id is "id-of-s".
func newFormat1(t *testing.T, uri string) format1 {
	old := format1{t, testenv.OpenMongo(t, uri)}
	_, err := old.db.Collection("recrawl_format").InsertOne(t.Context(), bson.M{"_id": "format", "format": 1})
	testenv.Check(t, err)
	testenv.Check(t, old.openSpider("s"))
	return old
}

func (old format1) format() int {
	var found struct{ Format int }
	testenv.Check(old, old.db.Collection("recrawl_format").FindOne(old.Context(), bson.M{}).Decode(&found))
	return found.Format
}

// openSpider decodes the spider's document, as each transaction also does.
func (old format1) openSpider(name string) error {
	var found struct{ Store string }
	return findOrInsert(old.Context(), old.db.Collection("recrawl_spiders"), name, bson.M{"store": "id-of-" + name, "turn": 0}).Decode(&found)
}

func (old format1) renewLease(ctx context.Context, at time.Time) error {
	lease := bson.M{"$set": bson.M{"host": "elm", "pid": 42, "renewed": at}}
	_, err := old.db.Collection("recrawl_workers").UpdateByID(ctx, "old", lease, options.UpdateOne().SetUpsert(true))
	return err
}

// checkFenced checks that the store has been migrated, and that format 1 can use it no more.
func (old format1) checkFenced(c *Cluster, spiders ...string) {
	old.Helper()
	for _, name := range spiders {
		s := openStore(old.T, c, name)
		testenv.Equal(old, s.Stream().Store, "id-of-"+name)
		testenv.Check(old, putValue(s))
		testenv.Contains(old, old.openSpider(name), "cannot decode")
	}
	testenv.Equal(old, old.format(), c.migrations.Format())
	testenv.Contains(old, old.openSpider("another"), "upgrade_recrawl")
}

func connectWith(t *testing.T, uri string, list migrationList) *Cluster {
	t.Helper()
	c, err := connect(t.Context(), uri, list)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, c.Close()) })
	return c
}

func openStore(t *testing.T, c *Cluster, spider string) *Store {
	t.Helper()
	s, err := c.Store(t.Context(), spider)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, s.Close()) })
	return s
}

func putValue(s *Store) error {
	return s.Update(context.Background(), func(tx store.Tx) error { return tx.PutValues(0, []store.Value{{Key: "k", Data: []byte("v")}}) })
}

// withNext returns today's migrations and one more.
func withNext(steps ...migrate.Step[*Cluster]) migrationList {
	return append(slices.Clone(migrations), steps)
}

func TestAnUpgradeThatIsCutOffIsFinishedByTheNext(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := mongotest.Start(t)
	mark := func(field string) migrate.Step[*Cluster] {
		return func(ctx context.Context, c *Cluster) error {
			_, err := c.spiders.UpdateMany(ctx, bson.M{}, bson.M{"$set": bson.M{field: true}})
			return err
		}
	}
	next := withNext(mark("a"), mark("b"))
	// cutOff reports whether the upgrade succeeded all the same.
	cutOff := func(t *testing.T, name string, writes int, list migrationList) bool {
		var err error
		server.CutOff(t, name, writes, func(uri string) {
			var c *Cluster
			if c, err = connect(t.Context(), uri, list); err == nil {
				testenv.Check(t, c.Close())
			}
		})
		if err != nil {
			testenv.Contains(t, err, "failCommand")
		}
		// This saves waiting for the lease to expire.
		_, reapErr := testenv.OpenMongo(t, server.URI(name)).Collection("recrawl_workers").DeleteMany(t.Context(), bson.M{})
		testenv.Check(t, reapErr)
		return err == nil
	}

	t.Run("from format 1", func(t *testing.T) {
		for writes := 0; ; writes++ {
			name := fmt.Sprint("old", writes)
			old := newFormat1(t, server.URI(name))
			finished := cutOff(t, name, writes, next)
			if old.format() == 1 {
				testenv.Check(t, old.openSpider("s"))
			}
			c := connectWith(t, server.URI(name), next)
			old.checkFenced(c, "s")
			testenv.Check(t, c.spiders.FindOne(t.Context(), bson.M{"_id": "s", "a": true, "b": true}).Err())
			if finished {
				testenv.Equal(t, writes > 10, true)
				return
			}
		}
	})
	t.Run("from nothing", func(t *testing.T) {
		// Each attempt gets one write further into the same database.
		for writes := 0; ; writes++ {
			finished := cutOff(t, "new", writes, migrations)
			if finished {
				testenv.Equal(t, writes > 5, true)
				break
			}
		}
		c := connectWith(t, server.URI("new"), migrations)
		testenv.Check(t, putValue(openStore(t, c, "s")))
		for collection, want := range map[*mongo.Collection]int{c.tasks: 3, c.journal: 2, c.pauses: 2, c.spiders: 3, c.pages: 1} {
			indexes, err := collection.Indexes().ListSpecifications(t.Context())
			testenv.Check(t, err)
			testenv.Equal(t, len(indexes), want)
		}
	})
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	server := mongotest.Start(t)
	for name, test := range map[string]func(*testing.T, string){
		"together":      testProcessesThatStartTogetherMigrateOnce,
		"older_running": testARunningOlderWorkerHoldsUpTheUpgrade,
		"killed":        testKilledProcessesDoNotHoldUpTheUpgrade,
		"older_racing":  testASpiderThatFormat1AddsDuringTheUpgradeIsMigrated,
		"next_format":   testThisFormatGivesWayToTheNext,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server.URI(name))
		})
	}
}

func testProcessesThatStartTogetherMigrateOnce(t *testing.T, uri string) {
	var runs atomic.Int64
	next := withNext(func(ctx context.Context, c *Cluster) error {
		runs.Add(1)
		workers, err := c.Workers(ctx)
		if len(workers) > 0 {
			return errors.New("a process that only migrates is listed as a worker")
		}
		return err
	})
	var group errgroup.Group
	for range 5 {
		group.Go(func() error {
			c, err := connect(t.Context(), uri, next)
			if err != nil {
				return err
			}
			if runs.Load() == 0 {
				err = errors.New("connected before the migration ran")
			}
			return errors.Join(err, c.Close())
		})
	}
	testenv.Check(t, group.Wait())
	testenv.Equal(t, runs.Load(), 1)
	leases, err := connectWith(t, uri, next).workers.CountDocuments(t.Context(), bson.M{})
	testenv.Check(t, err)
	testenv.Equal(t, leases, 0)
}

func testARunningOlderWorkerHoldsUpTheUpgrade(t *testing.T, uri string) {
	old := newFormat1(t, uri)
	testenv.Check(t, old.renewLease(t.Context(), time.Now()))
	running, stop := context.WithCancel(t.Context())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for running.Err() == nil {
			_ = old.renewLease(running, time.Now())
			_ = duration.Sleep(running, 100*time.Millisecond)
		}
	})
	_, err := Connect(t.Context(), uri)
	stop()
	renewing.Wait()
	testenv.Contains(t, err, "from format 1", "an older recrawl (process 42 on elm)", "stop that process")
	testenv.Equal(t, old.format(), 1)
	testenv.Check(t, old.openSpider("s"))
}

func testKilledProcessesDoNotHoldUpTheUpgrade(t *testing.T, uri string) {
	old := newFormat1(t, uri)
	aboutToExpire := time.Now().Add(time.Second - leaseTime)
	testenv.Check(t, old.renewLease(t.Context(), aboutToExpire.Add(2*time.Second)))
	_, err := old.db.Collection("recrawl_workers").InsertOne(t.Context(), Worker{ID: "new", Format: migrations.Format(), Renewed: aboutToExpire})
	testenv.Check(t, err)
	_, err = old.db.Collection("recrawl_leaders").InsertOne(t.Context(), leaderDocument{upgradeLock, "new"})
	testenv.Check(t, err)
	old.checkFenced(connectWith(t, uri, migrations), "s")
}

func testASpiderThatFormat1AddsDuringTheUpgradeIsMigrated(t *testing.T, uri string) {
	old := newFormat1(t, uri)
	var added []string
	var adding sync.WaitGroup
	adding.Go(func() {
		for i := range 30 {
			name := fmt.Sprint("s", i)
			if err := old.openSpider(name); err != nil {
				return
			}
			added = append(added, name)
		}
	})
	c := connectWith(t, uri, migrations)
	adding.Wait()
	old.checkFenced(c, append(added, "s")...)
}

func testThisFormatGivesWayToTheNext(t *testing.T, uri string) {
	working := connectWith(t, uri, migrations)
	testenv.Check(t, putValue(openStore(t, working, "s")))
	_, err := connect(t.Context(), uri, withNext())
	testenv.Contains(t, err, "an older recrawl", "stop that process")
	working.lease.end()

	idle := connectWith(t, uri, migrations)
	s := openStore(t, idle, "s")
	connectWith(t, uri, withNext(func(ctx context.Context, _ *Cluster) error {
		_, err := Connect(ctx, uri)
		testenv.Contains(t, err, "upgrade recrawl")
		return nil
	}))
	// The first Update asks for a lease. The second goes straight to its transaction.
	testenv.Contains(t, putValue(s), "upgrade recrawl")
	testenv.Contains(t, putValue(s), "upgrade recrawl")
	_, _, err = s.Lead(t.Context())
	testenv.Contains(t, err, "upgrade recrawl")
	for _, spider := range []string{"s", "another"} {
		_, err = idle.Store(t.Context(), spider)
		testenv.Contains(t, err, "upgrade recrawl")
	}
}
