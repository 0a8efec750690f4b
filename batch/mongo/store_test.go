package mongo_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/batch/storetest"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// databases returns a function that gives the URI of a new database each time.
func databases(t *testing.T) func() string {
	_, uri := testenv.ReplicaSet(t, 1, "DB")
	var count atomic.Int64
	return func() string { return strings.Replace(uri, "DB", fmt.Sprint("db", count.Add(1)), 1) }
}

func open(t *testing.T, uri string) *mongo.Store {
	cluster, err := mongo.Connect(t.Context(), uri)
	testenv.Check(t, err)
	store, err := cluster.Store(t.Context(), "s")
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, errors.Join(store.Close(), cluster.Close())) })
	return store
}

func TestStore(t *testing.T) {
	t.Parallel()
	database := databases(t)
	storetest.Run(t, func(t *testing.T) func() batch.Store {
		uri := database()
		return func() batch.Store { return open(t, uri) }
	})
}

func TestAStoreThatCannotBeUsedSaysWhy(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := testenv.MongoDB(t)
	for uri, want := range map[string]string{
		server.URI: "rs.initiate()", strings.Replace(server.URI, "//", "//me:hush-hush@", 1): "Authentication failed",
		server.URI + "?replicaSet=other&serverSelectionTimeoutMS=2000":                               "replicaSet= names",
		testenv.MongoDB(t, "--replSet", "rs0").URI + "?serverSelectionTimeoutMS=2000":                "has not been set up",
		"mongodb://me:hush-hush@127.0.0.1:" + testenv.FreePort(t) + "/?serverSelectionTimeoutMS=200": "connection refused",
	} {
		_, err := mongo.Connect(t.Context(), uri)
		testenv.Contains(t, err, want)
		testenv.Equal(t, strings.Contains(err.Error(), "hush"), false)
	}
}

func TestNoHotQueryScansACollection(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	uri := databases(t)()
	site := crawltest.NewSite(t, nil).Numbered()
	site.Fail("/p/2", http.StatusForbidden)
	tasks := 20_000
	if os.Getenv("RECRAWL_LONG_TESTS") != "" {
		tasks = 1_000_000
	}
	s := open(t, uri)
	db := testenv.OpenMongo(t, uri)
	c := crawltest.On(t, s, site, "keep = 1\ntasks.urls = ['SITE/p/{1..300}']"+crawltest.Titles)
	// Another batch's queue stands in the same collection and index.
	for start := 0; start < tasks; start += 10_000 {
		rows := make([]store.TaskRow, 10_000)
		for i := range rows {
			rows[i] = store.TaskRow{ID: store.TaskID(fmt.Appendf(nil, "%024d", start+i)), Host: site.Host, Data: []byte("x")}
		}
		testenv.Check(t, s.Update(t.Context(), func(tx store.Tx) error {
			_, err := tx.AddTasks(99, rows)
			return err
		}))
	}

	// The profiler notes the plan of each query, as explain gives it.
	testenv.Check(t, db.CreateCollection(t.Context(), "system.profile", options.CreateCollection().SetCapped(true).SetSizeInBytes(64<<20)))
	testenv.Check(t, db.RunCommand(t.Context(), bson.M{"profile": 2}).Err())
	for range 3 {
		c.Run()
	}
	c.Retry()
	c.Diff()
	hosts, err := s.Claim(t.Context(), 99, site.Host, 0, 100)
	testenv.Check(t, err)
	testenv.Equal(t, len(hosts), 100)
	profile := db.Collection("system.profile")
	testenv.Await(t, "a look for orphaned tasks", func() bool {
		return profile.FindOne(t.Context(), bson.M{"command.sort.owner": 1}).Err() == nil
	})
	// Leases and leaders are a document for each worker and spider.
	wasteful, err := profile.FindOne(t.Context(), bson.M{"ns": bson.M{"$regex": "recrawl_(?!workers|leaders)"}, "$or": bson.A{
		bson.M{"planSummary": "COLLSCAN"}, bson.M{"keysExamined": bson.M{"$gt": 1000}}, bson.M{"docsExamined": bson.M{"$gt": 1000}},
	}}).Raw()
	testenv.Equal(t, fmt.Sprintf("%.900s%v", wasteful, err), "mongo: no documents in result")
}

// fleet runs one batch on several workers.
func fleet(t *testing.T, uri string, site *crawltest.Site, workers int, spider string) batch.Record {
	var running sync.WaitGroup
	var first *crawltest.Crawl
	for i := range workers {
		c := crawltest.On(t, open(t, uri), site, spider)
		if i == 0 {
			first = c
		}
		running.Go(func() { c.Run() })
	}
	running.Wait()
	return first.Newest()
}

func TestWorkersShareABatch(t *testing.T) {
	t.Parallel()
	database := databases(t)
	t.Run("each page is fetched once", func(t *testing.T) {
		site := crawltest.NewSite(t, nil)
		site.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(20 * time.Millisecond)
			crawltest.Writef(w, "<h1>x</h1>")
		})
		record := fleet(t, database(), site, 3, "tasks.urls = ['SITE/p/{1..400}']"+crawltest.Titles)
		testenv.Equal(t, []int{record.Number, int(record.Counts.Items), len(site.Hits())}, []int{1, 400, 400})
	})
	t.Run("max_pages holds for all", func(t *testing.T) {
		record := fleet(t, database(), crawltest.NewSite(t, nil).Numbered(), 2, "rate = 100\nmax_pages = 200\ntasks.urls = ['SITE/p/{1..900}']"+crawltest.Titles)
		testenv.Equal(t, []int64{int64(record.Number), record.Counts.Done}, []int64{1, 200})
	})
}
