package stats_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
	"github.com/recrawl/recrawl/stats/mongo"
	"github.com/recrawl/recrawl/stats/sqlite"
)

// saveWeeks saves four weekly batches. The second and third run over midnight, and the
// last is still running.
func saveWeeks(t *testing.T, database stats.Database) {
	for i, items := range []map[string]int64{
		{"2027-01-04": 100}, {"2027-01-11": 70, "2027-01-12": 40}, {"2027-01-18": 50, "2027-01-19": 45}, {"2027-01-25": 10},
	} {
		batch := &stats.Batch{BatchKey: stats.BatchKey{Store: "x", Spider: "s", Batch: i + 1}, State: "done", DayStarts: map[string]float64{}}
		if i == 3 {
			batch.State = "running"
		}
		var days []*stats.Day
		for day, count := range items {
			batch.DayStarts[day] = 0
			for source, times := range map[string]int64{"京东": 1, "twice": 2} {
				days = append(days, &stats.Day{DayKey: stats.DayKey{Day: day, Source: source, BatchKey: batch.BatchKey}, Counts: stats.Counts{Items: times * count, Pages: count}})
			}
		}
		testenv.Check(t, database.Save(t.Context(), []*stats.Batch{batch}, days, extensions.Stream{}, 0))
	}
}

func TestAChangeComparesWholeBatchesWhereverTheRangeCutsThem(t *testing.T) {
	database, err := sqlite.Open(t.Context(), sqlitefile.InMemory)
	testenv.Check(t, err)
	defer func() { testenv.Check(t, database.Close(t.Context())) }()
	saveWeeks(t, database)
	for _, c := range []struct {
		from, to string
		by       stats.Period
		want     []string
	}{
		{"01", "31", stats.ByDay, []string{"04 100", "11 70", "12 40 +10", "18 50", "19 45 -15", "25 10"}},
		{"12", "18", stats.ByDay, []string{"12 40 +10", "18 50"}},
		{"19", "19", stats.ByDay, []string{"19 45 -15"}},
		{"01", "31", stats.ByWeek, []string{"04 100", "11 110 +10", "18 95 -15", "25 10"}},
		{"01", "31", stats.ByMonth, []string{"01 315 -15"}},
	} {
		rows, err := stats.Report(t.Context(), database, stats.Filter{From: "2027-01-" + c.from, To: "2027-01-" + c.to, Source: "京东"}, c.by)
		testenv.Check(t, err)
		var got []string
		for _, row := range rows {
			line := fmt.Sprint(row.Day[8:], " ", row.Items)
			if row.Change != nil {
				line += fmt.Sprintf(" %+d", *row.Change)
			}
			got = append(got, line)
		}
		testenv.Equal(t, got, c.want)
	}
}

func TestASourcesChangeCoversQuietBatchesAndEverySpider(t *testing.T) {
	database, err := sqlite.Open(t.Context(), sqlitefile.InMemory)
	testenv.Check(t, err)
	defer func() { testenv.Check(t, database.Close(t.Context())) }()
	// Each spider has a batch a day. One with -1 has no row of the source.
	for spider, counts := range map[string][]int64{"feed": {5, 0, -1, 3}, "shop": {100, 10}} {
		for i, items := range counts {
			key, day := stats.BatchKey{Store: spider, Spider: spider, Batch: i + 1}, fmt.Sprint("2027-02-0", i+1)
			days := []*stats.Day{{DayKey: stats.DayKey{Day: day, Source: "a", BatchKey: key}, Counts: stats.Counts{Items: items}}}
			batch := &stats.Batch{BatchKey: key, State: "done", DayStarts: map[string]float64{day: 0}}
			testenv.Check(t, database.Save(t.Context(), []*stats.Batch{batch}, days[:min(1, items+1)], extensions.Stream{}, 0))
		}
	}
	for _, by := range []stats.Period{stats.ByDay, stats.ByMonth} {
		rows, err := stats.Report(t.Context(), database, stats.Filter{From: "2027-02-01", To: "9999-12-31"}, by)
		testenv.Check(t, err)
		var latest *int64
		for _, row := range rows {
			stats.AddChange(&latest, row.Latest)
		}
		testenv.Equal(t, latest, new(int64(3-90)))
	}
}

func TestTheQueryInTheDocsGivesTheReport(t *testing.T) {
	uri := testenv.MongoDB(t).URI
	database, err := mongo.Open(uri)
	testenv.Check(t, err)
	defer func() { testenv.Check(t, database.Close(t.Context())) }()
	saveWeeks(t, database)
	var j journal
	j.batch(1, "2027-01-04", 30, extensions.Held)
	j.batch(2, "2027-01-04", 5, extensions.Done)
	deliver(t, database, rand.New(rand.NewPCG(1, 1)), extensions.Stream{Store: "y", Spider: "s"}, j.signals)
	want, err := stats.Report(t.Context(), database, stats.Filter{From: "2027-01-01", To: "2027-01-31"}, stats.ByDay)
	testenv.Check(t, err)

	page, err := os.ReadFile("../docs/stats.md")
	testenv.Check(t, err)
	query := regexp.MustCompile(`(?s)db\.daily_stats\.aggregate\((\[.*?\n\])\)`).FindSubmatch(page)[1]
	var pipeline bson.A
	testenv.Check(t, bson.UnmarshalExtJSON(regexp.MustCompile(`([$\w]+):`).ReplaceAll(query, []byte(`"$1":`)), false, &pipeline))
	cursor, err := testenv.OpenMongo(t, uri).Collection("daily_stats").Aggregate(t.Context(), pipeline)
	testenv.Check(t, err)
	var got []struct {
		ID           struct{ Day, Source string } `bson:"_id"`
		stats.Counts `bson:",inline"`
		Batches      int64
	}
	testenv.Check(t, cursor.All(t.Context(), &got))
	testenv.Equal(t, []int{len(got), len(want)}, []int{13, 13})
	for i, row := range got {
		testenv.Equal(t, stats.Row{Day: row.ID.Day, Source: row.ID.Source, Counts: row.Counts, Batches: row.Batches, Change: want[i].Change, Latest: want[i].Latest}, want[i])
	}
}
