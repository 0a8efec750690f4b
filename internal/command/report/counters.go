package report

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
	"github.com/recrawl/recrawl/stats"
)

// shownCounters bounds the rows of a page's table of counters.
const shownCounters = 1000

var counterColumns = []string{"day", "source", "counter", "count"}

// A Counter is one of the user's own, for one source and period.
type Counter struct {
	Day, Source, Name string
	Count             int64
}

func (r *Report) counters(rows iter.Seq2[int, stats.Row]) iter.Seq[Counter] {
	return func(yield func(Counter) bool) {
		for _, row := range rows {
			for _, name := range slices.Sorted(maps.Keys(row.Counters)) {
				if !yield(Counter{r.Covered(row.Day), row.Source, name, row.Counters[name]}) {
					return
				}
			}
		}
	}
}

// NewestCounters returns those that a page shows.
func (r *Report) NewestCounters() (newest []Counter) {
	for counter := range r.counters(slices.Backward(r.Rows)) {
		if len(newest) == shownCounters {
			break
		}
		newest = append(newest, counter)
	}
	return newest
}

// HasMoreCounters reports whether NewestCounters leaves some out.
func (r *Report) HasMoreCounters() bool {
	total := 0
	for i := range r.Rows {
		total += len(r.Rows[i].Counters)
	}
	return total > shownCounters
}

func (r *Report) counterRows() iter.Seq[spider.Fields] {
	return func(yield func(spider.Fields) bool) {
		for c := range r.counters(slices.All(r.Rows)) {
			if !yield(spider.NewFields("day", c.Day, "source", c.Source, "counter", c.Name, "count", c.Count)) {
				return
			}
		}
	}
}

func (r *Report) writeCounters(to io.Writer) error {
	if len(r.Total.Counters) == 0 {
		return nil
	}
	if _, err := fmt.Fprint(to, "\nCounters\n"); err != nil {
		return err
	}
	return writeAll(export.NewWriter(export.Table, to, counterColumns), r.counterRows())
}

// withCounters adds them to a row that is a JSON object.
func withCounters(row []byte, counters map[string]int64) []byte {
	row = append(row[:len(row)-1], `,"counters":`...)
	if len(counters) == 0 {
		return append(row, "{}}"...)
	}
	return append(spider.AppendJSON(row, counters), '}')
}
