package state

import (
	"cmp"
	"iter"

	"github.com/recrawl/recrawl/batch/store"
)

// An itemPair is the rows of one item in two batches. Either may be nil.
type itemPair struct{ before, after *store.ItemRow }

// newest returns the later row, if there is one.
func (p itemPair) newest() *store.ItemRow { return cmp.Or(p.after, p.before) }

// noItems is the side of a join that has no batch.
func noItems(func([]store.ItemRow, error) bool) {}

// joinItems walks two runs of rows side by side, in the order of their IDs.
func joinItems(before, after iter.Seq2[[]store.ItemRow, error]) iter.Seq2[itemPair, error] {
	return func(yield func(itemPair, error) bool) {
		left, stopLeft := newItemCursor(before)
		defer stopLeft()
		right, stopRight := newItemCursor(after)
		defer stopRight()
		for {
			pair, err := nextPair(left, right)
			if err != nil {
				yield(itemPair{}, err)
				return
			}
			if pair.newest() == nil || !yield(pair, nil) {
				return
			}
		}
	}
}

// nextPair takes the lowest ID from the sides that have it.
func nextPair(left, right *itemCursor) (pair itemPair, err error) {
	if pair.before, err = left.peek(); err != nil {
		return pair, err
	}
	if pair.after, err = right.peek(); err != nil {
		return pair, err
	}
	if pair.before != nil && pair.after != nil {
		switch order := cmp.Compare(pair.before.ID, pair.after.ID); {
		case order < 0:
			pair.after = nil
		case order > 0:
			pair.before = nil
		}
	}
	if pair.before != nil {
		left.rows = left.rows[1:]
	}
	if pair.after != nil {
		right.rows = right.rows[1:]
	}
	return pair, nil
}

// An itemCursor is one side of a join.
type itemCursor struct {
	rows  []store.ItemRow
	next  func() ([]store.ItemRow, error, bool)
	ended bool
}

func newItemCursor(chunks iter.Seq2[[]store.ItemRow, error]) (cursor *itemCursor, stop func()) {
	next, stop := iter.Pull2(readAhead(chunks))
	return &itemCursor{next: next}, stop
}

// peek returns nil at the end.
func (c *itemCursor) peek() (*store.ItemRow, error) {
	for len(c.rows) == 0 {
		if c.ended {
			return nil, nil
		}
		rows, err, more := c.next()
		if err != nil {
			return nil, err
		}
		c.rows = rows
		c.ended = !more
	}
	return &c.rows[0], nil
}
