package state

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// Cumulative stands for a batch number where items are read. It holds the newest
// state of every item that a done incremental batch has seen.
const Cumulative = 0

// errMerged says that another process has finished the merge.
var errMerged = errors.New("the batch is merged already")

// mergeCumulative adds the last done incremental batch to the Cumulative rows, if that
// is still to do. A worker calls it before it compares any item with them.
func mergeCumulative(ctx context.Context, s store.Store) error {
	h, err := store.Read(ctx, s, getHead)
	if err != nil || h.Unmerged.Batch == 0 {
		return err
	}
	if err := merge(ctx, s, h.Unmerged); !errors.Is(err, errMerged) {
		return err
	}
	return nil
}

func merge(ctx context.Context, s store.Store, unmerged batchRound) error {
	step := func(apply func(*transaction) error) error {
		_, err := update(ctx, s, func(tx *transaction) error {
			if tx.head.Unmerged != unmerged {
				return errMerged
			}
			return apply(tx)
		})
		return err
	}
	for rows, err := range itemChunks(ctx, s, unmerged.Batch, "") {
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, isUnchanged)
		if len(rows) == 0 {
			continue
		}
		if err := step(func(tx *transaction) error { return mergeItems(tx, rows) }); err != nil {
			return err
		}
	}
	return step(func(tx *transaction) error {
		tx.head.Unmerged = batchRound{}
		return nil
	})
}

// mergeItems replaces Cumulative rows, and deletes those that were superseded.
func mergeItems(tx store.Tx, rows []store.ItemRow) error {
	if err := tx.DeleteItems(Cumulative, column(rows, itemID)); err != nil {
		return err
	}
	_, err := tx.AddItems(Cumulative, slices.DeleteFunc(slices.Clone(rows), isRemoved))
	return err
}

func isUnchanged(row store.ItemRow) bool { return row.Change == extensions.Unchanged }

func replaceItems(tx store.Tx, batch int, rows []store.ItemRow) error {
	if err := tx.DeleteItems(batch, column(rows, itemID)); err != nil {
		return err
	}
	_, err := tx.AddItems(batch, rows)
	return err
}

// cumulativeRows yields the Cumulative rows as they are once merged, without writing.
func cumulativeRows(ctx context.Context, s store.Store, after store.ItemID) iter.Seq2[store.ItemRow, error] {
	return func(yield func(store.ItemRow, error) bool) {
		h, err := store.Read(ctx, s, getHead)
		if err != nil {
			yield(store.ItemRow{}, err)
			return
		}
		unmerged := noItems
		if h.Unmerged.Batch != 0 {
			unmerged = itemChunks(ctx, s, h.Unmerged.Batch, after)
		}
		for pair, err := range joinItems(itemChunks(ctx, s, Cumulative, after), unmerged) {
			if err != nil {
				yield(store.ItemRow{}, err)
				return
			}
			if pair.before != nil && pair.after != nil && isUnchanged(*pair.after) {
				pair.after = nil
			}
			if row := *pair.newest(); !isRemoved(row) && !yield(row, nil) {
				return
			}
		}
	}
}
