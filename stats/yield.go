package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// LookBack is how many batches before one are needed to judge it.
const LookBack = 24

// A Yield is what one done batch gave.
type Yield struct {
	Batch int
	Start time.Time
	// Day is the one on which it ended.
	Day   string
	Items map[string]int64 // by source
	// HasUnchanged says that it gave items as they were before, which an incremental spider never does.
	HasUnchanged bool
}

// A Run is a stretch of one spider's batches.
type Run struct {
	// Yields are those of its done batches, oldest first.
	Yields []*Yield
	// Days has each day on which any of its batches ran.
	Days map[string]bool
}

// ReadRuns reads ranges of batches, by spider. Of the done ones it keeps those that ended from
// one day to another, or else the last before those days, and the LookBack before them.
func ReadRuns(ctx context.Context, database Database, ranges []BatchRange, from, to string) (map[string]*Run, error) {
	runs := map[string]*Run{}
	if len(ranges) == 0 {
		return runs, nil
	}
	batches, err := database.Batches(ctx, ranges)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(batches, func(a, b *Batch) int { return cmp.Or(a.StartTime.Compare(b.StartTime), a.Batch-b.Batch) })
	keys := map[*Yield]BatchKey{}
	for _, batch := range slices.CompactFunc(batches, func(a, b *Batch) bool { return a.BatchKey == b.BatchKey }) {
		if runs[batch.Spider] == nil {
			runs[batch.Spider] = &Run{Days: map[string]bool{}}
		}
		run := runs[batch.Spider]
		yield := &Yield{Batch: batch.Batch, Start: batch.StartTime}
		for day := range batch.DayStarts {
			run.Days[day] = true
			yield.Day = max(yield.Day, day)
		}
		if extensions.State(batch.State) == extensions.Done && yield.Day <= to && !strings.HasSuffix(batch.Store, "-lost") {
			run.Yields = append(run.Yields, yield)
			keys[yield] = batch.BatchKey
		}
	}
	wanted := map[BatchKey]*Yield{}
	for _, run := range runs {
		first := slices.IndexFunc(run.Yields, func(y *Yield) bool { return y.Day >= from })
		if first < 0 {
			first = len(run.Yields) - 1
		}
		run.Yields = run.Yields[max(0, first-LookBack):]
		for _, yield := range run.Yields {
			yield.Items = map[string]int64{}
			wanted[keys[yield]] = yield
		}
	}
	days, err := database.DaysOf(ctx, slices.Collect(maps.Keys(wanted)))
	for _, day := range days {
		if yield := wanted[day.BatchKey]; yield != nil && day.Items != 0 {
			yield.Items[day.Source] += day.Items
			yield.HasUnchanged = yield.HasUnchanged || day.Items > day.Added+day.Changed
		}
	}
	return runs, err
}
