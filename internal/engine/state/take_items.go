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
	// found is the later batch's items, if the same item may have another ID there.
	found *likeness
}

func (w *Writer) takeItemsOf(ctx context.Context, t *itemTaker) (err error) {
	rulesChanged := t.from.work.Rules != t.to.work.Rules
	goesByFields := t.to.Incremental && t.to.work.Keyless
	if t.from.Counts.Items > 0 && (rulesChanged || goesByFields) {
		mayHaveOtherID := func(row store.ItemRow) bool { return rulesChanged || t.isFeed(row.Page) }
		if t.found, err = readLikeness(ctx, w.store, t.to.Number, mayHaveOtherID); err != nil {
			return err
		}
	}
	for rows, err := range regroup(ownRows(ctx, w.store, t.from.Number, ""), fieldBytes) {
		if err != nil {
			return err
		}
		if rows, err = t.withoutFound(ctx, w.store, rows); err != nil {
			return err
		}
		if _, err := w.update(ctx, func(tx *transaction) error { return t.take(tx, rows) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *itemTaker) isFeed(page string) bool {
	return slices.Contains(t.from.work.FeedRules, page) || slices.Contains(t.from.work.LinkingRules, page)
}

// withoutFound leaves out the items that the later batch has found, as they were or mended.
func (t *itemTaker) withoutFound(ctx context.Context, s store.Store, rows []store.ItemRow) ([]store.ItemRow, error) {
	if t.found == nil {
		return rows, nil
	}
	fields, err := loadVersions(ctx, s, column(rows, itemVersion))
	var left []store.ItemRow
	for i := range fields {
		if !t.found.match(fields[i]) {
			left = append(left, rows[i])
		}
	}
	return left, err
}

// wants takes the outcomes of the item's request in the later batch.
func (t *itemTaker) wants(row *store.ItemRow, outcomes []extensions.Outcome) bool {
	readAgain := slices.Contains(outcomes, extensions.OutcomeDone)
	adoptedFrom := t.to.work.Handover.AdoptedFrom
	switch {
	case t.to.Incremental:
		// What a feed no longer shows has scrolled away. Any other page has had its say.
		return t.isFeed(row.Page) || !readAgain
	case t.to.work.FromQueue:
		return !readAgain
	default:
		// The source's rows are still there, so a page that fails now leaves its items unknown.
		return !readAgain && adoptedFrom != 0 && t.from.Number >= adoptedFrom
	}
}

func (t *itemTaker) take(tx *transaction, earlier []store.ItemRow) error {
	outcomes, err := tx.Outcomes(t.to.Number, column(earlier, itemRequest))
	if err != nil {
		return err
	}
	var rows []store.ItemRow
	var pageFailed []bool
	for i, row := range earlier {
		if t.wants(&row, outcomes[i]) {
			row.Batch = t.to.Number
			if !t.to.ReusesPages() {
				row.ScrapedAt = tx.now
			}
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
