package state

import (
	"context"
	"errors"
	"fmt"

	"github.com/recrawl/recrawl/batch/store"
)

const (
	headKey      = "head"
	recordPrefix = "batch/"
)

// Newest stands for the number of the newest batch.
const Newest = -1

// ErrNoBatch says that a batch does not exist, or no longer does.
var ErrNoBatch = errors.New("no such batch")

// IgnoreNoBatch returns nil for ErrNoBatch, and any other error as it is.
func IgnoreNoBatch(err error) error {
	if errors.Is(err, ErrNoBatch) {
		return nil
	}
	return err
}

// head is the spider's own state, which every change of a batch goes through.
type head struct {
	Newest  int   `cbor:"1,keyasint,omitempty"`
	Signals int64 `cbor:"2,keyasint,omitempty"`
	// Unmerged is a done incremental batch that is not yet in the Cumulative items.
	Unmerged batchRound `cbor:"3,keyasint,omitzero"`
	// Journal replaces the store's id, once the store is found to have gone back.
	Journal string `cbor:"4,keyasint,omitempty"`
	// PublishedAt is when an incremental batch last became done, and PublishedBefore the time
	// before that. They are Unix milliseconds, or 0 for none or for a batch of the other mode.
	PublishedAt     int64 `cbor:"5,keyasint,omitempty"`
	PublishedBefore int64 `cbor:"6,keyasint,omitempty"`
}

type batchRound struct {
	Batch int `cbor:"1,keyasint,omitempty"`
	Round int `cbor:"2,keyasint,omitempty"`
}

func getHead(r store.Reader) (head, error) {
	h, _, err := getValue[head](r, spiderWide, headKey)
	return h, err
}

func recordKey(number int) string { return fmt.Sprintf("%s%010d", recordPrefix, number) }

func getRecord(r store.Reader, number int) (Record, error) {
	if number == Newest {
		h, err := getHead(r)
		if err != nil {
			return Record{}, err
		}
		number = h.Newest
	}
	stored, found, err := getValue[storedRecord](r, spiderWide, recordKey(number))
	if err == nil && !found {
		err = ErrNoBatch
	}
	return stored.record(), err
}

func getNewestDone(r store.Reader) (Record, error) {
	record, err := getRecord(r, Newest)
	if err != nil || record.work.WasDone {
		return record, err
	}
	// Only the newest batch can change, so its baseline is still the newest done.
	return getRecord(r, record.Baseline)
}

// Find returns a batch by its number or Newest, or ErrNoBatch.
func Find(ctx context.Context, s store.Store, number int) (Record, error) {
	return readRecord(ctx, s, func(r store.Reader) (Record, error) { return getRecord(r, number) })
}

// NewestDone returns the newest batch that is done, or ErrNoBatch.
func NewestDone(ctx context.Context, s store.Store) (Record, error) {
	return readRecord(ctx, s, getNewestDone)
}

// List returns the batches, oldest first.
func List(ctx context.Context, s store.Store) ([]Record, error) {
	var records []Record
	err := eachValue(ctx, s, spiderWide, recordPrefix, func(_ string, stored storedRecord) {
		record := stored.record()
		record.Spider = s.Stream().Spider
		records = append(records, record)
	})
	return records, err
}
