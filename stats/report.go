package stats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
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
		daysSinceMonday := (int(date.Weekday()) + 6) % 7
		date = date.AddDate(0, 0, -daysSinceMonday)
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
	// Latest is like Change, but counts only each spider's last batch in the report. Its
	// sum over a source's rows is the source's most recent change.
	Latest *int64 `json:"-"`
}

// Report adds up the days that match, ordered by period and then by source.
func Report(ctx context.Context, database Database, filter Filter, by Period) ([]Row, error) {
	if _, err := by.Start("2000-01-01"); err != nil {
		return nil, err
	}
	r := &report{by: by, periods: map[string]*period{}, sources: map[string]*[]sourceDay{}, batches: map[BatchKey]*batchInfo{}}
	err := visitDays(ctx, database, filter, func(day *Day) {
		in := r.periodOf(day.Day)
		r.add(day, in)
	})
	if err != nil {
		return nil, err
	}
	if err := r.readEdges(ctx, database, filter); err != nil {
		return nil, err
	}
	r.rankBatches()
	return r.rows(), nil
}

// A report collects the documents of daily_stats, and turns them into rows.
type report struct {
	by      Period
	periods map[string]*period // by each of their days
	sources map[string]*[]sourceDay
	batches map[BatchKey]*batchInfo
	// lastBatch saves a lookup, since documents of one batch tend to come together.
	lastBatch *batchInfo
}

// A period is one day, week or month of a report.
type period struct {
	start     string
	documents int
	rows      []Row
}

// lastRow returns the row that was added last. The period must have one.
func (p *period) lastRow() *Row { return &p.rows[len(p.rows)-1] }

// A sourceDay is what one source gave in one batch on one day.
type sourceDay struct {
	Counts
	batch  *batchInfo
	period *period // nil if the day is outside the report
	day    string
}

// periodOf returns the period that holds a day, and adds it if need be.
func (r *report) periodOf(day string) *period {
	if known := r.periods[day]; known != nil {
		return known
	}
	start, err := r.by.Start(day)
	if err != nil || start == day {
		r.periods[day] = &period{start: day}
	} else {
		r.periods[day] = r.periodOf(start)
	}
	return r.periods[day]
}

// batchOf returns what is known of a batch, and adds it if need be.
func (r *report) batchOf(key BatchKey) *batchInfo {
	if r.lastBatch != nil && r.lastBatch.BatchKey == key {
		return r.lastBatch
	}
	if r.batches[key] == nil {
		r.batches[key] = &batchInfo{BatchKey: key}
	}
	r.lastBatch = r.batches[key]
	return r.lastBatch
}

// add collects a document. The period is nil for one that serves only to compare batches.
func (r *report) add(day *Day, in *period) {
	days := r.sources[day.Source]
	if days == nil {
		days = new([]sourceDay)
		r.sources[day.Source] = days
	}
	batch := r.batchOf(day.BatchKey)
	*days = append(*days, sourceDay{Counts: day.Counts, batch: batch, period: in, day: day.Day})
	if in != nil {
		in.documents++
	}
}

// rows returns the report, ordered by period and then by source.
func (r *report) rows() []Row {
	periods := r.sortedPeriods()
	rows := r.allocateRows(periods)
	for _, source := range slices.Sorted(maps.Keys(r.sources)) {
		days := *r.sources[source]
		addRows(source, days)
		setChanges(days)
	}
	// The periods' rows are parts of the same array, so this only closes the gaps between them.
	for _, p := range periods {
		rows = append(rows, p.rows...)
	}
	return rows
}

func (r *report) sortedPeriods() (periods []*period) {
	for _, day := range slices.Sorted(maps.Keys(r.periods)) {
		if p := r.periods[day]; p.start == day {
			periods = append(periods, p)
		}
	}
	return periods
}

// allocateRows makes one array for all rows, and returns it as an empty slice. Each period
// gets a part of it that is large enough for the most rows that it can have.
func (r *report) allocateRows(periods []*period) []Row {
	maxRows := func(p *period) int { return min(p.documents, len(r.sources)) }
	total := 0
	for _, p := range periods {
		total += maxRows(p)
	}
	array := make([]Row, total)
	start := 0
	for _, p := range periods {
		p.rows = array[start:start]
		start += maxRows(p)
	}
	return array[:0]
}

// addRows adds up a source's days into one row at the end of each of their periods.
func addRows(source string, days []sourceDay) {
	for i := range days {
		p := days[i].period
		if p == nil {
			continue
		}
		if len(p.rows) == 0 || p.lastRow().Source != source {
			p.rows = append(p.rows, Row{Day: p.start, Source: source})
		}
		p.lastRow().Add(days[i].Counts)
	}
}
