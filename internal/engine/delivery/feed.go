package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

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
	Log        zerolog.Logger

	stream extensions.Stream
	// saved is the cursor as the journal has it, and cursor as it is to be saved.
	saved, cursor Cursor
	// want is nil until the subscriber has been asked, and again after a failure.
	want *extensions.Subscription
	// limit is the size of the next group. Each failure halves it, to single out a bad signal.
	limit int

	// after is the number of the last signal that was delivered. Pending has been read
	// and not yet delivered, and takes the subscriber up to through.
	after   int64
	pending []extensions.Signal
	through int64
	// publishing is set while the items of a done batch go before the signal that says so.
	publishing *publishing
	// setback is where a mirror's publication last failed. Repeated says that the last
	// step only sent again what came before that.
	setback  setback
	repeated bool
	// finishing is set while a mirror has the last delivery of a publication.
	finishing atomic.Bool
}

// Step delivers one group. It reports false once the subscriber is up to date.
// A failure is also kept in the cursor.
func (f *Feed) Step(ctx context.Context) (more bool, err error) {
	if err := f.load(ctx); err != nil {
		return false, err
	}
	f.repeated = false
	err = usercode.Recover(func() (err error) {
		more, err = f.deliver(ctx)
		return err
	})
	switch {
	case ctx.Err() != nil && err != nil:
		return false, ctx.Err()
	case errors.Is(err, ErrCursorMoved):
		return true, nil
	case err != nil:
		f.cursor.Error = err.Error()
		f.forgetSubscription()
	case f.repeated:
		f.cursor.Error = f.saved.Error
		f.cursor.Stuck = f.saved.Stuck
	}
	f.cursor.Position = f.after
	switch saveErr := f.save(ctx); {
	case errors.Is(saveErr, ErrCursorMoved):
		return true, err
	case saveErr != nil:
		return false, saveErr
	}
	return more, err
}

// load starts afresh if the journal has been renewed, or someone else has moved the cursor.
func (f *Feed) load(ctx context.Context) error {
	cursor, err := f.Journal.OpenCursor(ctx, f.Name)
	if err != nil {
		return err
	}
	stream, err := f.Journal.Stream(ctx)
	if err != nil {
		return err
	}
	if stream != f.stream || cursor.Position != f.saved.Position {
		f.stream = stream
		f.limit = maxGroup
		f.want = nil
		f.seek(cursor.Position)
	}
	f.saved = cursor
	f.cursor = cursor
	f.cursor.Error = ""
	f.cursor.Stuck = ""
	return nil
}

func (f *Feed) save(ctx context.Context) error {
	if f.cursor == f.saved {
		return nil
	}
	if err := f.Journal.MoveCursor(ctx, f.Name, f.saved, f.cursor); err != nil {
		return err
	}
	f.saved = f.cursor
	return nil
}

func (f *Feed) seek(position int64) {
	f.after = position
	f.through = position
	f.pending = nil
	f.publishing = nil
}

// forgetSubscription follows a failure. A mirror may have lost what it knew of a
// publication, so that starts again.
func (f *Feed) forgetSubscription() {
	if f.want != nil && f.want.Mirror {
		f.seek(f.after)
	}
	f.want = nil
}

// deliver sends the next group.
func (f *Feed) deliver(ctx context.Context) (more bool, err error) {
	if f.want == nil {
		if err := f.subscribe(ctx); err != nil || f.want == nil {
			return err == nil, err
		}
	}
	if f.through == f.after && f.publishing == nil {
		if err := f.read(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case f.through > f.after:
		err = f.sendPending(ctx)
	case f.publishing != nil:
		err = f.publish(ctx)
	default:
		return false, nil
	}
	return err == nil, err
}

func (f *Feed) sendPending(ctx context.Context) error {
	count := min(f.limit, len(f.pending))
	through := f.through
	if count < len(f.pending) {
		through = f.pending[count].Number - 1
	}
	sent := &extensions.Delivery{Through: through, Signals: f.withoutSkipped(f.pending[:count:count])}
	if err := f.send(ctx, sent); err != nil {
		return err
	}
	if len(sent.Signals) < count {
		f.cursor.Skip = ""
	}
	f.cursor.noteRejections(sent.Rejections)
	f.after = through
	f.pending = f.pending[count:]
	return nil
}

// send completes a delivery and hands it over. It notes in the cursor a signal that is
// stuck, and stops the batches that the subscriber asks to.
func (f *Feed) send(ctx context.Context, sent *extensions.Delivery) error {
	sent.Stream = f.stream
	sent.After = f.after
	if err := f.offer(ctx, sent.Through); err != nil {
		return err
	}
	if len(sent.Signals) > 0 || f.want.Resume || sent.Publication != nil {
		if err := f.Subscriber.Receive(ctx, sent); err != nil {
			return f.blame(sent.Signals, err)
		}
	}
	if f.want.Resume {
		f.cursor.Store = f.stream.Store
	}
	if !f.repeated {
		f.limit = min(maxGroup, f.limit*2)
	}
	for _, stop := range sent.Stops {
		stop.Reason = "stopped by " + f.Name + ": " + stop.Reason
		if err := f.Journal.StopBatch(ctx, stop); err != nil {
			return err
		}
	}
	return nil
}

// blame makes the next group smaller, and names the signal once it fails alone.
func (f *Feed) blame(group []extensions.Signal, err error) error {
	if errors.Is(err, extensions.ErrUnavailable) && f.want.Mirror {
		return err
	}
	f.limit = max(1, len(group)/2)
	if len(group) != 1 || errors.Is(err, extensions.ErrUnavailable) {
		return err
	}
	f.cursor.Stuck = label(&group[0])
	return fmt.Errorf("on %s: %w", f.cursor.Stuck, err)
}

// label names a signal in messages, and to skip it.
func label(s *extensions.Signal) string {
	if s.Item != nil {
		return fmt.Sprintf("%s #%d (%s %s)", s.Kind, s.Number, s.Item.Source, s.Item.Key)
	}
	return fmt.Sprintf("%s #%d", s.Kind, s.Number)
}

// withoutSkipped returns the signals that the user has not chosen to pass.
func (f *Feed) withoutSkipped(signals []extensions.Signal) []extensions.Signal {
	if f.cursor.Skip == "" {
		return signals
	}
	return slices.DeleteFunc(slices.Clone(signals), func(s extensions.Signal) bool { return f.cursor.skips(&s) })
}

// read refills pending. For a subscriber that wants what a batch publishes, it stops
// short of the signal that says the batch is done.
func (f *Feed) read(ctx context.Context) error {
	live := liveSubscription(f.want)
	signals, through, err := f.Journal.Signals(ctx, f.after, live)
	if err != nil {
		return err
	}
	if live != f.want {
		if i := slices.IndexFunc(signals, publishes); i >= 0 {
			f.publishing = &publishing{by: signals[i]}
			through = signals[i].Number - 1
			signals = signals[:i]
		}
		signals = slices.DeleteFunc(signals, func(s extensions.Signal) bool { return !f.want.Wants(s.Kind) })
	}
	f.pending = signals
	f.through = through
	return nil
}
