package batch

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A Difference is one item that is not the same in two batches. Before is empty
// for an added item, and After for a removed or unknown one.
type Difference struct {
	ID                ItemID
	Change            extensions.Change
	Source, Kind, Key string
	URL               string
	Before, After     spider.Fields
}

// A FieldChange holds the JSON of one field in two batches.
type FieldChange struct{ Name, Before, After string }

// Changes lists the fields that differ.
func (d *Difference) Changes() (changes []FieldChange) {
	for name := range d.After.Merge(d.Before).All() {
		if before, after := cmp.Or(d.Before.Get(name).Raw, "null"), cmp.Or(d.After.Get(name).Raw, "null"); before != after {
			changes = append(changes, FieldChange{name, before, after})
		}
	}
	return changes
}

// A differing row is the newer one of a pair, or the older if there is no newer.
type differing struct {
	row           ItemRow
	change        extensions.Change
	before, after uint64 // versions
}

// Diff yields how the batch `to` differs from the batch numbered from, which is
// 0 for none, in the order of the items' IDs and from just above after. An
// incremental batch differs from all that came before it.
func Diff(ctx context.Context, store Store, from int, to Record, after ItemID) iter.Seq2[Difference, error] {
	return flatten(ahead(func(yield func([]Difference, error) bool) {
		var group []differing
		size := 0
		flush := func() bool {
			differences, err := describe(ctx, store, &to, group)
			group, size = nil, 0
			return yield(differences, err) && err == nil
		}
		for pair, err := range joinItems(ctx, store, from, to.Number, after, from != 0 && !to.Incremental) {
			if err != nil {
				yield(nil, err)
				return
			}
			if d := differ(pair, to.Incremental); d.change != extensions.Unchanged {
				group, size = append(group, d), size+2*d.row.Size
			}
			if (len(group) == chunkRows || size >= ScanBytes) && !flush() {
				return
			}
		}
		flush()
	}))
}

// DiffPage is Diff for a reader who must not wait: it returns up to limit
// differences, and fewer once patience has run out. Next is where to go on, or
// empty at the end.
func DiffPage(ctx context.Context, store Store, from int, to Record, after ItemID, limit int, patience time.Duration) (page []Difference, next ItemID, err error) {
	var group []differing
	started, pairs := time.Now(), 0
	for pair, err := range joinItems(ctx, store, from, to.Number, after, from != 0 && !to.Incremental) {
		if err != nil {
			return nil, "", err
		}
		d := differ(pair, to.Incremental)
		if pairs++; d.change != extensions.Unchanged && len(group) == limit || pairs%chunkRows == 0 && time.Since(started) > patience {
			next = after
			break
		}
		if after = cmp.Or(pair.after, pair.before).ID; d.change != extensions.Unchanged {
			group = append(group, d)
		}
	}
	page, err = describe(ctx, store, &to, group)
	return page, next, err
}

func differ(pair itemPair, incremental bool) differing {
	switch before, after := pair.before, pair.after; {
	case incremental:
		return differing{row: *after, change: after.Change, before: after.Previous, after: after.Version}
	case after == nil:
		return differing{row: *before, change: extensions.Removed, before: before.Version}
	case after.Change == extensions.Unknown && before == nil:
		return differing{change: extensions.Unchanged}
	case after.Change == extensions.Unknown:
		return differing{row: *before, change: extensions.Unknown, before: before.Version}
	case before == nil:
		return differing{row: *after, change: extensions.Added, after: after.Version}
	default:
		return differing{row: *after, change: changeFrom(before, after), before: before.Version, after: after.Version}
	}
}

func describe(ctx context.Context, store Store, to *Record, group []differing) ([]Difference, error) {
	var refs []VersionRef
	for _, d := range group {
		for _, version := range [...]uint64{d.before, d.after} {
			if version != 0 {
				refs = append(refs, VersionRef{ID: d.row.ID, Version: version})
			}
		}
	}
	fields, err := loadVersions(ctx, store, refs)
	if err != nil {
		return nil, err
	}
	// A batch that has not finished knows only of the pages that it has read.
	var outcomes [][]extensions.Outcome
	if to.State == Running || to.State == Stopped {
		requests := column(group, func(d differing) RequestID { return d.row.Request })
		outcomes, err = read(ctx, store, func(r Reader) ([][]extensions.Outcome, error) { return r.Outcomes(to.Number, requests) })
		if err != nil {
			return nil, err
		}
	}

	differences := make([]Difference, len(group))
	for i, d := range group {
		out := &differences[i]
		out.ID, out.Change, out.URL = d.row.ID, d.change, d.row.URL
		out.Source, out.Kind, out.Key = d.row.ID.Parts()
		if d.before != 0 {
			out.Before, fields = fields[0], fields[1:]
		}
		if d.after != 0 {
			out.After, fields = fields[0], fields[1:]
		}
		if outcomes != nil && d.change == extensions.Removed && !wasRead(outcomes[i]) {
			out.Change = extensions.Unknown
		}
	}
	return differences, nil
}
