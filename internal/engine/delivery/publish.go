package delivery

import (
	"context"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// publishing is how far the items of a done batch have been delivered.
type publishing struct {
	// by is the signal that says that the batch is done. It follows the items.
	by extensions.Signal
	// items is nil until the first of them are read.
	items Published
	// pending has been read and not yet delivered. Delivered counts those that have been,
	// and passed counts the skipped ones too.
	pending   []extensions.Signal
	delivered int64
	passed    int
	// outcome collects the rejections.
	outcome Cursor
}

// A setback is the publication that failed, by the number of its signal, and how many of its signals had passed.
type setback struct {
	number int64
	passed int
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

	return f.sendPublished(ctx, p)
}

func (f *Feed) sendPublished(ctx context.Context, p *publishing) error {
	count := min(f.limit, len(p.pending))
	if f.setback.number == p.by.Number && p.passed < f.setback.passed && count > 0 {
		// The limit is for the group that failed, so that a bad signal in it is singled out.
		f.repeated = true
		count = min(f.setback.passed-p.passed, len(p.pending))
	}
	group := p.pending[:count:count]
	sent := &extensions.Delivery{Through: f.after, Signals: f.withoutSkipped(group)}
	isLast := count == 0
	if f.want.Mirror {
		sent.Publication = &extensions.Publication{Time: p.by.Time, Whole: p.items.Whole(), Offset: p.delivered, Last: isLast}
	}
	f.finishing.Store(f.want.Mirror && isLast)
	defer f.finishing.Store(false)
	if err := f.send(ctx, sent); err != nil {
		if f.want.Mirror {
			f.setback = setback{number: p.by.Number, passed: p.passed}
		}
		return err
	}
	for i := range group {
		if f.want.Mirror && f.cursor.Skip != "" && f.cursor.skips(&group[i]) {
			sent.Reject(group[i].Item, "it was skipped")
		}
	}
	p.outcome.noteRejections(sent.Rejections)
	p.pending = p.pending[count:]
	p.passed += count
	p.delivered += int64(len(sent.Signals))
	if isLast {
		f.recordOutcome(p)
		f.endPublishing()
	}
	return nil
}

// recordOutcome replaces the rejections on show. Until a publication is complete, the earlier ones still stand.
func (f *Feed) recordOutcome(p *publishing) {
	f.cursor.Rejected = p.outcome.Rejected
	f.cursor.Rejections = p.outcome.Rejections
	f.cursor.Skip = ""
	f.setback = setback{}
	if f.cursor.Rejected > 0 {
		first, _, _ := strings.Cut(f.cursor.Rejections, "\n")
		f.Log.Warn().Int64("items", f.cursor.Rejected).Str("first", first).
			Msg("items were not written; they are kept, and tried again with the next done batch")
	}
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
	return f.Journal.Publish(ctx, &f.publishing.by, &want)
}

func (f *Feed) endPublishing() {
	by := f.publishing.by
	if f.want.Wants(by.Kind) {
		f.pending = []extensions.Signal{by}
	}
	f.through = by.Number
	f.publishing = nil
}
