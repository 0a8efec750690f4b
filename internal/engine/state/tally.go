package state

import (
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
}

// A Fill counts the items of one page rule, and those with a value for each field.
type Fill struct {
	Items  int64            `cbor:"1,keyasint,omitempty"`
	Filled map[string]int64 `cbor:"2,keyasint,omitempty"`
}

// tallies are keyed by source.
type tallies map[string]*Tally

func (ts tallies) of(source string) *Tally {
	if ts[source] == nil {
		ts[source] = &Tally{}
	}
	return ts[source]
}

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

func (t *Tally) fill(page string) *Fill {
	if t.Pages == nil {
		t.Pages = map[string]*Fill{}
	}
	if t.Pages[page] == nil {
		t.Pages[page] = &Fill{}
	}
	return t.Pages[page]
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
	for page, fill := range more.Pages {
		sum := t.fill(page)
		sum.Items += fill.Items
		for field, count := range fill.Filled {
			sum.Filled = addCount(sum.Filled, field, count)
		}
	}
	for reason, count := range more.Drops {
		t.Drops = addCount(t.Drops, reason, count)
	}
}

func readTallies(ctx context.Context, s store.Store, batch int) (tallies, error) {
	bySource := tallies{}
	err := eachValue(ctx, s, batch, tallyPrefix, func(source string, tally Tally) { bySource[source] = &tally })
	return bySource, err
}

// Tallies returns a batch's counts for each source, and their total.
func Tallies(ctx context.Context, s store.Store, batch int) (bySource map[string]*Tally, total *Tally, err error) {
	all, err := readTallies(ctx, s, batch)
	return all, all.total(), err
}
