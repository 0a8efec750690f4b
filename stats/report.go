package stats

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Period is what one row of a report covers.
type Period string

// The periods. A week starts on Monday.
const (
	ByDay   Period = "day"
	ByWeek  Period = "week"
	ByMonth Period = "month"
)

// Start returns the first day of the period that holds day.
func (p Period) Start(day string) (string, error) {
	date, err := time.Parse(DayLayout, day)
	switch p {
	case ByDay:
	case ByWeek:
		date = date.AddDate(0, 0, -(int(date.Weekday())+6)%7)
	case ByMonth:
		date = date.AddDate(0, 0, 1-date.Day())
	default:
		return "", fmt.Errorf("%q is not day, week or month", p)
	}
	return date.Format(DayLayout), err
}

// A Row is what one source gave in the period that starts on Day.
type Row struct {
	Day    string `json:"day"`
	Source string `json:"source"`
	Counts
	// Change is how many more items the source has in the last batch that ended in
	// the period than in the batch before that. It is nil without two such batches.
	Change *int64 `json:"change"`
}

// Report adds up the days that match, ordered by period and then by source.
func Report(ctx context.Context, database Database, filter Filter, by Period) ([]Row, error) {
	if _, err := by.Start("2000-01-01"); err != nil {
		return nil, err
	}
	r := &report{by: by, periods: map[string]*period{}, sources: map[string]*source{}, batches: map[BatchKey]*batchSpan{}}
	if err := visitDays(ctx, database, filter, r.add); err != nil {
		return nil, err
	}
	if err := r.compareBatches(ctx, database, filter); err != nil {
		return nil, err
	}
	for rank, name := range slices.Sorted(maps.Keys(r.sources)) {
		r.sources[name].rank = rank
	}
	var parts [][]Row
	for _, day := range slices.Sorted(maps.Keys(r.periods)) {
		if p := r.periods[day]; p.start == day {
			parts = append(parts, p.sorted())
		}
	}
	return slices.Concat(parts...), nil
}

type report struct {
	by      Period
	periods map[string]*period // by each of their days
	sources map[string]*source
	batches map[BatchKey]*batchSpan
}

type period struct {
	start string
	rows  []Row
	index map[*source]int
}

type source struct {
	rank   int
	yields []yield
}

func (r *report) periodOf(day string) *period {
	if r.periods[day] == nil {
		if start, err := r.by.Start(day); start == day || err != nil {
			r.periods[day] = &period{start: day, index: map[*source]int{}}
		} else {
			r.periods[day] = r.periodOf(start)
		}
	}
	return r.periods[day]
}

func (r *report) add(day *Day) {
	s, p := r.addYield(day), r.periodOf(day.Day)
	at, seen := p.index[s]
	if !seen {
		at, p.index[s], p.rows = len(p.rows), len(p.rows), append(p.rows, Row{Day: p.start, Source: day.Source})
	}
	p.rows[at].Add(day.Counts)
	s.yields[len(s.yields)-1].period = p
}

func (p *period) sorted() []Row {
	order := make([][2]int, 0, len(p.rows))
	for s, at := range p.index {
		order = append(order, [2]int{s.rank, at})
	}
	slices.SortFunc(order, func(a, b [2]int) int { return a[0] - b[0] })
	rows := make([]Row, len(order))
	for i, place := range order {
		rows[i] = p.rows[place[1]]
	}
	return rows
}

// visitDays reads a long range in parts, side by side, and visits one at a time.
func visitDays(ctx context.Context, database Database, filter Filter, visit func(*Day)) error {
	first, fromErr := time.Parse(DayLayout, filter.From)
	last, toErr := time.Parse(DayLayout, filter.To)
	if fromErr != nil || toErr != nil {
		return database.Days(ctx, filter, visit)
	}
	var mu sync.Mutex
	parts, ctx := errgroup.WithContext(ctx)
	days := max(7, int(last.Sub(first).Hours())/24/runtime.GOMAXPROCS(0)+1)
	for ; !first.After(last); first = first.AddDate(0, 0, days) {
		part := filter
		if part.From = first.Format(DayLayout); first.AddDate(0, 0, days).Before(last.AddDate(0, 0, 1)) {
			part.To = first.AddDate(0, 0, days-1).Format(DayLayout)
		}
		parts.Go(func() error {
			return database.Days(ctx, part, func(day *Day) {
				mu.Lock()
				defer mu.Unlock()
				visit(day)
			})
		})
	}
	return parts.Wait()
}
