package stats

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A batchSpan is a batch that a report has met.
type batchSpan struct {
	BatchKey
	running bool
}

// A yield is one source's items in one batch on one day. Its period is nil if the
// day is outside the report.
type yield struct {
	batch  *batchSpan
	day    string
	items  int64
	period *period
}

func (r *report) addYield(day *Day) *source {
	s, batch := r.sources[day.Source], r.batches[day.BatchKey]
	if s == nil {
		s = &source{}
		r.sources[day.Source] = s
	}
	if batch == nil {
		batch = &batchSpan{BatchKey: day.BatchKey}
		r.batches[day.BatchKey] = batch
	}
	s.yields = append(s.yields, yield{batch: batch, day: day.Day, items: day.Items})
	return s
}

// compareBatches sets each row's Change. It reads the days outside the filter
// that belong to the batches at its edges, or to the ones before those.
func (r *report) compareBatches(ctx context.Context, database Database, filter Filter) error {
	var edges []*Batch
	for key := range r.batches {
		before := key.offset(-1)
		if r.batches[before] == nil {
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
		for day := range edge.DayStarts {
			earlier.From, later.To = min(earlier.From, day), max(later.To, day)
		}
	}
	for _, outside := range []Filter{earlier, later} {
		if outside.From != "" && outside.From <= outside.To {
			if err := visitDays(ctx, database, outside, func(day *Day) { r.addYield(day) }); err != nil {
				return err
			}
		}
	}
	for _, s := range r.sources {
		s.setChanges()
	}
	return nil
}

func (k BatchKey) offset(by int) BatchKey {
	k.Batch += by
	return k
}

// shiftDay returns "" for an open end.
func shiftDay(day string, by int) string {
	date, err := time.Parse(DayLayout, day)
	if err != nil {
		return ""
	}
	return date.AddDate(0, 0, by).Format(DayLayout)
}

// setChanges adds up the changes of the spiders that feed the source.
func (s *source) setChanges() {
	slices.SortFunc(s.yields, func(a, b yield) int {
		if a.batch == b.batch {
			return cmp.Compare(a.day, b.day)
		}
		return cmp.Or(cmp.Compare(a.batch.Store, b.batch.Store), cmp.Compare(a.batch.Spider, b.batch.Spider), a.batch.Batch-b.batch.Batch)
	})
	// Each batch becomes one yield, on its last day.
	whole := s.yields[:0]
	for _, y := range s.yields {
		if last := len(whole) - 1; last >= 0 && whole[last].batch == y.batch {
			y.items, whole = y.items+whole[last].items, whole[:last]
		}
		whole = append(whole, y)
	}
	whole = slices.DeleteFunc(whole, func(y yield) bool { return y.batch.running })
	follows := func(i int) bool {
		return i > 0 && i < len(whole) && whole[i].batch.BatchKey == whole[i-1].batch.offset(1)
	}
	for i, y := range whole {
		if y.period == nil || !follows(i) || follows(i+1) && whole[i+1].period == y.period {
			continue
		}
		row := &y.period.rows[y.period.index[s]]
		if row.Change == nil {
			row.Change = new(int64)
		}
		*row.Change += y.items - whole[i-1].items
	}
}
