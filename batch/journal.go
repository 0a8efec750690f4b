package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

const (
	// entryBytes bounds an entry before compression, but for its last signal.
	entryBytes = 1 << 20
	// signalBytes is a guess at a signal without its texts.
	signalBytes = 160
)

// A journalEntry holds signals without what they have in common.
type journalEntry struct {
	Time    int64               `cbor:"1,keyasint"` // Unix milliseconds
	Elapsed time.Duration       `cbor:"2,keyasint"`
	Signals []extensions.Signal `cbor:"3,keyasint"`
}

func journalEntries(signals []extensions.Signal, after int64, record *Record, now time.Time) (entries []Entry) {
	for len(signals) > 0 {
		count := leading(signals, entryBytes, signalSize)
		data := encode(journalEntry{Time: now.UnixMilli(), Elapsed: record.Elapsed, Signals: signals[:count]})
		after, signals = after+int64(count), signals[count:]
		entries = append(entries, Entry{Last: after, Batch: record.Number, Data: s2.Encode(nil, data)}) //nolint:staticcheck // its successor takes no block above 8 MiB
	}
	return entries
}

// leading counts the values it takes to reach a size, or all of them.
func leading[T any](values []T, size int, sizeOf func(*T) int) int {
	for i := range values {
		if size -= sizeOf(&values[i]); size <= 0 {
			return i + 1
		}
	}
	return len(values)
}

func signalSize(s *extensions.Signal) int {
	switch {
	case s.Response != nil:
		return signalBytes + len(s.Response.URL)
	case s.Item != nil:
		return signalBytes + len(s.Item.URL) + len(s.Item.Key) + len(s.Item.Fields)
	case s.Task != nil:
		return signalBytes + len(s.Task.URL) + len(s.Task.Fields) + len(s.Task.Error)
	default:
		return signalBytes
	}
}

// NewJournal returns the signals of a store.
func NewJournal(store Store) delivery.Journal { return journal{store} }

type journal struct{ store Store }

func (j journal) Stream() extensions.Stream { return j.store.Stream() }

func (j journal) Head(ctx context.Context) (int64, error) {
	return read(ctx, j.store, func(r Reader) (int64, error) {
		h, _, err := getValue[head](r, 0, headKey)
		return h.Signals, err
	})
}

func (j journal) Signals(ctx context.Context, after int64, want *extensions.Subscription) (signals []extensions.Signal, through int64, err error) {
	err = j.store.View(ctx, func(r Reader) error {
		signals, through = nil, after
		for size, limit := 0, 4; size < entryBytes; limit *= 2 {
			entries, err := r.ScanJournal(through, limit)
			if err != nil {
				return err
			}
			for i := 0; i < len(entries) && size < entryBytes; i++ {
				unpacked, err := j.unpack(entries[i])
				if err != nil {
					return err
				}
				signals = slices.Grow(signals, len(unpacked))
				for k := range unpacked {
					if signal := &unpacked[k]; signal.Number > after {
						size += signalSize(signal)
						if want.Wants(signal.Kind) {
							signals = append(signals, *signal)
						}
					}
				}
				through = entries[i].Last
			}
			if len(entries) == 0 {
				break
			}
		}
		if !want.ItemFields {
			return nil
		}
		count, err := addFields(r, signals)
		if count < len(signals) {
			signals, through = signals[:count], signals[count].Number-1
		}
		return err
	})
	return signals, through, err
}

func (j journal) unpack(entry Entry) ([]extensions.Signal, error) {
	data, err := s2.Decode(nil, entry.Data)
	if err != nil {
		return nil, fmt.Errorf("the journal is damaged at signal %d: %w", entry.Last, err)
	}
	unpacked, err := decode[journalEntry](data)
	name, at := j.Stream().Spider, time.UnixMilli(unpacked.Time)
	for i := range unpacked.Signals {
		signal := &unpacked.Signals[i]
		signal.Spider, signal.Time = name, at
		signal.Number = entry.Last - int64(len(unpacked.Signals)-1-i)
		if signal.Kind != extensions.SlotMissed {
			signal.Batch, signal.Elapsed = entry.Batch, unpacked.Elapsed
		}
	}
	return unpacked.Signals, err
}

func hasFields(s *extensions.Signal) bool {
	return s.Kind == extensions.ItemScraped || s.Kind == extensions.ItemRemoved
}

// addFields fills in the items of as many signals as fit in ScanBytes.
func addFields(r Reader, signals []extensions.Signal) (count int, err error) {
	count = leading(signals, ScanBytes, func(s *extensions.Signal) int {
		if !hasFields(s) {
			return 0
		}
		return s.Item.Size
	})
	var items []*extensions.Item
	for _, signal := range signals[:count] {
		if hasFields(&signal) {
			items = append(items, signal.Item)
		}
	}
	fields, err := r.Versions(column(items, func(item *extensions.Item) VersionRef {
		return VersionRef{NewItemID(item.Source, item.Kind, item.Key), item.Version}
	}))
	for i := range fields {
		items[i].Fields = fields[i]
	}
	return count, err
}

func (j journal) Published(ctx context.Context, by *extensions.Signal, from string, want *extensions.Subscription) (signals []extensions.Signal, next string, err error) {
	record, err := Find(ctx, j.store, by.Batch)
	if err != nil || record.State != Done {
		// A retry has reopened it, and it is published when that ends.
		return nil, "", ignoreNoBatch(err)
	}
	var rows []ItemRow
	for pair, err := range joinItems(ctx, j.store, record.Baseline, record.Number, ItemID(from), !record.Incremental && record.Baseline != 0) {
		if err != nil {
			return nil, "", err
		}
		switch {
		case pair.after == nil && want.Removed:
			pair.before.Change = extensions.Removed
			rows = append(rows, *pair.before)
		case pair.after != nil && record.holds(pair.after) && want.WhenDone && want.Wants(extensions.ItemScraped):
			rows = append(rows, *pair.after)
		}
		if len(rows) == chunkRows {
			break
		}
	}

	for i := range rows {
		signal := extensions.Signal{
			Kind: extensions.ItemScraped, Spider: by.Spider, Batch: by.Batch, Number: by.Number,
			Time: rows[i].ScrapedAt, Elapsed: by.Elapsed, Item: itemPayload(&rows[i]),
		}
		if rows[i].Change == extensions.Removed {
			signal.Kind, signal.Time = extensions.ItemRemoved, by.Time
		}
		signals = append(signals, signal)
	}
	count := len(signals)
	if want.ItemFields {
		if count, err = read(ctx, j.store, func(r Reader) (int, error) { return addFields(r, signals) }); err != nil {
			return nil, "", err
		}
	}
	if count == chunkRows || count < len(rows) {
		next = string(rows[count-1].ID)
	}
	return signals[:count], next, nil
}

func ignoreNoBatch(err error) error {
	if errors.Is(err, ErrNoBatch) {
		return nil
	}
	return err
}

func itemPayload(row *ItemRow) *extensions.Item {
	source, kind, key := row.ID.Parts()
	return &extensions.Item{
		Source: source, Kind: kind, Key: key, Page: row.Page, URL: row.URL,
		Change: row.Change, Version: row.Version, Size: row.Size,
	}
}

const cursorPrefix = "cursor/"

func (j journal) Cursor(ctx context.Context, name string) (cursor delivery.Cursor, err error) {
	var found bool
	get := func(r Reader) (err error) {
		cursor, found, err = getValue[delivery.Cursor](r, 0, cursorPrefix+name)
		return err
	}
	if err := j.store.View(ctx, get); err != nil || found {
		return cursor, err
	}
	err = j.store.Update(ctx, func(tx Tx) error {
		if err := get(tx); err != nil || found {
			return err
		}
		h, _, err := getValue[head](tx, 0, headKey)
		cursor.Position = h.Signals
		return cmp.Or(err, putValue(tx, cursorPrefix+name, cursor))
	})
	return cursor, err
}

func (j journal) MoveCursor(ctx context.Context, name string, old, moved delivery.Cursor) error {
	return j.store.Update(ctx, func(tx Tx) error {
		current, _, err := getValue[delivery.Cursor](tx, 0, cursorPrefix+name)
		if err != nil {
			return err
		}
		if current != old {
			return delivery.ErrCursorMoved
		}
		return putValue(tx, cursorPrefix+name, moved)
	})
}

func (j journal) StopBatch(ctx context.Context, stop extensions.Stop) error {
	_, err := change(ctx, j.store, func(l *ledger) error {
		if l.record.Number == stop.Batch && l.record.State == Running {
			l.close(Stopped, stop.Reason)
		}
		return nil
	})
	return err
}

// Cursors returns the place of every subscriber that the store knows.
func Cursors(ctx context.Context, store Store) (map[string]delivery.Cursor, error) {
	cursors := map[string]delivery.Cursor{}
	err := eachValue(ctx, store, 0, cursorPrefix, func(name string, cursor delivery.Cursor) { cursors[name] = cursor })
	return cursors, err
}
