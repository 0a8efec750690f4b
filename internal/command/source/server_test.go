package source_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestSQL(t *testing.T) {
	for name, start := range testenv.SQLServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn := start(t)
			site := crawltest.NewSite(t, nil).Numbered()
			db := testenv.OpenSQL(t, dsn, "CREATE TABLE pending (id BIGINT, code VARCHAR(9), price DECIMAL(6, 1), state VARCHAR(200))",
				"INSERT INTO pending VALUES (9007199254740993, '00123', 1.5, NULL), (2, 'x'' OR 1=1', NULL, NULL), (3, 'c', NULL, 'done')")
			site.Fail("/p/2", http.StatusForbidden)
			c := crawltest.New(t, site, fmt.Sprintf(`pages.p = { include = ['id', 'code', 'price'] }
[spiders.s.tasks]
url = 'SITE/p/{id}'
sql.dsn = '%s'
sql.query = 'SELECT id, code, price FROM pending WHERE state IS NULL'
sql.on_done = "UPDATE pending SET state = 'at 10:30' WHERE id = {id}"
sql.on_failed = "UPDATE later SET state = :error WHERE code = '{code}'"`, dsn))
			c.Job.Subscribers[app.HooksSubscriber].(*source.Hooks).AwaitSource = func(context.Context) error { return nil }

			// on_failed cannot run yet, and must not be lost.
			c.Job.Patience = 300 * time.Millisecond
			testenv.Equal(t, c.Run().Lagging[0].Name, app.HooksSubscriber)
			testenv.Equal(t, c.Items(), []string{`{"id":9007199254740993,"code":"00123","price":1.5}`})
			testenv.OpenSQL(t, dsn, "CREATE TABLE later AS SELECT * FROM pending")
			c.Job.Patience = time.Minute
			_, err := engine.Deliver(t.Context(), c.Store, c.Job)
			testenv.Check(t, err)
			testenv.Equal(t, testenv.Column(t, db, "SELECT state FROM pending ORDER BY id"), []string{"", "done", "at 10:30"})
			testenv.Equal(t, testenv.Column(t, db, "SELECT id FROM later WHERE state = 'HTTP 403 Forbidden'"), []string{"2"})
		})
	}
}

func TestMongoDBThatIsDownIsWaitedFor(t *testing.T) {
	t.Parallel()
	server := testenv.MongoDB(t)
	id, _ := bson.ObjectIDFromHex("0123456789abcdef01234567")
	_, err := testenv.OpenMongo(t, server.URI).Collection("pending").InsertMany(t.Context(), []bson.M{
		{"_id": id, "n": int64(9007199254740993), "at": time.Unix(0, 0), "state": 1}, {"n": 2, "state": 0},
	})
	testenv.Check(t, err)
	rules := "tasks = { url = 'SITE/p/{n}', mongo = { uri = '" + server.URI + "?serverSelectionTimeoutMS=100', collection = '%s', filter = { state.'$gt' = 0 } } }\npages.p.include = ['_id', 'n', 'at']"
	c := crawltest.New(t, crawltest.NewSite(t, nil).Numbered(), fmt.Sprintf(rules, "pending"))
	// A mongod that is killed in its first moments can lose even journaled writes.
	testenv.Check(t, testenv.OpenMongo(t, server.URI).Client().Database("admin").RunCommand(t.Context(), bson.M{"fsync": 1}).Err())
	server.Kill()
	ended := make(chan error)
	var summary batch.Summary
	go func() {
		summary, err = batch.Run(t.Context(), c.Store, c.Job)
		ended <- err
	}()
	server.Start()
	testenv.Check(t, <-ended)
	testenv.Equal(t, summary.Reason, "finished")
	testenv.Equal(t, c.Items(), []string{`{"_id":"0123456789abcdef01234567","n":9007199254740993,"at":"1970-01-01T00:00:00Z"}`})
	testenv.Contains(t, c.Configure(fmt.Sprintf(rules, "todu")).Run().Reason, `no collection "todu"`)
}

func TestRedisEntriesAreRemovedOnlyOnceStored(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	site := crawltest.NewSite(t, nil).Numbered()
	client := redis.NewClient(&redis.Options{Addr: server.Address})
	defer func() { _ = client.Close() }()
	testenv.Check(t, client.RPush(t.Context(), "pending", site.URL+"/p/1", `{"url": "`+site.URL+`/p/2"}`, "{bad").Err())
	site.Handle("/p/1", func(w http.ResponseWriter, r *http.Request) {
		client.LPush(r.Context(), "pending", site.URL+"/p/3")
		site.Set("/p/1", "<h1>1</h1>")
		crawltest.Writef(w, "<h1>1</h1>")
	})
	c := crawltest.New(t, site, "tasks.redis = { url = '"+server.URI+"', list = 'pending', wait = '1s' }"+crawltest.Titles)
	_, err := engine.Try(t.Context(), "s", c.Job, spider.Task{}, []byte("<h1>saved</h1>"))
	testenv.Check(t, err)
	testenv.Equal(t, client.LLen(t.Context(), "pending").Val(), 3)

	counts := c.Run().Counts
	testenv.Equal(t, []int64{counts.Items, counts.Failed, client.LLen(t.Context(), "pending").Val()}, []int64{3, 1, 0})
}
