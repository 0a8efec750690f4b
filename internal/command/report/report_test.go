package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
)

func TestMissedAndLowDaysAreMarkedAndABatchAcrossMidnightCountsWhole(t *testing.T) {
	folder := t.TempDir()
	c, err := config.Parse(filepath.Join(folder, "config.toml"),
		[]byte("timezone = 'UTC'\n[spiders.s]\nschedule = '50 23 * * *'\ntasks.urls = 'http://a.example'\npages.p.fields.t = 'h1'"))
	testenv.Check(t, err)
	testenv.Check(t, os.MkdirAll(c.Store, 0o700))
	a := app.New(c, zerolog.Nop())
	defer func() { testenv.Check(t, a.Close(t.Context())) }()
	store, err := a.Store(t.Context(), "s")
	testenv.Check(t, err)
	start := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	_, _, err = engine.NewKeeper(store, c.Spiders[0].Job, start).Tick(t.Context(), start)
	testenv.Check(t, err)

	database, err := c.Stats.Open(t.Context())
	testenv.Check(t, err)
	for i, items := range []map[string]int64{{"02": 30}, {"03": 10, "04": 20}, {"05": 16}} {
		batch := &stats.Batch{BatchKey: stats.BatchKey{Store: "x", Spider: "s", Batch: i + 1}, State: "done", StartTime: start.AddDate(0, 0, i)}
		batch.DayStarts = map[string]float64{}
		var days []*stats.Day
		for day, count := range items {
			batch.DayStarts["2026-03-"+day] = 0
			days = append(days, &stats.Day{DayKey: stats.DayKey{BatchKey: batch.BatchKey, Day: "2026-03-" + day, Source: "shop"}, Counts: stats.Counts{Items: count}})
		}
		testenv.Check(t, database.Save(t.Context(), []*stats.Batch{batch}, days, extensions.Stream{}, 0))
	}
	testenv.Check(t, database.Close(t.Context()))

	r, err := Read(t.Context(), problem.NewFinder(func() *app.App { return a }), Query{Filter: stats.Filter{From: "2026-03-01", To: "2026-03-06"}})
	testenv.Check(t, err)
	testenv.Check(t, r.Judge(t.Context()))
	var cells []string
	for _, cell := range r.Grid().Rows[0].Cells {
		cells = append(cells, cell.Text())
		if cell.Mark != nil {
			cells = append(cells, "("+cell.Class()+")")
		}
	}
	testenv.Equal(t, strings.Join(cells, " "), "30 10 20 16 (low) × (missed)")
	r.By = stats.ByWeek
	testenv.Equal(t, r.Covered("2026-03-02"), "2026-03-02 to 2026-03-06")
}
