package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/recrawl/recrawl/spider"
)

const (
	tallyPrefix = "source/"
	notePrefix  = "note/"
	// maxTallied bounds the fields and drop reasons counted for one source,
	// whose names may come from the data.
	maxTallied = 500
)

// A Tally counts one source in one batch. Checks read tallies, never items.
type Tally struct {
	Items, Tasks, Failed int64
	Pages                map[string]*Fill `cbor:",omitempty"` // by page rule
	Drops                map[string]int64 `cbor:",omitempty"` // by reason
}

// A Fill counts the items of one page rule, and those with a value for each field.
type Fill struct {
	Items  int64
	Filled map[string]int64
}

type tallies map[string]*Tally

func (ts tallies) of(source string) *Tally {
	if ts[source] == nil {
		ts[source] = &Tally{}
	}
	return ts[source]
}

func (t *Tally) page(name string) *Fill {
	if t.Pages == nil {
		t.Pages = map[string]*Fill{}
	}
	if t.Pages[name] == nil {
		t.Pages[name] = &Fill{Filled: map[string]int64{}}
	}
	return t.Pages[name]
}

func (t *Tally) countItem(page string, fields spider.Fields) {
	fill := t.page(page)
	t.Items++
	fill.Items++
	for name, value := range fields.All() {
		if spider.Blank(value) {
			bump(&fill.Filled, name, 0)
		} else {
			bump(&fill.Filled, name, 1)
		}
	}
}

func (t *Tally) countDrop(reason string) { bump(&t.Drops, reason, 1) }

func bump(counts *map[string]int64, name string, by int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	if len(*counts) < maxTallied {
		(*counts)[name] += by
	} else if _, known := (*counts)[name]; known {
		(*counts)[name] += by
	}
}

func (t *Tally) add(more *Tally) {
	t.Items, t.Tasks, t.Failed = t.Items+more.Items, t.Tasks+more.Tasks, t.Failed+more.Failed
	for name, fill := range more.Pages {
		sum := t.page(name)
		sum.Items += fill.Items
		for field, count := range fill.Filled {
			bump(&sum.Filled, field, count)
		}
	}
	for reason, count := range more.Drops {
		bump(&t.Drops, reason, count)
	}
}

// Tallies returns a batch's counts for each source, and their total.
func Tallies(ctx context.Context, store Store, batch int) (bySource map[string]*Tally, total *Tally, err error) {
	bySource, total = map[string]*Tally{}, &Tally{}
	err = eachValue(ctx, store, batch, tallyPrefix, func(source string, tally Tally) {
		bySource[source] = &tally
		total.add(&tally)
	})
	return bySource, total, err
}

// A Note counts the pages of one rule on which a field had the same problem.
type Note struct {
	Page        string
	spider.Note `cbor:"Note"`
	URL         string // one of them
	Pages       int64
}

func (n *Note) add(more *Note) {
	if pages := n.Pages + more.Pages; n.Pages == 0 {
		*n = *more
	} else {
		n.Pages = pages
	}
}

type notes map[string]*Note

func (ns notes) add(o *outcome) {
	var counted []string
	for _, note := range o.notes {
		key := o.task.Task.Page + "\x1f" + clip(note.Field, maxReason) + "\x1f" + clip(note.Problem, maxReason)
		if slices.Contains(counted, key) {
			continue
		}
		if counted = append(counted, key); ns[key] == nil {
			note.Detail = clip(note.Detail, 2*maxReason)
			ns[key] = &Note{Page: o.task.Task.Page, Note: note, URL: o.url}
		}
		ns[key].Pages++
	}
}

// Notes returns the problems that a batch's fields had, most frequent first.
func Notes(ctx context.Context, store Store, batch int) (all []Note, err error) {
	err = eachValue(ctx, store, batch, notePrefix, func(_ string, note Note) { all = append(all, note) })
	slices.SortStableFunc(all, func(a, b Note) int { return cmp.Compare(b.Pages, a.Pages) })
	return all, err
}
