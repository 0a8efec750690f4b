package delivery

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// publishing is how far the items of a done batch have been delivered.
type publishing struct {
	// by is the signal that says that the batch is done. It follows the items.
	by extensions.Signal
	// items is nil until the first of them are read.
	items Published
	// pending has been read and not yet delivered. Delivered counts those that have been.
	pending   []extensions.Signal
	delivered int64
}

// publishes reports whether a signal says that its batch is done.
func publishes(s extensions.Signal) bool {
	return s.Kind == extensions.BatchAccepted || s.Kind == extensions.SpiderClosed && s.Status.State == extensions.Done
}

// liveSubscription returns what to read from the journal for a subscriber. That is want
// itself, unless want is also for what batches publish.
func liveSubscription(want *extensions.Subscription) *extensions.Subscription {
	if !want.WhenDone && !want.Removed && !want.Mirror {
		return want
	}
	live := &extensions.Subscription{ItemFields: want.ItemFields}
	for _, kind := range extensions.Kinds {
		mayPublish := kind == extensions.SpiderClosed || kind == extensions.BatchAccepted
		heldBack := kind == extensions.ItemScraped && want.WhenDone
		if mayPublish || want.Wants(kind) && !heldBack {
			live.Kinds = append(live.Kinds, kind)
		}
	}
	return live
}

// publish sends the next group of a done batch's items. After the last, the signal that
// they went before is next.
func (f *Feed) publish(ctx context.Context) (err error) {
	p := f.publishing
	if p.items == nil {
		items, err := f.startPublishing(ctx)
		if err != nil {
			return err
		}
		p.items = items
	}
	if p.items == nil {
		f.endPublishing()
		return nil
	}
	if len(p.pending) == 0 {
		if p.pending, err = p.items.Next(ctx); err != nil {
			return err
		}
	}

	count := min(f.limit, len(p.pending))
	sent := &extensions.Delivery{Through: f.after, Signals: p.pending[:count:count]}
	if f.want.Mirror {
		sent.Publication = &extensions.Publication{Time: p.by.Time, Whole: p.items.Whole(), Offset: p.delivered, Last: count == 0}
	}
	if err := f.send(ctx, sent); err != nil {
		return err
	}
	p.pending = p.pending[count:]
	p.delivered += int64(len(sent.Signals))
	if count == 0 {
		f.endPublishing()
	}
	return nil
}

func (f *Feed) startPublishing(ctx context.Context) (Published, error) {
	want := *f.want
	if want.Mirror {
		now, err := f.ask(ctx)
		if err != nil {
			return nil, err
		}
		want.Mirrored = now.Mirrored
	}
	if f.cursor.Rejected > 0 {
		// The copy lacks those items, so it has no publication in full.
		want.Mirrored = time.Time{}
	}
	items, err := f.Journal.Publish(ctx, &f.publishing.by, &want)
	if items != nil && err == nil {
		f.cursor.Rejected = 0
		f.cursor.Rejections = ""
	}
	return items, err
}

func (f *Feed) endPublishing() {
	by := f.publishing.by
	if f.want.Wants(by.Kind) {
		f.pending = []extensions.Signal{by}
	}
	f.through = by.Number
	f.publishing = nil
}
