package state

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A Difference is one item that is not the same in two batches. Before is empty
// for an added item, and After for a removed or unknown one.
type Difference struct {
	ID                store.ItemID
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
		before := cmp.Or(d.Before.Get(name).Raw, "null")
		after := cmp.Or(d.After.Get(name).Raw, "null")
		if before != after {
			changes = append(changes, FieldChange{name, before, after})
		}
	}
	return changes
}

// A rowChange is a Difference whose fields have not been loaded.
type rowChange struct {
	row           *store.ItemRow
	change        extensions.Change
	before, after uint64 // versions, or 0
}

// Diff yields how the batch `to` differs from the batch numbered from, which is
// 0 for none, in the order of the items' IDs and from just above after. An
// incremental batch differs from all that came before it.
func Diff(ctx context.Context, s store.Store, from int, to Record, after store.ItemID) iter.Seq2[Difference, error] {
	changes := func(yield func(rowChange, error) bool) {
		for pair, err := range joinBatches(ctx, s, from, &to, after) {
			if err != nil {
				yield(rowChange{}, err)
				return
			}
			if c := changeOf(pair, to.Incremental); c.change != extensions.Unchanged && !yield(c, nil) {
				return
			}
		}
	}
	bothVersions := func(c *rowChange) int { return 2 * c.row.Size }
	load := func(changes []rowChange) ([]Difference, error) { return loadDifferences(ctx, s, &to, changes) }
	return flatten(readAhead(convertChunks(regroup(changes, bothVersions), load)))
}

// A DiffQuery asks for one page of a diff.
type DiffQuery struct {
	After   store.ItemID
	Limit   int
	Timeout time.Duration
	// Change, if set, is the one kind that is wanted, and Field a field that must have changed.
	Change extensions.Change
	Field  string
}

func (q *DiffQuery) mayWant(change extensions.Change) bool {
	// In a batch that has not finished, a removal may turn out to be unknown.
	isDoubtful := q.Change == extensions.Unknown && change == extensions.Removed
	return change != extensions.Unchanged && (q.Change == "" || change == q.Change || isDoubtful) &&
		(q.Field == "" || change == extensions.Changed)
}

func (q *DiffQuery) rejects(d Difference) bool {
	lacksField := q.Field != "" && !slices.ContainsFunc(d.Changes(), func(c FieldChange) bool { return c.Name == q.Field })
	return lacksField || (q.Change != "" && d.Change != q.Change)
}

// DiffPage is Diff for a reader who must not wait. It returns up to Limit
// differences, or those that it has found when Timeout has passed. Next is where to
// go on, or empty at the end.
func DiffPage(ctx context.Context, s store.Store, from int, to Record, q DiffQuery) (page []Difference, next store.ItemID, err error) {
	var changes []rowChange
	after := q.After
	deadline := time.Now().Add(q.Timeout)
	pairs := 0
	for pair, err := range joinBatches(ctx, s, from, &to, after) {
		if err != nil {
			return nil, "", err
		}
		pairs++
		c := changeOf(pair, to.Incremental)
		differs := q.mayWant(c.change)
		timedOut := pairs%chunkRows == 0 && time.Now().After(deadline)
		if timedOut || differs && len(changes) == q.Limit {
			next = after
			break
		}
		after = pair.newest().ID
		if differs {
			changes = append(changes, c)
		}
	}
	page, err = loadDifferences(ctx, s, &to, changes)
	return slices.DeleteFunc(page, q.rejects), next, err
}

// joinBatches pairs a batch's rows with those of an earlier one. An incremental batch
// stands alone, since its rows say how they changed.
func joinBatches(ctx context.Context, s store.Store, from int, to *Record, after store.ItemID) iter.Seq2[itemPair, error] {
	earlier := noItems
	if from != 0 && !to.Incremental {
		earlier = itemChunks(ctx, s, from, after)
	}
	return joinItems(earlier, itemChunks(ctx, s, to.Number, after))
}

func changeOf(pair itemPair, incremental bool) rowChange {
	before, after := pair.before, pair.after
	switch {
	case incremental && isRemoved(*after):
		return rowChange{row: after, change: extensions.Removed, before: after.Version}
	case incremental:
		return rowChange{row: after, change: after.Change, before: after.Previous, after: after.Version}
	case after == nil:
		return rowChange{row: before, change: extensions.Removed, before: before.Version}
	case after.Change == extensions.Unknown && before == nil:
		return rowChange{change: extensions.Unchanged}
	case after.Change == extensions.Unknown:
		return rowChange{row: before, change: extensions.Unknown, before: before.Version}
	case before == nil:
		return rowChange{row: after, change: extensions.Added, after: after.Version}
	default:
		return rowChange{row: after, change: changeBetween(before, after), before: before.Version, after: after.Version}
	}
}

func loadDifferences(ctx context.Context, s store.Store, to *Record, changes []rowChange) ([]Difference, error) {
	if err := doubtUnreadRemovals(ctx, s, to, changes); err != nil {
		return nil, err
	}
	var refs []store.VersionRef
	for _, c := range changes {
		for _, version := range [...]uint64{c.before, c.after} {
			if version != 0 {
				refs = append(refs, store.VersionRef{ID: c.row.ID, Version: version})
			}
		}
	}
	fields, err := loadVersions(ctx, s, refs)
	if err != nil {
		return nil, err
	}

	differences := make([]Difference, len(changes))
	for i, c := range changes {
		source, kind, key := c.row.ID.Parts()
		differences[i] = Difference{ID: c.row.ID, Change: c.change, Source: source, Kind: kind, Key: key, URL: c.row.URL}
		if c.before != 0 {
			differences[i].Before = fields[0]
			fields = fields[1:]
		}
		if c.after != 0 {
			differences[i].After = fields[0]
			fields = fields[1:]
		}
	}
	return differences, nil
}

// doubtUnreadRemovals is for a batch that has not finished. An item that it lacks is
// unknown, unless the batch has read that item's page.
func doubtUnreadRemovals(ctx context.Context, s store.Store, to *Record, changes []rowChange) error {
	if to.State != extensions.Running && to.State != extensions.Stopped {
		return nil
	}
	requests := column(changes, func(c rowChange) store.RequestID { return c.row.Request })
	outcomes, err := readOutcomes(ctx, s, to.Number, requests)
	for i := range outcomes {
		if changes[i].change == extensions.Removed && !wasRead(outcomes[i]) {
			changes[i].change = extensions.Unknown
		}
	}
	return err
}

func readOutcomes(ctx context.Context, s store.Store, batch int, requests []store.RequestID) ([][]extensions.Outcome, error) {
	return store.Read(ctx, s, func(r store.Reader) ([][]extensions.Outcome, error) { return r.Outcomes(batch, requests) })
}

// wasRead reports whether every task that made a request got its answer.
func wasRead(outcomes []extensions.Outcome) bool {
	unanswered := func(o extensions.Outcome) bool { return o != extensions.OutcomeDone && o != extensions.OutcomeGone }
	return len(outcomes) > 0 && !slices.ContainsFunc(outcomes, unanswered)
}
