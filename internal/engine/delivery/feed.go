package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/usercode"
)

// maxGroup is the most signals in one delivery.
const maxGroup = 8192

// A Feed delivers a journal to one subscriber, in order and at least once. It
// belongs to one goroutine.
type Feed struct {
	Name       string
	Subscriber extensions.Subscriber
	Journal    Journal

	// want is nil until the subscriber has been asked, and again after a failure.
	want *extensions.Subscription
	// limit is the size of the next group. Each failure halves it, to single out a bad signal.
	limit int
	// saved is the cursor's position when this feed last saw it.
	saved int64

	// after is the number of the last signal that was delivered. Pending has been read
	// and not yet delivered, and takes the subscriber up to through.
	after   int64
	pending []extensions.Signal
	through int64

	// publishing is a signal that waits while its batch's items go first, from nextItems on.
	publishing *extensions.Signal
	nextItems  string
}

// Step delivers one group. It reports false once the subscriber is up to date.
// A failure is also kept in the cursor.
func (f *Feed) Step(ctx context.Context) (more bool, err error) {
	cursor, err := f.Journal.OpenCursor(ctx, f.Name)
	if err != nil {
		return false, err
	}
	if isFirstStep := f.limit == 0; isFirstStep || cursor.Position != f.saved {
		f.limit = maxGroup
		f.saved = cursor.Position
		f.want = nil
		f.seek(cursor.Position)
	}

	moved := Cursor{Skip: cursor.Skip}
	err = usercode.Recover(func() (err error) {
		more, err = f.deliver(ctx, &moved)
		return err
	})
	if err != nil {
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		f.want = nil
		moved.Error = err.Error()
	}
	moved.Position = f.after
	if moved == cursor {
		return more, err
	}
	switch saveErr := f.Journal.MoveCursor(ctx, f.Name, cursor, moved); {
	case errors.Is(saveErr, ErrCursorMoved):
		return true, err
	case saveErr != nil:
		return false, saveErr
	}
	f.saved = moved.Position
	return more, err
}

func (f *Feed) seek(position int64) {
	f.after = position
	f.through = position
	f.pending = nil
	f.publishing = nil
}

// deliver sends the next group, and notes in the cursor a signal that is stuck or has been skipped.
func (f *Feed) deliver(ctx context.Context, cursor *Cursor) (more bool, err error) {
	if err := f.subscribe(ctx); err != nil {
		return false, err
	}
	if len(f.pending) == 0 {
		if err := f.read(ctx); err != nil {
			return false, err
		}
		if len(f.pending) == 0 && f.through == f.after {
			return f.publishing != nil, nil
		}
	}

	count := min(f.limit, len(f.pending))
	through := f.through
	if count < len(f.pending) {
		through = f.pending[count].Number - 1
	}
	group := f.pending[:count:count]
	if cursor.Skip != "" {
		group = slices.DeleteFunc(slices.Clone(group), func(s extensions.Signal) bool { return label(&s) == cursor.Skip })
	}
	if err := f.send(ctx, group, through); err != nil {
		f.limit = max(1, count/2)
		if len(group) == 1 && !errors.Is(err, extensions.ErrUnavailable) {
			cursor.Stuck = label(&group[0])
			return false, fmt.Errorf("on %s: %w", cursor.Stuck, err)
		}
		return false, err
	}
	if len(group) < count {
		cursor.Skip = ""
	}
	f.after = through
	f.pending = f.pending[count:]
	f.limit = min(maxGroup, f.limit*2)
	return true, nil
}

// label names a signal in messages, and to skip it.
func label(s *extensions.Signal) string {
	if s.Item != nil {
		return fmt.Sprintf("%s #%d (%s %s)", s.Kind, s.Number, s.Item.Source, s.Item.Key)
	}
	return fmt.Sprintf("%s #%d", s.Kind, s.Number)
}

func (f *Feed) subscribe(ctx context.Context) error {
	if f.want != nil {
		return nil
	}
	var want extensions.Subscription
	if selective, ok := f.Subscriber.(extensions.Selective); ok {
		var err error
		if want, err = selective.Subscribe(ctx, f.Journal.Stream()); err != nil {
			return err
		}
	}
	if want.Resume && want.Position != f.after {
		f.seek(want.Position)
	}
	f.want = &want
	return nil
}

// read refills pending. For a subscriber that wants what a batch publishes, it stops
// short of the signal that says the batch is done, and gives that batch's items first.
func (f *Feed) read(ctx context.Context) error {
	if f.publishing != nil {
		return f.readPublished(ctx)
	}
	live := liveSubscription(f.want)
	signals, through, err := f.Journal.Signals(ctx, f.after, live)
	if err != nil {
		return err
	}
	if live != f.want {
		if i := slices.IndexFunc(signals, publishes); i >= 0 {
			f.publishing = new(signals[i])
			f.nextItems = ""
			through = signals[i].Number - 1
			signals = signals[:i]
		}
		signals = slices.DeleteFunc(signals, func(s extensions.Signal) bool { return !f.want.Wants(s.Kind) })
	}
	f.pending = signals
	f.through = through
	return nil
}

func (f *Feed) readPublished(ctx context.Context) error {
	items, next, err := f.Journal.Published(ctx, f.publishing, f.nextItems, f.want)
	if err != nil {
		return err
	}
	f.pending = items
	f.nextItems = next
	if next != "" {
		return nil
	}
	if f.want.Wants(f.publishing.Kind) {
		f.pending = append(f.pending, *f.publishing)
	}
	f.through = f.publishing.Number
	f.publishing = nil
	return nil
}

// publishes reports whether a signal says that its batch is done.
func publishes(s extensions.Signal) bool {
	return s.Kind == extensions.BatchAccepted || s.Kind == extensions.SpiderClosed && s.Status.State == extensions.Done
}

// liveSubscription returns what to read from the journal for a subscriber. That is want
// itself, unless want is also for what batches publish.
func liveSubscription(want *extensions.Subscription) *extensions.Subscription {
	if !want.WhenDone && !want.Removed {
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

func (f *Feed) send(ctx context.Context, signals []extensions.Signal, through int64) error {
	if len(signals) == 0 && !f.want.Resume {
		return nil
	}
	sent := extensions.Delivery{Stream: f.Journal.Stream(), After: f.after, Through: through, Signals: signals}
	if err := f.Subscriber.Receive(ctx, &sent); err != nil {
		return err
	}
	for _, stop := range sent.Stops {
		stop.Reason = "stopped by " + f.Name + ": " + stop.Reason
		if err := f.Journal.StopBatch(ctx, stop); err != nil {
			return err
		}
	}
	return nil
}
