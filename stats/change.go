package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A batchSpan is a batch that a report has met.
type batchSpan struct {
	BatchKey
	running bool
	rank    int
	// follows says that the batch before it is in the stats.
	follows bool
}

// readEdges adds the days outside the filter that belong to the batches at its
// edges, or to the ones before those.
func (r *report) readEdges(ctx context.Context, database Database, filter Filter) error {
	var edges []*Batch
	for key := range r.batches {
		before := key.offset(-1)
		if r.batches[key].follows = r.batches[before] != nil; r.batches[before] == nil {
			edges = append(edges, &Batch{BatchKey: before})
		}
		if r.batches[before] == nil || r.batches[key.offset(1)] == nil {
			edges = append(edges, &Batch{BatchKey: key})
		}
	}
	if err := database.Load(ctx, edges, nil); err != nil {
		return err
	}
	earlier, later := filter, filter
	earlier.To, later.From = shiftDay(filter.From, -1), shiftDay(filter.To, 1)
	for _, edge := range edges {
		if met := r.batches[edge.BatchKey]; met != nil {
			met.running = edge.State == string(extensions.Running)
		}
		if next := r.batches[edge.offset(1)]; next != nil && edge.State != "" {
			next.follows = true
		}
		for day := range edge.DayStarts {
			earlier.From, later.To = min(earlier.From, day), max(later.To, day)
		}
	}
	for _, outside := range []Filter{earlier, later} {
		if outside.From != "" && outside.From <= outside.To {
			if err := visitDays(ctx, database, outside, func(day *Day) { r.add(day, nil) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// rankBatches numbers the batches in the order of their store, spider and number.
func (r *report) rankBatches() {
	for rank, batch := range slices.SortedFunc(maps.Values(r.batches), func(a, b *batchSpan) int {
		return cmp.Or(cmp.Compare(a.Store, b.Store), cmp.Compare(a.Spider, b.Spider), a.Batch-b.Batch)
	}) {
		batch.rank = rank
	}
}

func (k BatchKey) offset(by int) BatchKey {
	k.Batch += by
	return k
}

// shiftDay returns "" for an open end.
func shiftDay(day string, by int) string {
	date, err := time.Parse(DayLayout, day)
	if date = date.AddDate(0, 0, by); err != nil || date.Year() > 9999 {
		return ""
	}
	return date.Format(DayLayout)
}

// setChanges follows addRows. It adds up the changes of the spiders that feed the source.
func setChanges(yields []yield) {
	slices.SortFunc(yields, func(a, b yield) int {
		if a.batch == b.batch {
			return cmp.Compare(a.day, b.day)
		}
		return a.batch.rank - b.batch.rank
	})
	// Each batch becomes one yield, on its last day.
	whole := yields[:0]
	for _, y := range yields {
		if last := len(whole) - 1; last >= 0 && whole[last].batch == y.batch {
			y.Items, whole = y.Items+whole[last].Items, whole[:last]
		}
		whole = append(whole, y)
	}
	whole = slices.DeleteFunc(whole, func(y yield) bool { return y.batch.running })

	type change struct {
		day   string
		row   *Row
		items int64
	}
	latest := map[string]change{} // by spider
	for i, y := range whole {
		hasNext := i+1 < len(whole) && whole[i+1].batch.Store == y.batch.Store && whole[i+1].batch.Spider == y.batch.Spider && whole[i+1].period != nil
		if y.period == nil || !y.batch.follows || hasNext && whole[i+1].period == y.period {
			continue
		}
		// A batch that has no row of the source got nothing from it.
		c := change{y.day, &y.period.rows[len(y.period.rows)-1], y.Items}
		if i > 0 && whole[i-1].batch.BatchKey == y.batch.offset(-1) {
			c.items -= whole[i-1].Items
		}
		if AddChange(&c.row.Change, &c.items); !hasNext && c.day >= latest[y.batch.Spider].day {
			latest[y.batch.Spider] = c
		}
	}
	for _, c := range latest {
		AddChange(&c.row.Latest, &c.items)
	}
}

// AddChange adds a change that may be missing to a sum that may be.
func AddChange(sum **int64, more *int64) {
	if more != nil && *sum == nil {
		*sum = new(*more)
	} else if more != nil {
		**sum += *more
	}
}
