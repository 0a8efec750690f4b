package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

const (
	tallyPrefix = "source/"
	// maxTallied bounds the fields and drop reasons counted for one source,
	// whose names may come from the data.
	maxTallied = 500
)

// A Tally counts one source in one batch. Checks read tallies, never items.
type Tally struct {
	Items  int64            `cbor:"1,keyasint,omitempty"`
	Tasks  int64            `cbor:"2,keyasint,omitempty"`
	Failed int64            `cbor:"3,keyasint,omitempty"`
	Pages  map[string]*Fill `cbor:"4,keyasint,omitempty"` // by page rule
	Drops  map[string]int64 `cbor:"5,keyasint,omitempty"` // by reason
	// Yields counts, by page rule, the pages of an incremental batch and those that gave items or links.
	Yields map[string]*Fill `cbor:"6,keyasint,omitempty"`
	// FailedAgain counts those of the failed tasks that an earlier batch passed on as failed.
	FailedAgain int64 `cbor:"7,keyasint,omitempty"`
}

// A Fill counts the items of one page rule, and those with a value for each field.
type Fill struct {
	Items  int64            `cbor:"1,keyasint,omitempty"`
	Filled map[string]int64 `cbor:"2,keyasint,omitempty"`
	// Misses counts, in a history, the latest items in a row that lacked a usual value.
	Misses map[string]int64 `cbor:"3,keyasint,omitempty"`
	// IsList says, in Yields, that the pages are read in every batch.
	IsList bool `cbor:"4,keyasint,omitempty"`
	// StillEmpty counts, in Yields, the further pages that an unpublished batch found empty too.
	StillEmpty int64 `cbor:"5,keyasint,omitempty"`
}

func (f *Fill) add(more *Fill) {
	f.Items += more.Items
	f.StillEmpty += more.StillEmpty
	f.IsList = f.IsList || more.IsList
	for name, count := range more.Filled {
		f.Filled = addCount(f.Filled, name, count)
	}
	for name, count := range more.Misses {
		f.Misses = addCount(f.Misses, name, count)
	}
}

// tallies are keyed by source.
type tallies map[string]*Tally

func (ts tallies) of(source string) *Tally {
	if ts[source] == nil {
		ts[source] = &Tally{}
	}
	return ts[source]
}

// get is of for reading: it adds no source.
func (ts tallies) get(source string) *Tally { return cmp.Or(ts[source], &Tally{}) }

// save adds the tallies to those that the batch has.
func (ts tallies) save(tx *transaction) error {
	return addValues(tx, tx.record.Number, tallyPrefix, ts, (*Tally).add)
}

func (ts tallies) total() *Tally {
	total := &Tally{}
	for _, source := range slices.Sorted(maps.Keys(ts)) {
		total.add(ts[source])
	}
	return total
}

func (t *Tally) fill(page string) *Fill { return fillOf(&t.Pages, page) }

func (t *Tally) yield(page string) *Fill { return fillOf(&t.Yields, page) }

// fillOf makes the map and its entry as needed.
func fillOf(byPage *map[string]*Fill, page string) *Fill {
	if *byPage == nil {
		*byPage = map[string]*Fill{}
	}
	if (*byPage)[page] == nil {
		(*byPage)[page] = &Fill{}
	}
	return (*byPage)[page]
}

func (t *Tally) countItem(page string, fields spider.Fields) {
	t.Items++
	fill := t.fill(page)
	fill.Items++
	for name, value := range fields.All() {
		// A field without a value is listed too, with a count of 0.
		var filled int64
		if !spider.Blank(value) {
			filled = 1
		}
		fill.Filled = addCount(fill.Filled, name, filled)
	}
}

func (t *Tally) countDrop(reason string) { t.Drops = addCount(t.Drops, reason, 1) }

// addCount takes no new name once there are maxTallied.
func addCount(counts map[string]int64, name string, more int64) map[string]int64 {
	if counts == nil {
		counts = map[string]int64{}
	}
	if len(counts) >= maxTallied {
		if _, known := counts[name]; !known {
			return counts
		}
	}
	counts[name] += more
	return counts
}

func (t *Tally) add(more *Tally) {
	t.Items += more.Items
	t.Tasks += more.Tasks
	t.Failed += more.Failed
	t.FailedAgain += more.FailedAgain
	for page, fill := range more.Pages {
		t.fill(page).add(fill)
	}
	for page, yield := range more.Yields {
		t.yield(page).add(yield)
	}
	for reason, count := range more.Drops {
		t.Drops = addCount(t.Drops, reason, count)
	}
}

func readTallies(ctx context.Context, s store.Store, batch int, prefix string) (tallies, error) {
	bySource := tallies{}
	err := eachValue(ctx, s, batch, prefix, func(source string, tally Tally) { bySource[source] = &tally })
	return bySource, err
}

// Tallies returns a batch's counts for each source, and their total.
func Tallies(ctx context.Context, s store.Store, batch int) (bySource map[string]*Tally, total *Tally, err error) {
	all, err := readTallies(ctx, s, batch, tallyPrefix)
	return all, all.total(), err
}
