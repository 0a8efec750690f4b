package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// A Sample counts outcomes in memory, as a batch would count them in its store.
type Sample struct {
	Record Record
	Total  Tally

	notes notes
	seen  map[store.ItemID]bool
}

// NewSample returns an empty sample of a spider.
func NewSample(spider string) *Sample {
	return &Sample{Record: Record{Spider: spider}, notes: notes{}, seen: map[store.ItemID]bool{}}
}

// Add counts an outcome, and returns those of its items that a batch would store.
func (s *Sample) Add(o *Outcome) (kept []ScrapedItem) {
	s.countTask(o)
	s.notes.add(o)
	for _, item := range o.Items {
		if item.Drop == "" && s.seen[item.Row.ID] {
			item.Drop = DropDuplicate
		}
		if item.Drop != "" {
			s.Record.Counts.Dropped++
			s.Total.Drops = addCount(s.Total.Drops, item.Drop, 1)
			continue
		}
		s.seen[item.Row.ID] = true
		s.Record.Counts.Items++
		s.Total.countItem(item.Row.Page, item.Fields)
		kept = append(kept, item)
	}
	return kept
}

func (s *Sample) countTask(o *Outcome) {
	counts := &s.Record.Counts
	counts.Tasks++
	switch o.End {
	case extensions.OutcomeDone:
		counts.Done++
	case extensions.OutcomeGone:
		counts.Gone++
	case extensions.OutcomeSkipped:
		counts.Skipped++
	default:
		counts.Failed++
	}
	if o.Task.Empty {
		s.Record.EmptyPages++
	}
}

// Notes returns the problems that the sample's fields had, most frequent first.
func (s *Sample) Notes() (all []Note) {
	for _, key := range slices.Sorted(maps.Keys(s.notes)) {
		all = append(all, *s.notes[key])
	}
	slices.SortStableFunc(all, func(a, b Note) int { return cmp.Compare(b.Pages, a.Pages) })
	return all
}
