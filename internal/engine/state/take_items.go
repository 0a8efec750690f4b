package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// fallbackPrefix keys the items that were taken over because their page failed. A retry
// that reads the page replaces them.
const fallbackPrefix = "fallback/"

func fallbackKey(id store.ItemID) string {
	return fmt.Sprintf("%s%x", fallbackPrefix, xxh3.HashString128(string(id)).Bytes())
}

// takeItems adds to a complete batch the items of unpublished batches that it has not found
// itself. The newest of those goes first. It may be run again after a kill.
func (w *Writer) takeItems(ctx context.Context, record Record) (Record, error) {
	h := record.work.Handover
	if h.ItemsFrom == 0 || h.TookItems {
		return record, nil
	}
	for number := record.Number - 1; number >= h.ItemsFrom; number-- {
		from, err := Find(ctx, w.store, number)
		if err == nil {
			err = w.takeItemsOf(ctx, &itemTaker{from: from, to: record})
		}
		if IgnoreNoBatch(err) != nil {
			return record, err
		}
	}
	return w.update(ctx, func(tx *transaction) error {
		tx.record.work.Handover.TookItems = true
		return nil
	})
}

// An itemTaker chooses the items of one unpublished batch that a later one takes.
type itemTaker struct {
	from, to Record
	// had holds the Compare hashes of the later batch's items, if the rules have changed in
	// between, because the same item may then have another key or source.
	had map[uint64]bool
}

func (w *Writer) takeItemsOf(ctx context.Context, t *itemTaker) error {
	if t.from.Counts.Items > 0 && t.from.work.Rules != t.to.work.Rules {
		t.had = map[uint64]bool{}
		for row, err := range flatten(itemChunks(ctx, w.store, t.to.Number, "")) {
			if err != nil {
				return err
			}
			t.had[row.Compare] = true
		}
	}
	for rows, err := range regroup(ownRows(ctx, w.store, t.from.Number, ""), fieldBytes) {
		if err != nil {
			return err
		}
		if _, err := w.update(ctx, func(tx *transaction) error { return t.take(tx, rows) }); err != nil {
			return err
		}
	}
	return nil
}

// wants takes the outcomes of the item's request in the later batch.
func (t *itemTaker) wants(row *store.ItemRow, outcomes []extensions.Outcome) bool {
	readAgain := slices.Contains(outcomes, extensions.OutcomeDone)
	adoptedFrom := t.to.work.Handover.AdoptedFrom
	switch {
	case t.had[row.Compare]:
		return false
	case t.to.Incremental:
		// What a feed no longer shows has scrolled away. Any other page has had its say.
		isFeed := slices.Contains(t.from.work.FeedRules, row.Page) || slices.Contains(t.from.work.LinkingRules, row.Page)
		return isFeed || !readAgain
	case t.to.work.FromQueue:
		return !readAgain
	default:
		// The source's rows are still there, so a page that fails now leaves its items unknown.
		return !readAgain && adoptedFrom != 0 && t.from.Number >= adoptedFrom
	}
}

func (t *itemTaker) take(tx *transaction, earlier []store.ItemRow) error {
	outcomes, err := tx.Outcomes(t.to.Number, column(earlier, func(row store.ItemRow) store.RequestID { return row.Request }))
	if err != nil {
		return err
	}
	var rows []store.ItemRow
	var pageFailed []bool
	for i, row := range earlier {
		if t.wants(&row, outcomes[i]) {
			row.Batch = t.to.Number
			rows = append(rows, row)
			pageFailed = append(pageFailed, slices.Contains(outcomes[i], extensions.OutcomeFailed))
		}
	}
	fields, err := tx.Versions(column(rows, itemVersion))
	if err != nil {
		return err
	}
	added, err := tx.addItemRows(rows)
	if err != nil {
		return err
	}

	counted := tallies{}
	var fallbacks []store.Value
	for i := range rows {
		if !added[i] || !tx.record.owns(&rows[i]) {
			continue
		}
		source, _, _ := rows[i].ID.Parts()
		tx.countItem(&rows[i], fields[i], counted.of(source))
		if pageFailed[i] {
			fallbacks = append(fallbacks, store.Value{Key: fallbackKey(rows[i].ID), Data: encode(true)})
		}
	}
	if err := tx.PutValues(t.to.Number, fallbacks); err != nil {
		return err
	}
	return counted.save(tx)
}

// claimFallbacks returns those of some new items' IDs that a fallback has, once.
func (tx *transaction) claimFallbacks(ids []store.ItemID) ([]store.ItemID, error) {
	if !tx.record.work.Handover.TookItems {
		return nil, nil
	}
	keys := column(ids, fallbackKey)
	marks, err := tx.Values(tx.record.Number, keys)
	if err != nil {
		return nil, err
	}
	var fallbacks []store.ItemID
	var used []store.Value
	for i, mark := range marks {
		if mark != nil {
			fallbacks = append(fallbacks, ids[i])
			used = append(used, store.Value{Key: keys[i]})
		}
	}
	return fallbacks, tx.PutValues(tx.record.Number, used)
}
