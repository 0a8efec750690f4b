package state

import (
	"cmp"
	"context"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

const notePrefix = "note/"

// A Note counts the pages of one rule on which a field had the same problem.
type Note struct {
	Page        string `cbor:"1,keyasint,omitempty"`
	spider.Note `cbor:"2,keyasint"`
	URL         string `cbor:"3,keyasint,omitempty"` // one of the pages
	Pages       int64  `cbor:"4,keyasint,omitempty"`
}

// add keeps the example that came first.
func (n *Note) add(more *Note) {
	if n.Pages == 0 {
		*n = *more
		return
	}
	n.Pages += more.Pages
}

// notes are keyed by page rule, field and problem.
type notes map[string]*Note

// add counts the outcome's page once for each kind of note that it has.
func (ns notes) add(o *Outcome) {
	var counted []string
	for _, note := range o.Notes {
		key := o.Task.Page + "\x1f" + Clip(note.Field, MaxReason) + "\x1f" + Clip(note.Problem, MaxReason)
		if slices.Contains(counted, key) {
			continue
		}
		counted = append(counted, key)
		if ns[key] == nil {
			note.Detail = Clip(note.Detail, 2*MaxReason)
			ns[key] = &Note{Page: o.Task.Page, Note: note, URL: o.URL}
		}
		ns[key].Pages++
	}
}

// Notes returns the problems that a batch's fields had, most frequent first.
func Notes(ctx context.Context, s store.Store, batch int) ([]Note, error) {
	var all []Note
	err := eachValue(ctx, s, batch, notePrefix, func(_ string, note Note) { all = append(all, note) })
	slices.SortStableFunc(all, func(a, b Note) int { return cmp.Compare(b.Pages, a.Pages) })
	return all, err
}
