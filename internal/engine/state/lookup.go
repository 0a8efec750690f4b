package state

import (
	"context"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// justBefore returns an ID after which a scan gives the wanted one first, if that exists.
func justBefore(id store.ItemID) store.ItemID {
	const afterSurrogates, beforeSurrogates = 0xE000, 0xD7FF
	last, size := utf8.DecodeLastRuneInString(string(id))
	start := id[:len(id)-size]
	switch last {
	case 0:
		return start
	case afterSurrogates:
		last = beforeSurrogates
	default:
		last--
	}
	return start + store.ItemID(string(last)+string(utf8.MaxRune))
}

// rowsWithKey returns a batch's rows that have a key, in any source or in the one that is named.
func rowsWithKey(ctx context.Context, s store.Store, batch int, key, source string) ([]store.ItemRow, error) {
	return store.Read(ctx, s, func(r store.Reader) (rows []store.ItemRow, err error) {
		// Rows are ordered by source and kind, so one short scan steps from each such group to the next.
		after := store.ItemID(source)
		for {
			first, err := r.ScanItems(batch, after, 1)
			if err != nil || len(first) == 0 {
				return rows, err
			}
			own, kind, _ := first[0].ID.Parts()
			if source != "" && own != source {
				return rows, nil
			}
			id := store.NewItemID(own, kind, key)
			found, err := r.ScanItems(batch, justBefore(id), 1)
			if err != nil {
				return nil, err
			}
			if len(found) > 0 && found[0].ID == id {
				rows = append(rows, found[0])
			}
			after = max(store.NewItemID(own, kind, string(utf8.MaxRune)), first[0].ID)
		}
	})
}

// ItemsWithKey returns a batch's own items that have a key.
func ItemsWithKey(ctx context.Context, s store.Store, record *Record, key string) ([]Item, error) {
	rows, err := rowsWithKey(ctx, s, record.Number, key, "")
	if err != nil {
		return nil, err
	}
	return loadItems(ctx, s, slices.DeleteFunc(rows, func(row store.ItemRow) bool { return !record.owns(&row) }))
}

// An Event is a done batch in which an item was added, changed or removed.
type Event struct {
	Batch  int
	At     time.Time
	Change extensions.Change
	URL    string
	// Fields are the item's after the event. For a removal they are its last ones.
	Fields spider.Fields
}

// An ItemHistory is what became of one item, oldest first.
type ItemHistory struct {
	ID     store.ItemID
	Events []Event

	// last is the item's row as of the batches so far, or nil while it is absent.
	last *store.ItemRow
	refs []store.VersionRef
}

func (h *ItemHistory) add(batch int, at time.Time, change extensions.Change, row *store.ItemRow) {
	h.Events = append(h.Events, Event{Batch: batch, At: at, Change: change, URL: row.URL})
	h.refs = append(h.refs, store.VersionRef{ID: row.ID, Version: row.Version})
}

// step takes the item's row in the next done batch, which is nil if there is none.
func (h *ItemHistory) step(record *Record, row *store.ItemRow) {
	isGone := (row == nil && !record.Incremental) || (row != nil && isRemoved(*row))
	switch {
	case isGone && h.last != nil:
		h.add(record.Number, record.FinishedAt, extensions.Removed, h.last)
		h.last = nil
	case isGone || row == nil || row.Change == extensions.Unknown:
	case h.last == nil && len(h.Events) == 0 && row.Change == extensions.Changed:
		// The batch that added it is no longer kept.
		h.add(record.Number, row.ScrapedAt, extensions.Changed, row)
		h.last = row
	case h.last == nil:
		h.add(record.Number, row.ScrapedAt, extensions.Added, row)
		h.last = row
	default:
		if changeBetween(h.last, row) == extensions.Changed {
			h.add(record.Number, row.ScrapedAt, extensions.Changed, row)
		}
		h.last = row
	}
}

// Histories returns the history of each item that has had a key, in any source or in the one that is named.
func Histories(ctx context.Context, s store.Store, key, source string) (all []*ItemHistory, err error) {
	records, err := List(ctx, s)
	if err != nil {
		return nil, err
	}
	histories := map[store.ItemID]*ItemHistory{}
	for _, record := range slices.DeleteFunc(records, func(r Record) bool { return !r.IsPublished() }) {
		rows, err := rowsWithKey(ctx, s, record.Number, key, source)
		if err != nil {
			return nil, err
		}
		byID := map[store.ItemID]*store.ItemRow{}
		for _, row := range rows {
			byID[row.ID] = &row
			if histories[row.ID] == nil {
				histories[row.ID] = &ItemHistory{ID: row.ID}
			}
		}
		for id, history := range histories {
			history.step(&record, byID[id])
		}
	}
	// An incremental spider still has the items of the batches that `keep` has deleted.
	rows, err := rowsWithKey(ctx, s, Cumulative, key, source)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if histories[row.ID] == nil {
			histories[row.ID] = &ItemHistory{ID: row.ID}
			histories[row.ID].step(&Record{Number: row.Batch}, &row)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(histories)) {
		history := histories[id]
		fields, err := loadVersions(ctx, s, history.refs)
		if err != nil {
			return nil, err
		}
		for i := range fields {
			history.Events[i].Fields = fields[i]
		}
		if len(fields) > 0 {
			all = append(all, history)
		}
	}
	return all, nil
}
