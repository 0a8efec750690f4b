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
	// Latest is the part of Change that is each spider's last in the report. Over a
	// source's rows it adds up to how the source stands now.
	Latest *int64 `json:"-"`
}

// Report adds up the days that match, ordered by period and then by source.
func Report(ctx context.Context, database Database, filter Filter, by Period) ([]Row, error) {
	if _, err := by.Start("2000-01-01"); err != nil {
		return nil, err
	}
	r := &report{by: by, periods: map[string]*period{}, sources: map[string]*[]yield{}, batches: map[BatchKey]*batchSpan{}}
	if err := visitDays(ctx, database, filter, func(day *Day) { r.add(day, r.periodOf(day.Day)) }); err != nil {
		return nil, err
	}
	if err := r.readEdges(ctx, database, filter); err != nil {
		return nil, err
	}
	r.rankBatches()
	return r.rows(), nil
}

// rows gives each period a part of one array, and then closes the gaps.
func (r *report) rows() []Row {
	var periods []*period
	size := 0
	for _, day := range slices.Sorted(maps.Keys(r.periods)) {
		if p := r.periods[day]; p.start == day {
			p.yields = min(p.yields, len(r.sources))
			periods, size = append(periods, p), size+p.yields
		}
	}
	rows := make([]Row, 0, size)
	free := rows
	for _, p := range periods {
		p.rows, free = free, free[p.yields:p.yields]
	}
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		addRows(name, *r.sources[name])
		setChanges(*r.sources[name])
	}
	for _, p := range periods {
		rows = append(rows, p.rows...)
	}
	return rows
}

type report struct {
	by      Period
	periods map[string]*period // by each of their days
	sources map[string]*[]yield
	batches map[BatchKey]*batchSpan
	last    *batchSpan // of the last day that was added
}

type period struct {
	start  string
	yields int
	rows   []Row
}

// A yield is what one source gave in one batch on one day. Its period is nil if the
// day is outside the report.
type yield struct {
	Counts
	batch  *batchSpan
	period *period
	day    string
}

func (r *report) periodOf(day string) *period {
	if r.periods[day] == nil {
		if start, err := r.by.Start(day); start == day || err != nil {
			r.periods[day] = &period{start: day}
		} else {
			r.periods[day] = r.periodOf(start)
		}
	}
	return r.periods[day]
}

func (r *report) add(day *Day, in *period) {
	yields := r.sources[day.Source]
	if yields == nil {
		yields = new([]yield)
		r.sources[day.Source] = yields
	}
	if r.last == nil || r.last.BatchKey != day.BatchKey {
		if r.last = r.batches[day.BatchKey]; r.last == nil {
			r.last = &batchSpan{BatchKey: day.BatchKey}
			r.batches[day.BatchKey] = r.last
		}
	}
	if *yields = append(*yields, yield{day.Counts, r.last, in, day.Day}); in != nil {
		in.yields++
	}
}

// addRows leaves the source's row last in each period that it has one in.
func addRows(source string, yields []yield) {
	for i := range yields {
		if p := yields[i].period; p != nil {
			if len(p.rows) == 0 || p.rows[len(p.rows)-1].Source != source {
				p.rows = append(p.rows, Row{Day: p.start, Source: source})
			}
			p.rows[len(p.rows)-1].Add(yields[i].Counts)
		}
	}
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
			some := make([]Day, 0, 256)
			flush := func() {
				mu.Lock()
				defer mu.Unlock()
				for i := range some {
					visit(&some[i])
				}
				some = some[:0]
			}
			defer flush()
			return database.Days(ctx, part, func(day *Day) {
				if some = append(some, *day); len(some) == cap(some) {
					flush()
				}
			})
		})
	}
	return parts.Wait()
}
