package stats

import (
	"cmp"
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
	// Batches is how many batches, in any state, the row has counts of.
	Batches int64 `json:"batches"`
	// Change is how many more items the source has in the last done batch that ended in
	// the period than in the done batch before that. It is nil without two such batches.
	Change *int64 `json:"change"`
	// Latest is like Change, but counts only each spider's last batch in the report. Its
	// sum over a source's rows is the source's most recent change.
	Latest *int64 `json:"-"`
}

// A Summary is the rows of a report, and the totals that cannot be added up from them
// because one batch may be in several rows.
type Summary struct {
	Rows          []Row
	Batches       int64
	SourceBatches map[string]int64

	batches []*batchInfo
}

// FirstBatches returns, for each spider of the report that ran on or after a day, the number of its first batch to do so.
func (s *Summary) FirstBatches(day string) map[string]int {
	first := map[string]int{}
	for _, batch := range s.batches {
		isEarlier := first[batch.Spider] == 0 || batch.Batch < first[batch.Spider]
		if isEarlier && slices.ContainsFunc(batch.days, func(own string) bool { return own >= day }) {
			first[batch.Spider] = batch.Batch
		}
	}
	return first
}

// Report adds up the days that match, ordered by period and then by source.
func Report(ctx context.Context, database Database, filter Filter, by Period) ([]Row, error) {
	summary, err := Summarize(ctx, database, filter, by)
	if err != nil {
		return nil, err
	}
	return summary.Rows, nil
}

// Summarize is like Report, and also counts the batches of each source and of all.
func Summarize(ctx context.Context, database Database, filter Filter, by Period) (*Summary, error) {
	if _, err := by.Start("2000-01-01"); err != nil {
		return nil, err
	}
	r := &report{by: by, periods: map[string]*period{}, sources: map[string]*[]sourceDay{}, history: newHistory()}
	err := visitDays(ctx, database, filter, func(day *Day) {
		in := r.periodOf(day.Day)
		r.add(day, in)
	})
	if err != nil {
		return nil, err
	}
	reported := slices.Collect(maps.Values(r.history.batches))
	if err := r.history.read(ctx, database, reported); err != nil {
		return nil, err
	}
	if err := r.readDaysOutside(ctx, database, filter, reported); err != nil {
		return nil, err
	}
	r.history.rank()
	rows, sourceBatches := r.rows()
	return &Summary{Rows: rows, Batches: int64(len(reported)), SourceBatches: sourceBatches, batches: reported}, nil
}

// A report collects the documents of daily_stats, and turns them into rows.
type report struct {
	by      Period
	periods map[string]*period // by each of their days
	sources map[string]*[]sourceDay
	history *history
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
	r.lastBatch = r.history.batch(key)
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

// rows returns the report, ordered by period and then by source, and how many batches each source has in it.
func (r *report) rows() ([]Row, map[string]int64) {
	sourceBatches := map[string]int64{}
	periods := r.sortedPeriods()
	rows := r.allocateRows(periods)
	for _, source := range slices.Sorted(maps.Keys(r.sources)) {
		days := *r.sources[source]
		slices.SortFunc(days, byBatchAndDay)
		sourceBatches[source] = addRows(source, days)
		setChanges(days)
	}
	// The periods' rows are parts of the same array, so this only closes the gaps between them.
	for _, p := range periods {
		rows = append(rows, p.rows...)
	}
	return rows, sourceBatches
}

func byBatchAndDay(a, b sourceDay) int {
	if a.batch == b.batch {
		return cmp.Compare(a.day, b.day)
	}
	return a.batch.rank - b.batch.rank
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

// addRows adds up a source's days into one row at the end of each of their periods, and
// returns how many batches those rows cover. The days must be ordered by batch and day.
func addRows(source string, days []sourceDay) (batches int64) {
	before := &sourceDay{}
	for i := range days {
		day := &days[i]
		p := day.period
		if p == nil {
			continue
		}
		if len(p.rows) == 0 || p.lastRow().Source != source {
			p.rows = append(p.rows, Row{Day: p.start, Source: source})
		}
		// The documents of a stream that has not been migrated still count such items as published.
		if day.batch.held {
			day.hold()
		}
		row := p.lastRow()
		row.Add(day.Counts)
		isNewBatch := day.batch != before.batch
		batches += oneIf(isNewBatch)
		row.Batches += oneIf(isNewBatch || p != before.period)
		before = day
	}
	return batches
}
