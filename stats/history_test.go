package stats_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
	"github.com/recrawl/recrawl/stats/mongo"
	"github.com/recrawl/recrawl/stats/sqlite"
)

// A journal makes signals of the source "a", one second apart.
type journal struct {
	signals []extensions.Signal
	number  int
	now     time.Time
}

func (j *journal) add(s extensions.Signal) {
	j.now = j.now.Add(time.Second)
	s.Spider = "s"
	s.Batch = j.number
	s.Number = int64(len(j.signals) + 1)
	s.Time = j.now
	// Clipping lets a copy of the journal serve as a backup.
	j.signals = append(slices.Clip(j.signals), s)
}

// goTo moves the clock on to a day, unless it is there already.
func (j *journal) goTo(day string) {
	date, _ := time.ParseInLocation(stats.DayLayout, day, shanghai)
	if date.After(j.now) {
		j.now = date
	}
}

func (j *journal) status(kind extensions.Kind, state extensions.State) {
	j.add(extensions.Signal{Kind: kind, Status: &extensions.Status{State: state}})
}

func (j *journal) open(number int, day string) {
	j.number = number
	j.goTo(day)
	j.status(extensions.SpiderOpened, extensions.Running)
}

func (j *journal) scrape(items int) {
	for range items {
		j.add(extensions.Signal{Kind: extensions.ItemScraped, Item: &extensions.Item{Source: "a", Change: extensions.Added}})
	}
}

func (j *journal) batch(number int, day string, items int, state extensions.State) {
	j.open(number, day)
	j.scrape(items)
	j.status(extensions.SpiderClosed, state)
}

// A scene is an empty database whose writes are cut off at random.
type scene struct {
	*testing.T
	database stats.Database
	random   *rand.Rand
}

func onEachDatabase(t *testing.T, play func(scene)) {
	playOn := func(t *testing.T, database stats.Database, seed uint64) {
		defer func() { testenv.Check(t, database.Close(context.Background())) }()
		play(scene{t, database, rand.New(rand.NewPCG(seed, 2))})
	}
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		for seed := range uint64(20) {
			database, err := sqlite.Open(t.Context(), sqlitefile.InMemory)
			testenv.Check(t, err)
			playOn(t, database, seed)
		}
	})
	t.Run("MongoDB", func(t *testing.T) {
		database, err := mongo.Open(testenv.MongoDB(t).URI)
		testenv.Check(t, err)
		playOn(t, database, 0)
	})
}

func (s scene) deliver(store string, j journal) {
	s.Helper()
	deliver(s.T, s.database, s.random, extensions.Stream{Store: store, Spider: "s"}, j.signals)
}

// check compares January's rows from a day on, each as its day, items, held items, batches and change.
func (s scene) check(from string, by stats.Period, want ...string) {
	s.Helper()
	rows, err := stats.Report(s.Context(), s.database, stats.Filter{From: "2027-01-" + from, To: "2027-01-31"}, by)
	testenv.Check(s, err)
	var got []string
	for _, row := range rows {
		testenv.Equal(s, row.Added, row.Items)
		line := fmt.Sprint(row.Day[8:], " ", row.Items, row.HeldItems, row.Batches)
		if row.Change != nil {
			line += fmt.Sprintf(" %+d", *row.Change)
		}
		got = append(got, line)
	}
	testenv.Equal(s, got, want)
}

func TestItemsAreHeldUntilTheirBatchIsDoneOrPassesThemOn(t *testing.T) {
	onEachDatabase(t, func(s scene) {
		var j journal
		j.batch(1, "2027-01-04", 10, extensions.Done)
		j.open(2, "2027-01-05")
		j.scrape(2)
		j.goTo("2027-01-06")
		j.scrape(1)
		j.status(extensions.SpiderClosed, extensions.Stopped)
		s.deliver("x", j)
		s.check("01", stats.ByDay, "04 10 0 1", "05 0 2 1", "06 0 1 1")
		s.check("01", stats.ByWeek, "04 10 3 2")

		j.goTo("2027-01-07")
		j.status(extensions.SpiderResumed, extensions.Running)
		j.scrape(1)
		s.deliver("x", j)
		s.check("01", stats.ByWeek, "04 14 0 2")

		j.status(extensions.SpiderClosed, extensions.Held)
		j.status(extensions.BatchAccepted, extensions.Done)
		j.batch(3, "2027-01-11", 2, extensions.Held)
		j.batch(4, "2027-01-12", 3, extensions.Stopped)
		s.deliver("x", j)
		s.check("01", stats.ByWeek, "04 14 0 2 -6", "11 0 5 2")

		j.batch(5, "2027-01-18", 6, extensions.Done)
		j.signals[len(j.signals)-1].Status.PassedOnFrom = 3
		s.deliver("x", j)
		s.check("11", stats.ByDay, "11 0 0 1", "12 0 0 1", "18 6 0 1 +2")

		summary, err := stats.Summarize(s.Context(), s.database, stats.Filter{From: "2027-01-06", To: "2027-01-11"}, stats.ByDay)
		testenv.Check(s, err)
		testenv.Equal(s, []int64{int64(len(summary.Rows)), summary.Batches, summary.SourceBatches["a"]}, []int64{3, 2, 2})
	})
}

func TestAChangePassesOverManyHeldBatches(t *testing.T) {
	onEachDatabase(t, func(s scene) {
		var j journal
		j.batch(1, "2027-01-04", 5, extensions.Done)
		for number := 2; number < 40; number++ {
			j.batch(number, "2027-01-05", 0, extensions.Held)
		}
		j.batch(40, "2027-01-06", 3, extensions.Done)
		s.deliver("x", j)
		s.check("06", stats.ByDay, "06 3 0 1 -2")
	})
}

func TestARestoredJournalReplacesItsOwnBatchesAndNoOthers(t *testing.T) {
	onEachDatabase(t, func(s scene) {
		var j journal
		j.batch(1, "2027-01-01", 1, extensions.Done)
		deletedByKeep := len(j.signals)
		j.batch(2, "2027-01-02", 2, extensions.Done)
		j.open(3, "2027-01-03")
		j.scrape(1)
		backup := j
		j.goTo("2027-01-04")
		j.scrape(2)
		j.status(extensions.SpiderClosed, extensions.Done)
		j.batch(4, "2027-01-05", 7, extensions.Done)
		s.deliver("x", j)

		j = backup
		j.goTo("2027-01-06")
		j.status(extensions.SpiderResumed, extensions.Running)
		j.scrape(3)
		j.status(extensions.SpiderClosed, extensions.Done)
		j.batch(4, "2027-01-07", 9, extensions.Done)
		j.signals = slices.Clone(j.signals)
		for i := range deletedByKeep {
			j.signals[i].Batch = 0
		}
		s.deliver("restored", j)
		s.check("01", stats.ByDay, "01 1 0 1", "02 2 0 1 +1", "03 1 0 1", "05 7 0 1 +3", "06 3 0 1 +2", "07 9 0 1 +5")
		s.check("01", stats.ByMonth, "01 23 0 5 +5")

		var anew journal
		anew.batch(1, "2027-01-08", 4, extensions.Done)
		s.deliver("new", anew)
		s.check("01", stats.ByMonth, "01 27 0 6")
	})
}

// migrated stands for a stream just after its migration from format 1: its batches are
// marked, and it is read from the beginning.
type migrated struct {
	stats.Database
	position int64
}

func (m *migrated) Position(context.Context, extensions.Stream) (int64, error) {
	return m.position, nil
}

func (m *migrated) Save(ctx context.Context, batches []*stats.Batch, days []*stats.Day, stream extensions.Stream, position int64) error {
	if stream.Store == "x" {
		m.position = position
	}
	return m.Database.Save(ctx, batches, days, stream, position)
}

func TestBatchesThatFormat1MixedUpAreCountedAgain(t *testing.T) {
	onEachDatabase(t, func(s scene) {
		var j journal
		j.batch(1, "2027-01-01", 1, extensions.Done)
		backup := j
		j.batch(2, "2027-01-04", 2, extensions.Done)
		j.batch(3, "2027-01-07", 3, extensions.Done)
		s.deliver("x", j)
		// Under the same id, the second batch is skipped and the end of the third is added to the lost third.
		j = backup
		j.batch(2, "2027-01-10", 4, extensions.Done)
		j.batch(3, "2027-01-13", 8, extensions.Done)
		s.deliver("x", j)
		s.check("01", stats.ByMonth, "01 12 0 3 +7")

		batches := make([]*stats.Batch, 3)
		for i := range batches {
			batches[i] = &stats.Batch{BatchKey: stats.BatchKey{Store: "x", Spider: "s", Batch: i + 1}}
		}
		testenv.Check(s, s.database.Load(s.Context(), batches, nil))
		for _, batch := range batches {
			batch.Recount = true
		}
		testenv.Check(s, s.database.Save(s.Context(), batches, nil, extensions.Stream{}, 0))
		s.database = &migrated{Database: s.database}
		s.deliver("x", j)
		s.check("01", stats.ByDay, "01 1 0 1", "04 2 0 1 +1", "07 3 0 1", "10 4 0 1 +3", "13 8 0 1 +4")
	})
}
