package batch

import (
	"context"
	"iter"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/state"
)

type (
	// An Item is a stored item.
	Item = state.Item
	// An ItemID is an item's source, kind and key, and sorts in that order.
	ItemID = store.ItemID
	// A Difference is one item that is not the same in two batches.
	Difference = state.Difference
	// A Failure is a task that failed for good.
	Failure = state.Failure
)

// Newest stands for the number of the newest batch in Find.
const Newest = state.Newest

// ErrNoBatch says that a batch does not exist, or no longer does.
var ErrNoBatch = state.ErrNoBatch

// Find returns a batch by its number or Newest, or ErrNoBatch.
func Find(ctx context.Context, s Store, number int) (Record, error) {
	return state.Find(ctx, s, number)
}

// NewestDone returns the newest batch that is done, or ErrNoBatch.
func NewestDone(ctx context.Context, s Store) (Record, error) { return state.NewestDone(ctx, s) }

// Items yields the items of a batch, in the order of their IDs and from just above
// after. Pass a record's Exported for all items of an incremental spider. It reads in
// short transactions and flat memory.
func Items(ctx context.Context, s Store, number int, after ItemID) iter.Seq2[Item, error] {
	return state.Items(ctx, s, number, after)
}

// Diff yields how the batch `to` differs from the batch numbered from, which is
// 0 for none, in the order of the items' IDs and from just above after. An
// incremental batch differs from all that came before it.
func Diff(ctx context.Context, s Store, from int, to Record, after ItemID) iter.Seq2[Difference, error] {
	return state.Diff(ctx, s, from, to, after)
}

// Failures yields the failed tasks of a batch.
func Failures(ctx context.Context, s Store, number int) iter.Seq2[Failure, error] {
	return state.Failures(ctx, s, number)
}
