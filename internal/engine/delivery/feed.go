package delivery

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// maxGroup is the most signals in one sent.
const maxGroup = 8192

// A Feed delivers a journal to one subscriber, in order and at least once. It
// belongs to one goroutine.
type Feed struct {
	Name       string
	Subscriber extensions.Subscriber
	Journal    Journal

	want  *extensions.Subscription // nil until subscribed, and after a failure
	limit int                      // halved by each failure, to single out a bad signal
	saved int64                    // the cursor's position when this feed last saw it

	after   int64               // delivered so far
	pending []extensions.Signal // read, not yet delivered
	through int64               // after, once pending is delivered

	publishing *extensions.Signal // waits while its batch's items go first
	nextItems  string
}

// Step delivers one group. It reports false once the subscriber is up to date.
// A failure is also kept in the cursor.
func (f *Feed) Step(ctx context.Context) (more bool, err error) {
	cursor, err := f.Journal.OpenCursor(ctx, f.Name)
	if err != nil {
		return false, err
	}
	if f.limit == 0 || cursor.Position != f.saved {
		f.limit, f.saved = maxGroup, cursor.Position
		f.want = nil
		f.seek(cursor.Position)
	}

	moved := Cursor{Skip: cursor.Skip}
	more, err = f.deliver(ctx, &moved)
	if err != nil {
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		f.want, moved.Error = nil, err.Error()
	}
	if moved.Position = f.after; moved == cursor {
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
	f.after, f.through, f.pending, f.publishing = position, position, nil, nil
}

func (f *Feed) deliver(ctx context.Context, cursor *Cursor) (more bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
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

	count, through := min(f.limit, len(f.pending)), f.through
	if count < len(f.pending) {
		through = f.pending[count].Number - 1
	}
	group := f.pending[:count:count]
	if cursor.Skip != "" {
		group = slices.DeleteFunc(slices.Clone(group), func(s extensions.Signal) bool { return s.Label() == cursor.Skip })
	}
	if err := f.send(ctx, group, through); err != nil {
		f.limit = max(1, count/2)
		if len(group) == 1 && !errors.Is(err, extensions.ErrUnavailable) {
			cursor.Stuck = group[0].Label()
			return false, fmt.Errorf("on %s: %w", cursor.Stuck, err)
		}
		return false, err
	}
	if len(group) < count {
		cursor.Skip = ""
	}
	f.after, f.pending, f.limit = through, f.pending[count:], min(maxGroup, f.limit*2)
	return true, nil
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

// read refills pending. It stops short of a signal that publishes a batch,
// and gives that batch's items first.
func (f *Feed) read(ctx context.Context) error {
	if f.publishing != nil {
		items, next, err := f.Journal.Published(ctx, f.publishing, f.nextItems, f.want)
		if err != nil {
			return err
		}
		if f.pending, f.nextItems = items, next; next == "" {
			if f.want.Wants(f.publishing.Kind) {
				f.pending = append(f.pending, *f.publishing)
			}
			f.through, f.publishing = f.publishing.Number, nil
		}
		return nil
	}

	live := *f.want
	publishes := live.WhenDone || live.Removed
	if publishes {
		live.Kinds = slices.DeleteFunc(slices.Clone(extensions.Kinds), func(kind extensions.Kind) bool {
			closes := kind == extensions.SpiderClosed || kind == extensions.BatchAccepted
			return !closes && !f.want.Wants(kind) || kind == extensions.ItemScraped && f.want.WhenDone
		})
	}
	signals, through, err := f.Journal.Signals(ctx, f.after, &live)
	if err != nil {
		return err
	}
	if publishes {
		if i := slices.IndexFunc(signals, func(s extensions.Signal) bool { return s.Publishes() }); i >= 0 {
			f.publishing, f.nextItems = new(signals[i]), ""
			signals, through = signals[:i], f.publishing.Number-1
		}
		signals = slices.DeleteFunc(signals, func(s extensions.Signal) bool { return !f.want.Wants(s.Kind) })
	}
	f.pending, f.through = signals, through
	return nil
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
