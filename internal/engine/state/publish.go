package state

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

func (j journal) Published(
	ctx context.Context, by *extensions.Signal, from string, want *extensions.Subscription,
) (signals []extensions.Signal, next string, err error) {
	record, err := Find(ctx, j.store, by.Batch)
	if err != nil || record.State != extensions.Done {
		// A retry has reopened the batch, which is published when that ends.
		return nil, "", IgnoreNoBatch(err)
	}
	rows, err := j.publishedRows(ctx, &record, store.ItemID(from), want)
	if err != nil {
		return nil, "", err
	}
	signals = column(rows, func(row store.ItemRow) extensions.Signal { return publishedSignal(by, &row) })
	count := len(signals)
	if want.ItemFields {
		count, err = store.Read(ctx, j.store, func(r store.Reader) (int, error) { return addFields(r, signals) })
		if err != nil {
			return nil, "", err
		}
	}
	if count == chunkRows || count < len(rows) {
		next = string(rows[count-1].ID)
	}
	return signals[:count], next, nil
}

// publishedRows returns up to chunkRows of a done batch's items and of those that it removed.
func (j journal) publishedRows(
	ctx context.Context, record *Record, after store.ItemID, want *extensions.Subscription,
) (rows []store.ItemRow, err error) {
	wantsItems := want.WhenDone && want.Wants(extensions.ItemScraped)
	for pair, err := range joinBatches(ctx, j.store, record.Baseline, record, after) {
		if err != nil {
			return nil, err
		}
		switch {
		case pair.after == nil && want.Removed:
			pair.before.Change = extensions.Removed
			rows = append(rows, *pair.before)
		case pair.after != nil && wantsItems && record.owns(pair.after):
			rows = append(rows, *pair.after)
		}
		if len(rows) == chunkRows {
			break
		}
	}
	return rows, nil
}

// publishedSignal has the number of the signal that publishes its batch.
func publishedSignal(by *extensions.Signal, row *store.ItemRow) extensions.Signal {
	signal := extensions.Signal{
		Kind: extensions.ItemScraped, Spider: by.Spider, Batch: by.Batch, Number: by.Number,
		Time: row.ScrapedAt, Elapsed: by.Elapsed, Item: itemPayload(row),
	}
	if row.Change == extensions.Removed {
		signal.Kind = extensions.ItemRemoved
		signal.Time = by.Time
	}
	return signal
}
