package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/stats"
	statsmongo "github.com/recrawl/recrawl/stats/mongo"
	"github.com/recrawl/recrawl/stats/sqlite"
)

const reportDays, reportSources = 365, 1000

// reportJob reads a year in which every source was crawled every day.
func reportJob() {
	p := newProject(spiderOver("http://127.0.0.1", 1, jsonRules))
	defer p.remove()
	fillStats(must(sqlite.Open(context.Background(), filepath.Join(p.dir, "data", "stats.db"))))
	p.timeReports("file", "")
	if *mongo != "" {
		uri := newDatabase()
		fillStats(must(statsmongo.Open(uri)))
		p.timeReports("MongoDB", " --mongo "+uri)
	}
}

// fillStats saves one batch for each day of the year, and closes the database.
func fillStats(database stats.Database) {
	ctx := context.Background()
	stream := extensions.Stream{Store: "0123456789abcdef0123456789abcdef", Spider: "s"}
	must(database.Position(ctx, stream))
	for number := 1; number <= reportDays; number++ {
		day := time.Date(2026, time.January, number, 0, 0, 0, 0, time.UTC).Format(stats.DayLayout)
		key := stats.BatchKey{Store: stream.Store, Spider: "s", Batch: number}
		days := make([]*stats.Day, reportSources)
		for i := range days {
			items := int64(1000 + i + number)
			counts := stats.Counts{Items: items, Added: 10, Changed: items / 10, Pages: items, Bytes: items * 9000, Elapsed: 61.5}
			days[i] = &stats.Day{DayKey: stats.DayKey{Day: day, Source: fmt.Sprintf("供应商 %d", i), BatchKey: key}, Counts: counts}
		}
		batch := &stats.Batch{BatchKey: key, State: "done", DayStarts: map[string]float64{day: 0}}
		for _, document := range days {
			batch.Sources = append(batch.Sources, document.Source)
		}
		check(database.Save(ctx, []*stats.Batch{batch}, days, stream, int64(number)))
	}
	check(database.Close(ctx))
}

// timeReports checks the year's report, and then times it in each form.
func (p *project) timeReports(name, flag string) {
	year := "report --from 2026-01-01 --to 2026-12-31" + flag
	var rows []struct{ Added int }
	report := must(p.command(strings.Fields(year + " --format json")...).Output())
	check(json.Unmarshal(report, &rows))
	if len(rows) != reportDays*reportSources {
		log.Panicf("the report has %d rows", len(rows))
	}
	for _, args := range []string{
		"--by month", "--by week", "--by day", "--format json", "--format csv", "--format html", "--by month --format xlsx", "--format xlsx",
	} {
		p.time(name+": "+args, year+" "+args, 1)
	}
}
