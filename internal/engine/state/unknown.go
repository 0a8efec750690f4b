package state

import (
	"context"
	"iter"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// markUnknown copies into a complete batch, as Unknown, the baseline's missing items
// whose pages are in doubt. So they stay unknown from batch to batch until one sees
// them or finds them removed. It returns how many there are.
func markUnknown(ctx context.Context, s store.Store, record *Record) (count int64, err error) {
	allRead := record.Counts.Failed+record.Counts.Skipped == 0
	// An earlier round may have marked items that this one has found removed.
	if record.Baseline == 0 || record.Incremental || allRead && record.work.Round == 0 {
		return 0, nil
	}
	marker := unknownMarker{batch: record.Number}
	if marker.doubts, err = findDoubts(ctx, s, record); err != nil {
		return 0, err
	}
	if marker.doubtsAllUnreached, err = newListingFailed(ctx, s, record); err != nil {
		return 0, err
	}
	for missing, err := range regroup(missingItems(ctx, s, record), func(*itemPair) int { return 0 }) {
		if err != nil {
			return 0, err
		}
		var marked int
		err = s.Update(ctx, func(tx store.Tx) (err error) {
			marked, err = marker.mark(tx, missing)
			return err
		})
		if err != nil {
			return 0, err
		}
		count += int64(marked)
	}
	return count, nil
}

// missingItems yields the baseline's items that a batch has not seen.
func missingItems(ctx context.Context, s store.Store, record *Record) iter.Seq2[itemPair, error] {
	return func(yield func(itemPair, error) bool) {
		for pair, err := range joinBatches(ctx, s, record.Baseline, record, "") {
			if err != nil {
				yield(pair, err)
				return
			}
			seen := pair.after != nil && pair.after.Change != extensions.Unknown
			if pair.before == nil || seen {
				continue
			}
			// A copy does not keep the whole chunk of its scan in memory.
			pair.before = new(*pair.before)
			if !yield(pair, nil) {
				return
			}
		}
	}
}

type unknownMarker struct {
	batch              int
	doubts             *doubts
	doubtsAllUnreached bool
}

// mark sorts missing items into unknown and removed ones, and counts the unknown.
func (m *unknownMarker) mark(tx store.Tx, missing []itemPair) (int, error) {
	requests := column(missing, func(p itemPair) store.RequestID { return p.before.Request })
	outcomes, err := tx.Outcomes(m.batch, requests)
	if err != nil {
		return 0, err
	}
	unreached, err := m.doubts.areUnreached(tx, requests)
	if err != nil {
		return 0, err
	}
	var unknown []store.ItemRow
	var removed []store.ItemID
	for i, pair := range missing {
		row := *pair.before
		inDoubt := m.doubtsAllUnreached
		if len(outcomes[i]) > 0 {
			inDoubt = !wasRead(outcomes[i])
		}
		if inDoubt || unreached[i] {
			row.Change = extensions.Unknown
			row.Previous = row.Version
			unknown = append(unknown, row)
		} else if pair.after != nil {
			removed = append(removed, row.ID)
		}
	}
	if _, err := tx.AddItems(m.batch, unknown); err != nil {
		return 0, err
	}
	return len(unknown), tx.DeleteItems(m.batch, removed)
}

// newListingFailed reports whether a link failed that the baseline never had, to a kind
// of page that gives links. Nothing says where such a page led, as with the next page
// of a list whose cursor has moved. The same goes for a part of the task source that was not read.
func newListingFailed(ctx context.Context, s store.Store, record *Record) (bool, error) {
	for tasks, err := range failedChunks(ctx, s, record.Number) {
		if err != nil {
			return false, err
		}
		var listings []store.RequestID
		for _, task := range tasks {
			if task.IsUnreadList() {
				return true, nil
			}
			if task.Depth > 0 && slices.Contains(record.work.LinkingRules, task.Page) {
				listings = append(listings, task.ID.Request())
			}
		}
		before, err := readOutcomes(ctx, s, record.Baseline, listings)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(before, func(outcomes []extensions.Outcome) bool { return len(outcomes) == 0 }) {
			return true, nil
		}
	}
	return false, nil
}
