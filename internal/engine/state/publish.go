package state

import (
	"context"
	"iter"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

// A publication reads the items of a done batch for one subscriber.
type publication struct {
	store  store.Store
	record Record
	by     extensions.Signal
	want   extensions.Subscription
	whole  bool
	// after is the last item that has been read.
	after store.ItemID
}

func (j journal) Publish(ctx context.Context, by *extensions.Signal, want *extensions.Subscription) (delivery.Published, error) {
	record, err := Find(ctx, j.store, by.Batch)
	if err != nil || record.State != extensions.Done {
		// A retry has reopened the batch, which is published when that ends.
		return nil, IgnoreNoBatch(err)
	}
	p := &publication{store: j.store, record: record, by: *by, want: *want}
	if !want.Mirror {
		return p, nil
	}
	if newest, err := NewestDone(ctx, j.store); err != nil || newest.Number != record.Number {
		return nil, err
	}
	h, err := store.Read(ctx, j.store, getHead)
	hasTheOneBefore := h.PublishedAt == by.Time.UnixMilli() && h.PublishedBefore == want.Mirrored.UnixMilli()
	// A mirror that takes items as they come also has those of the batches that were never done.
	hasUnpublished := !want.WhenDone && record.Number != record.Baseline+1
	p.whole = !hasTheOneBefore || hasUnpublished || record.Removed > 0
	return p, err
}

func (p *publication) Whole() bool { return p.whole }

func (p *publication) Next(ctx context.Context) ([]extensions.Signal, error) {
	for rows, err := range regroup(p.rows(ctx), fieldBytes) {
		if err != nil {
			return nil, err
		}
		signals, err := p.signals(ctx, rows)
		if err != nil {
			return nil, err
		}
		p.after = rows[len(rows)-1].ID
		return signals, nil
	}
	return nil, nil
}

// rows yields the rows that are left to read. A removed item's has that as its Change.
func (p *publication) rows(ctx context.Context) iter.Seq2[store.ItemRow, error] {
	if p.whole && p.record.Incremental {
		return cumulativeRows(ctx, p.store, p.after)
	}
	wantsItems := p.want.Mirror || p.want.WhenDone && p.want.Wants(extensions.ItemScraped)
	return func(yield func(store.ItemRow, error) bool) {
		for pair, err := range joinBatches(ctx, p.store, p.record.Baseline, &p.record, p.after) {
			if err != nil {
				yield(store.ItemRow{}, err)
				return
			}
			row := *pair.newest()
			wanted := wantsItems && (p.whole || p.record.owns(&row))
			if pair.after == nil || isRemoved(row) {
				row.Change = extensions.Removed
				wanted = p.want.Removed
			}
			if wanted && !yield(row, nil) {
				return
			}
		}
	}
}

// signals have the number of the signal that publishes their batch.
func (p *publication) signals(ctx context.Context, rows []store.ItemRow) ([]extensions.Signal, error) {
	signals := make([]extensions.Signal, len(rows))
	for i := range rows {
		row := &rows[i]
		signals[i] = extensions.Signal{
			Kind: extensions.ItemScraped, Spider: p.by.Spider, Batch: row.Batch, Number: p.by.Number,
			Time: row.ScrapedAt, Elapsed: p.by.Elapsed, Item: itemPayload(row),
		}
		if row.Change == extensions.Removed {
			signals[i].Kind = extensions.ItemRemoved
			signals[i].Batch = p.by.Batch
			signals[i].Time = p.by.Time
		}
	}
	if !p.want.ItemFields {
		return signals, nil
	}
	fields, err := loadVersions(ctx, p.store, column(rows, itemVersion))
	for i := range fields {
		signals[i].Item.Fields = fields[i]
	}
	return signals, err
}
