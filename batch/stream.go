package batch

import (
	"context"
	"iter"
)

// chunkRows is how many rows one short transaction of a long job takes.
const chunkRows = 2000

// chunks runs a scan to its end, one short read at a time.
func chunks[K, R any](ctx context.Context, store Store, from K, scan func(Reader, K) ([]R, error), key func(R) K) iter.Seq2[[]R, error] {
	return func(yield func([]R, error) bool) {
		for after := from; ; {
			rows, err := read(ctx, store, func(r Reader) ([]R, error) { return scan(r, after) })
			if err != nil {
				yield(nil, err)
				return
			}
			if len(rows) == 0 {
				return
			}
			after = key(rows[len(rows)-1])
			if !yield(rows, nil) {
				return
			}
		}
	}
}

func itemChunks(ctx context.Context, store Store, batch int, after ItemID) iter.Seq2[[]ItemRow, error] {
	scan := func(r Reader, after ItemID) ([]ItemRow, error) { return r.ScanItems(batch, after, chunkRows) }
	return chunks(ctx, store, after, scan, func(row ItemRow) ItemID { return row.ID })
}

func unreadChunks(ctx context.Context, store Store, batch int) iter.Seq2[[]TaskRow, error] {
	scan := func(r Reader, after TaskID) ([]TaskRow, error) { return r.ScanUnfetched(batch, after, chunkRows) }
	return chunks(ctx, store, TaskID{}, scan, func(row TaskRow) TaskID { return row.ID })
}

func column[R, C any](rows []R, get func(R) C) []C {
	values := make([]C, len(rows))
	for i, row := range rows {
		values[i] = get(row)
	}
	return values
}

func itemIDs(rows []ItemRow) []ItemID {
	return column(rows, func(row ItemRow) ItemID { return row.ID })
}

// flatten yields each row of each chunk, and ends after an error.
func flatten[T any](chunks iter.Seq2[[]T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for rows, err := range chunks {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// ahead reads the next chunk on another goroutine while this one is used.
func ahead[T any](chunks iter.Seq2[[]T, error]) iter.Seq2[[]T, error] {
	type chunk struct {
		rows []T
		err  error
	}
	return func(yield func([]T, error) bool) {
		ready, unwanted := make(chan chunk), make(chan struct{})
		go func() {
			defer close(ready)
			for rows, err := range chunks {
				select {
				case ready <- chunk{rows, err}:
				case <-unwanted:
					return
				}
			}
		}()
		defer func() {
			close(unwanted)
			for range ready { //nolint:revive // waits for the reader to end
			}
		}()
		for c := range ready {
			if !yield(c.rows, c.err) {
				return
			}
		}
	}
}

// An itemPair is one ID in two batches. Either row may be nil.
type itemPair struct{ before, after *ItemRow }

// joinItems walks two batches side by side from just above an ID. Without
// hasBefore it reads the second alone.
func joinItems(ctx context.Context, store Store, before, after int, from ItemID, hasBefore bool) iter.Seq2[itemPair, error] {
	return func(yield func(itemPair, error) bool) {
		var sides [2]struct {
			rows []ItemRow
			next func() ([]ItemRow, error, bool)
		}
		for i, batch := range []int{before, after} {
			if i == 1 || hasBefore {
				next, stop := iter.Pull2(ahead(itemChunks(ctx, store, batch, from)))
				defer stop()
				sides[i].next = next
			}
		}
		for left, right := &sides[0], &sides[1]; ; {
			for i := range sides {
				if side := &sides[i]; len(side.rows) == 0 && side.next != nil {
					rows, err, more := side.next()
					if err != nil {
						yield(itemPair{}, err)
						return
					}
					if side.rows = rows; !more {
						side.next = nil
					}
				}
			}
			var pair itemPair
			if len(left.rows) > 0 && (len(right.rows) == 0 || left.rows[0].ID <= right.rows[0].ID) {
				pair.before, left.rows = &left.rows[0], left.rows[1:]
			}
			if len(right.rows) > 0 && (pair.before == nil || pair.before.ID == right.rows[0].ID) {
				pair.after, right.rows = &right.rows[0], right.rows[1:]
			}
			if pair == (itemPair{}) || !yield(pair, nil) {
				return
			}
		}
	}
}
