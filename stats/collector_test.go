package stats_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
	"github.com/recrawl/recrawl/stats/mongo"
	"github.com/recrawl/recrawl/stats/sqlite"
)

var (
	shanghai = time.FixedZone("CST", 8*3600)
	opened   = time.Date(2027, time.January, 31, 23, 59, 0, 0, shanghai)
)

// midnightBatch runs from 23:59 to 00:01, and is retried an hour later.
func midnightBatch() (signals []extensions.Signal) {
	add := func(second int, elapsed time.Duration, s extensions.Signal) {
		s.Spider = "s"
		s.Batch = 1
		s.Number = int64(len(signals) + 1)
		s.Time = opened.Add(time.Duration(second) * time.Second)
		s.Elapsed = elapsed * time.Second
		signals = append(signals, s)
	}
	page := func(second int, elapsed time.Duration, source string, retried *extensions.Failure) {
		add(second, elapsed, extensions.Signal{Kind: extensions.ResponseReceived, Response: &extensions.Response{Source: source, Status: 200, Bytes: 10}})
		add(second, elapsed, extensions.Signal{Kind: extensions.ItemScraped, Item: &extensions.Item{Source: source, Change: extensions.Added}})
		add(second, elapsed, extensions.Signal{Kind: extensions.TaskDone, Task: &extensions.Task{Source: source, Outcome: extensions.OutcomeDone, Retried: retried}})
	}
	add(0, 0, extensions.Signal{Kind: extensions.SpiderOpened, Status: &extensions.Status{State: extensions.Running}})
	page(10, 10, "a.example", nil)
	page(20, 20, "a.example.cn", nil)
	add(30, 30, extensions.Signal{Kind: extensions.TaskFailed, Task: &extensions.Task{Source: "$shop", Outcome: extensions.OutcomeFailed}})
	page(59, 59, "a.example", nil)
	page(120, 120, "a.example", nil)
	add(120, 120, extensions.Signal{Kind: extensions.ItemDropped, Item: &extensions.Item{Reason: "$5.00 is too low"}})
	add(120, 120, extensions.Signal{Kind: extensions.SpiderClosed, Status: &extensions.Status{State: extensions.Held, EmptySources: []string{"京东"}}})
	add(3600, 120, extensions.Signal{Kind: extensions.SpiderResumed, Status: &extensions.Status{State: extensions.Running}})
	page(3601, 121, "$shop", &extensions.Failure{Time: opened.Add(30 * time.Second), Source: "$shop"})
	add(3601, 121, extensions.Signal{Kind: extensions.SpiderClosed, Status: &extensions.Status{State: extensions.Done, Reason: "finished"}})
	return signals
}

func row(day, source string, items int64, elapsed float64) stats.Row {
	return stats.Row{Day: day, Source: source, Counts: stats.Counts{Items: items, Added: items, Pages: items, Bytes: 10 * items, Elapsed: elapsed}, Batches: 1}
}

var midnightRows = []stats.Row{
	row("2027-01-31", "$shop", 0, 30), row("2027-01-31", "a.example", 2, 59), row("2027-01-31", "a.example.cn", 1, 20),
	row("2027-02-01", "$shop", 1, 62), row("2027-02-01", "a.example", 1, 61), row("2027-02-01", "京东", 0, 0),
}

// dying saves only some of the documents, and not the position, half of the time.
type dying struct {
	stats.Database
	random *rand.Rand
}

func (d dying) Save(ctx context.Context, batches []*stats.Batch, days []*stats.Day, stream extensions.Stream, position int64) error {
	if d.random.IntN(2) == 0 {
		return d.Database.Save(ctx, batches, days, stream, position)
	}
	return errors.Join(errors.New("killed"), d.Database.Save(ctx, batches[:d.random.IntN(len(batches)+1)], days[:d.random.IntN(len(days)+1)], extensions.Stream{}, 0))
}

// Delete is cut off half of the time, after only some of the batches.
func (d dying) Delete(ctx context.Context, batches []stats.BatchKey) error {
	if d.random.IntN(2) == 0 {
		return d.Database.Delete(ctx, batches)
	}
	return errors.Join(errors.New("killed"), d.Database.Delete(ctx, batches[:d.random.IntN(len(batches)+1)]))
}

// deliver brings a stream up to date, in groups of random sizes and with random kills.
func deliver(t *testing.T, database stats.Database, random *rand.Rand, stream extensions.Stream, signals []extensions.Signal) {
	t.Helper()
	collector := stats.Collector{Database: dying{database, random}, Zone: shanghai}
	for {
		subscription, err := collector.Subscribe(t.Context(), stream)
		testenv.Check(t, err)
		after := subscription.Position
		if after == int64(len(signals)) {
			return
		}
		through := min(after+1+random.Int64N(8), int64(len(signals)))
		if err := collector.Receive(t.Context(), &extensions.Delivery{Stream: stream, After: after, Through: through, Signals: signals[after:through]}); err != nil {
			testenv.Equal(t, err.Error(), "killed")
		}
	}
}

func testDatabase(t *testing.T, database stats.Database) {
	defer func() { testenv.Check(t, database.Close(t.Context())) }()
	signals := midnightBatch()
	const stores = 12
	for seed := range uint64(stores) {
		stream := extensions.Stream{Store: strconv.FormatUint(seed, 10), Spider: "s"}
		// A batch that started at the same time would be the same batch, after a restore.
		signals[0].Time = opened.Add(time.Duration(seed) * time.Millisecond)
		deliver(t, database, rand.New(rand.NewPCG(seed, 1)), stream, signals)
		batch := &stats.Batch{BatchKey: stats.BatchKey{Store: stream.Store, Spider: "s", Batch: 1}}
		testenv.Check(t, database.Load(t.Context(), []*stats.Batch{batch}, nil))
		testenv.Equal(t, []any{batch.ItemsScraped, batch.Responses, batch.TasksFailed, batch.Elapsed, *batch.FinishReason, batch.StartTime, batch.Sources, batch.Drops, batch.Statuses},
			[]any{int64(5), int64(5), int64(0), 121.0, "finished", signals[0].Time, []string{"$shop", "a.example", "a.example.cn"}, []stats.Drop{{Reason: "$5.00 is too low", Count: 1}}, map[string]int64{"200": 5}})
		if seed == 0 {
			rows, err := stats.Report(t.Context(), database, stats.Filter{}, stats.ByDay)
			testenv.Check(t, err)
			testenv.Equal(t, rows, midnightRows)
		}
	}
	// Each store was made anew, so all of their batches count.
	rows, err := stats.Report(t.Context(), database, stats.Filter{From: "2027-01-31", To: "2027-02-01", Source: "a.example", Spider: "s"}, stats.ByWeek)
	testenv.Check(t, err)
	want := []stats.Row{row("2027-01-25", "a.example", 2*stores, 59*stores), row("2027-02-01", "a.example", stores, 61*stores)}
	want[0].Batches = stores
	want[1].Batches = stores
	testenv.Equal(t, rows, want)

	lost := &extensions.Delivery{Stream: extensions.Stream{Store: "emptied", Spider: "s"}, After: 5, Through: 6, Signals: signals[5:6]}
	testenv.Contains(t, (&stats.Collector{Database: database, Zone: shanghai}).Receive(t.Context(), lost), "filled again")
}

func TestCountsAreExactInAFile(t *testing.T) {
	database, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "stats.db"))
	testenv.Check(t, err)
	testDatabase(t, database)
}

func TestCountsAreExactInMongoDB(t *testing.T) {
	uri := testenv.MongoDB(t).URI
	database, err := mongo.Open(uri)
	testenv.Check(t, err)
	testDatabase(t, database)
	count, err := testenv.OpenMongo(t, uri).Collection("batch_stats").CountDocuments(t.Context(), bson.M{
		"spider": "s", "batch": 1, "sources": "$shop", "start_time": bson.M{"$gte": opened, "$lt": opened.Add(time.Second)}, "finish_time": bson.M{"$type": "date"}, "elapsed_time_seconds": 121,
		"finish_reason": "finished", "item_scraped_count": 5, "item_dropped_count": 1, "response_received_count": 5,
	})
	testenv.Check(t, err)
	testenv.Equal(t, count, 12)
}
