package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// A batchInfo is what a report knows about a batch, in order to compare it with the one before.
type batchInfo struct {
	BatchKey
	running bool
	// rank is the batch's place in the order of store, spider and number.
	rank int
	// hasPrevious says that the batch before it is in the stats.
	hasPrevious bool
}

// offset returns the key of a later batch of the same spider, or of an earlier one if by is negative.
func (k BatchKey) offset(by int) BatchKey {
	k.Batch += by
	return k
}

// readEdges reads the days outside the filter that are needed to compare whole batches. A
// spider's first and last batch in the report may reach beyond it, and the first is compared
// with the batch before.
func (r *report) readEdges(ctx context.Context, database Database, filter Filter) error {
	edges := r.findEdges()
	if err := database.Load(ctx, edges, nil); err != nil {
		return err
	}
	r.noteStates(edges)
	for _, outside := range rangesOutside(filter, edges) {
		if outside.From == "" || outside.From > outside.To {
			continue
		}
		if err := visitDays(ctx, database, outside, func(day *Day) { r.add(day, nil) }); err != nil {
			return err
		}
	}
	return nil
}

// findEdges returns an empty document for the first and last of each run of consecutive
// batches, and for the batch before each run.
func (r *report) findEdges() (edges []*Batch) {
	for key := range r.batches {
		isFirst := r.batches[key.offset(-1)] == nil
		isLast := r.batches[key.offset(1)] == nil
		if isFirst {
			edges = append(edges, &Batch{BatchKey: key.offset(-1)})
		}
		if isFirst || isLast {
			edges = append(edges, &Batch{BatchKey: key})
		}
	}
	return edges
}

// noteStates sets running and hasPrevious, once the edges have been loaded.
func (r *report) noteStates(edges []*Batch) {
	for key, batch := range r.batches {
		batch.hasPrevious = r.batches[key.offset(-1)] != nil
	}
	for _, edge := range edges {
		if batch := r.batches[edge.BatchKey]; batch != nil {
			batch.running = edge.State == string(extensions.Running)
		}
		exists := edge.State != ""
		if next := r.batches[edge.offset(1)]; next != nil && exists {
			next.hasPrevious = true
		}
	}
}

// rangesOutside returns the days before and after a filter on which the batches ran.
// Either range may be empty.
func rangesOutside(filter Filter, batches []*Batch) []Filter {
	earlier := filter
	earlier.To = shiftDay(filter.From, -1)
	later := filter
	later.From = shiftDay(filter.To, 1)
	for _, batch := range batches {
		for day := range batch.DayStarts {
			earlier.From = min(earlier.From, day)
			later.To = max(later.To, day)
		}
	}
	return []Filter{earlier, later}
}

// rankBatches sets each batch's rank, which is quicker to sort by than its key.
func (r *report) rankBatches() {
	sorted := slices.SortedFunc(maps.Values(r.batches), func(a, b *batchInfo) int {
		return cmp.Or(cmp.Compare(a.Store, b.Store), cmp.Compare(a.Spider, b.Spider), a.Batch-b.Batch)
	})
	for rank, batch := range sorted {
		batch.rank = rank
	}
}

// setChanges sets Change and Latest in one source's rows, summed over the spiders that feed
// it. It must be called right after addRows, while those rows are the last of their periods.
// It overwrites days.
func setChanges(days []sourceDay) {
	type change struct {
		day   string
		row   *Row
		items int64
	}
	latest := map[string]change{} // by spider
	totals := batchTotals(days)
	for i, total := range totals {
		if total.period == nil || !total.batch.hasPrevious {
			continue
		}
		nextPeriod := periodOfNextBatch(totals, i)
		if nextPeriod == total.period {
			continue // only a spider's last batch in a period counts
		}
		c := change{day: total.day, row: total.period.lastRow(), items: total.Items - itemsOfPreviousBatch(totals, i)}
		AddChange(&c.row.Change, &c.items)
		// A spider whose store was made anew has a last batch in each store.
		if nextPeriod == nil && c.day >= latest[total.batch.Spider].day {
			latest[total.batch.Spider] = c
		}
	}
	for _, c := range latest {
		AddChange(&c.row.Latest, &c.items)
	}
}

// batchTotals returns the last day of each batch that has ended, with the items of the
// whole batch, ordered by rank. It overwrites days.
func batchTotals(days []sourceDay) []sourceDay {
	slices.SortFunc(days, func(a, b sourceDay) int {
		if a.batch == b.batch {
			return cmp.Compare(a.day, b.day)
		}
		return a.batch.rank - b.batch.rank
	})
	totals := days[:0]
	for _, day := range days {
		last := len(totals) - 1
		switch {
		case day.batch.running:
		case last >= 0 && totals[last].batch == day.batch:
			day.Items += totals[last].Items
			totals[last] = day
		default:
			totals = append(totals, day)
		}
	}
	return totals
}

// periodOfNextBatch returns the period in which the same spider's next batch after
// totals[i] ended. It returns nil if the report has no such batch.
func periodOfNextBatch(totals []sourceDay, i int) *period {
	if i+1 == len(totals) {
		return nil
	}
	batch := totals[i].batch
	next := &totals[i+1]
	if next.batch.Store != batch.Store || next.batch.Spider != batch.Spider {
		return nil
	}
	return next.period
}

// itemsOfPreviousBatch returns the source's items in the batch just before totals[i]. A batch
// that is not among the totals got nothing from the source.
func itemsOfPreviousBatch(totals []sourceDay, i int) int64 {
	if i > 0 && totals[i-1].batch.BatchKey == totals[i].batch.offset(-1) {
		return totals[i-1].Items
	}
	return 0
}

// AddChange adds more to *sum. A nil stands for a change that is not known: the sum stays
// nil until a known one is added.
func AddChange(sum **int64, more *int64) {
	if more == nil {
		return
	}
	if *sum == nil {
		*sum = new(int64)
	}
	**sum += *more
}
