package stats

import (
	"context"
	"sort"
)

// readDaysOutside reads the days outside the filter that are needed to compare whole batches.
// A reported batch may reach beyond the filter, and so may the one that it is compared with.
func (r *report) readDaysOutside(ctx context.Context, database Database, filter Filter, reported []*batchInfo) error {
	var compared []*batchInfo
	for _, batch := range reported {
		if batch.done {
			compared = append(compared, batch)
		}
		if batch.previous != nil {
			compared = append(compared, batch.previous)
		}
	}
	for _, outside := range rangesOutside(filter, compared) {
		if outside.From == "" || outside.From > outside.To {
			continue
		}
		if err := visitDays(ctx, database, outside, func(day *Day) { r.add(day, nil) }); err != nil {
			return err
		}
	}
	return nil
}

// rangesOutside returns the days before and after a filter on which the batches ran.
// Either range may be empty.
func rangesOutside(filter Filter, batches []*batchInfo) []Filter {
	earlier := filter
	earlier.To = shiftDay(filter.From, -1)
	later := filter
	later.From = shiftDay(filter.To, 1)
	for _, batch := range batches {
		for _, day := range batch.days {
			earlier.From = min(earlier.From, day)
			later.To = max(later.To, day)
		}
	}
	return []Filter{earlier, later}
}

// setChanges sets Change and Latest in one source's rows, summed over the spiders that feed
// it. It must be called right after addRows, while those rows are the last of their periods.
// It overwrites days.
func setChanges(days []sourceDay) {
	totals := batchTotals(days)
	// Only a spider's last batch in a period counts, so this goes back from the newest.
	var later *sourceDay
	for i := len(totals) - 1; i >= 0; i-- {
		total := &totals[i]
		if total.period == nil {
			continue
		}
		isLastInReport := later == nil || later.batch.Spider != total.batch.Spider
		isLastInPeriod := isLastInReport || later.period != total.period
		later = total
		if !isLastInPeriod || total.batch.previous == nil {
			continue
		}
		change := total.Items - itemsOf(totals, total.batch.previous)
		row := total.period.lastRow()
		AddChange(&row.Change, &change)
		if isLastInReport {
			AddChange(&row.Latest, &change)
		}
	}
}

// batchTotals returns the last day of each done batch, with the items of the whole batch.
// The days must be ordered by batch and day. It overwrites them.
func batchTotals(days []sourceDay) []sourceDay {
	totals := days[:0]
	for _, day := range days {
		last := len(totals) - 1
		switch {
		case !day.batch.done:
		case last >= 0 && totals[last].batch == day.batch:
			day.Items += totals[last].Items
			totals[last] = day
		default:
			totals = append(totals, day)
		}
	}
	return totals
}

// itemsOf returns the source's items in a batch. A batch that is not among the totals got
// nothing from the source.
func itemsOf(totals []sourceDay, batch *batchInfo) int64 {
	at := sort.Search(len(totals), func(i int) bool { return totals[i].batch.rank >= batch.rank })
	if at == len(totals) || totals[at].batch != batch {
		return 0
	}
	return totals[at].Items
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
