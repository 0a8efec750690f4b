package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

const (
	// entryBytes bounds an entry before compression, but for its last signal.
	entryBytes = 1 << 20
	// SignalBytes is a guess at the size of a signal without its texts.
	SignalBytes = 160
	// CounterBytes is a guess at the size of a counter with its name.
	CounterBytes = 40
)

// A journalEntry holds signals, and once what they have in common.
type journalEntry struct {
	Time    int64               `cbor:"1,keyasint"` // Unix milliseconds
	Elapsed time.Duration       `cbor:"2,keyasint"`
	Signals []extensions.Signal `cbor:"3,keyasint"`
}

// packSignals numbers signals on from last, and packs them into entries.
func packSignals(signals []extensions.Signal, last int64, record *Record, now time.Time) (entries []store.Entry) {
	for len(signals) > 0 {
		count := countWithin(signals, entryBytes, signalSize)
		data := encode(journalEntry{Time: now.UnixMilli(), Elapsed: record.Elapsed, Signals: signals[:count]})
		data = s2.Encode(nil, data) //nolint:staticcheck // its successor takes no block above 8 MiB
		last += int64(count)
		entries = append(entries, store.Entry{Last: last, Batch: record.Number, Data: data})
		signals = signals[count:]
	}
	return entries
}

func unpackSignals(entry store.Entry, spider string) ([]extensions.Signal, error) {
	data, err := s2.Decode(nil, entry.Data)
	if err != nil {
		return nil, fmt.Errorf("the journal is damaged at signal %d: %w", entry.Last, err)
	}
	unpacked, err := decode[journalEntry](data)
	first := entry.Last - int64(len(unpacked.Signals)) + 1
	at := time.UnixMilli(unpacked.Time)
	for i := range unpacked.Signals {
		signal := &unpacked.Signals[i]
		signal.Spider = spider
		signal.Time = at
		signal.Number = first + int64(i)
		if signal.Kind != extensions.SlotMissed {
			signal.Batch = entry.Batch
			signal.Elapsed = unpacked.Elapsed
		}
	}
	return unpacked.Signals, err
}

func signalSize(s *extensions.Signal) int {
	switch {
	case s.Response != nil:
		return SignalBytes + len(s.Response.URL)
	case s.Item != nil:
		return SignalBytes + len(s.Item.URL) + len(s.Item.Key) + len(s.Item.Fields)
	case s.Task != nil:
		return SignalBytes + len(s.Task.URL) + len(s.Task.Fields) + len(s.Task.Error) + CounterBytes*len(s.Task.Counters)
	default:
		return SignalBytes
	}
}

func itemPayload(row *store.ItemRow) *extensions.Item {
	source, kind, key := row.ID.Parts()
	return &extensions.Item{
		Source: source, Kind: kind, Key: key, Page: row.Page, URL: row.URL,
		Change: row.Change, Version: row.Version, Size: row.Size,
	}
}

// NewJournal returns the signals of a store.
func NewJournal(s store.Store) delivery.Journal { return journal{s} }

type journal struct{ store store.Store }

func (j journal) Stream(ctx context.Context) (extensions.Stream, error) {
	h, err := store.Read(ctx, j.store, getHead)
	if err != nil {
		return extensions.Stream{}, err
	}
	names, err := ReadNames(ctx, j.store)
	stream := h.stream(j.store)
	stream.FormerNames = strings.Join(names.Former, extensions.FormerSeparator)
	return stream, err
}

func (h *head) stream(s store.Store) extensions.Stream {
	stream := s.Stream()
	stream.Store = cmp.Or(h.Journal, stream.Store)
	return stream
}

func (j journal) Renew(ctx context.Context, old extensions.Stream) error {
	_, err := update(ctx, j.store, func(tx *transaction) error {
		if tx.head.stream(j.store).Store == old.Store {
			tx.head.Journal = strings.ToLower(rand.Text())
		}
		return nil
	})
	return err
}

func (j journal) Head(ctx context.Context) (int64, error) {
	h, err := store.Read(ctx, j.store, getHead)
	return h.Signals, err
}

func (j journal) Signals(
	ctx context.Context, after int64, want *extensions.Subscription,
) (signals []extensions.Signal, through int64, err error) {
	err = j.store.View(ctx, func(r store.Reader) (err error) {
		signals, through, err = j.scan(r, after, want)
		if err != nil || !want.ItemFields {
			return err
		}
		count, err := addFields(r, signals)
		if count < len(signals) {
			through = signals[count].Number - 1
			signals = signals[:count]
		}
		return err
	})
	return signals, through, err
}

// scan reads about entryBytes of signals, and returns the wanted ones among them.
func (j journal) scan(r store.Reader, after int64, want *extensions.Subscription) (signals []extensions.Signal, through int64, err error) {
	through = after
	size := 0
	// Entries differ widely in size, so it starts with few.
	for limit := 4; ; limit *= 2 {
		entries, err := r.ScanJournal(through, limit)
		if err != nil || len(entries) == 0 {
			return signals, through, err
		}
		for _, entry := range entries {
			unpacked, err := unpackSignals(entry, j.store.Stream().Spider)
			if err != nil {
				return nil, after, err
			}
			unpacked = slices.DeleteFunc(unpacked, func(s extensions.Signal) bool { return s.Number <= after })
			signals = slices.Grow(signals, len(unpacked))
			for i := range unpacked {
				size += signalSize(&unpacked[i])
				if want.Wants(unpacked[i].Kind) {
					signals = append(signals, unpacked[i])
				}
			}
			through = entry.Last
			if size >= entryBytes {
				return signals, through, nil
			}
		}
	}
}

func hasFields(s *extensions.Signal) bool {
	return s.Kind == extensions.ItemScraped || s.Kind == extensions.ItemRemoved
}

// addFields fills in the items of as many signals as fit in store.ScanBytes, and counts those signals.
func addFields(r store.Reader, signals []extensions.Signal) (count int, err error) {
	count = countWithin(signals, store.ScanBytes, func(s *extensions.Signal) int {
		if !hasFields(s) {
			return 0
		}
		return s.Item.Size
	})
	var items []*extensions.Item
	for i := range signals[:count] {
		if hasFields(&signals[i]) {
			items = append(items, signals[i].Item)
		}
	}
	fields, err := r.Versions(column(items, func(item *extensions.Item) store.VersionRef {
		return store.VersionRef{ID: store.NewItemID(item.Source, item.Kind, item.Key), Version: item.Version}
	}))
	for i := range fields {
		items[i].Fields = fields[i]
	}
	return count, err
}

func (j journal) StopBatch(ctx context.Context, stop extensions.Stop) error {
	_, err := update(ctx, j.store, func(tx *transaction) error {
		if tx.record.Number == stop.Batch && tx.record.State == extensions.Running {
			tx.close(extensions.Stopped, stop.Reason)
		}
		return nil
	})
	return err
}
