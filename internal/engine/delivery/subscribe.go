package delivery

import (
	"context"

	"github.com/recrawl/recrawl/extensions"
)

// ask returns what the subscriber wants.
func (f *Feed) ask(ctx context.Context) (want extensions.Subscription, err error) {
	if selective, ok := f.Subscriber.(extensions.Selective); ok {
		return selective.Subscribe(ctx, f.stream)
	}
	return want, nil
}

// subscribe sets want. It leaves that nil if it finds that the journal has gone back, as
// after a restore, and has given the journal a new identity.
func (f *Feed) subscribe(ctx context.Context) error {
	want, err := f.ask(ctx)
	if err != nil {
		return err
	}
	// A stream that is new to the subscriber starts with signals that it had from the old one.
	renewed := f.cursor.Store != "" && f.cursor.Store != f.stream.Store
	goesOnFromBackup := renewed && want.Position == 0 && !want.Recounts
	switch {
	case !want.Resume || goesOnFromBackup:
	case want.Position > f.cursor.Offered:
		f.Log.Warn().Msg("the store has gone back to an earlier state, as after a restore; its signals go on under a new store id")
		return f.Journal.Renew(ctx, f.stream)
	case want.Position != f.after:
		f.seek(want.Position)
	}
	f.want = &want
	return nil
}

// offer records, before a subscriber can store a position, that the position is one of
// this journal's. So a store that goes back is found out even after it has grown again.
func (f *Feed) offer(ctx context.Context, through int64) (err error) {
	if !f.want.Resume || through <= f.cursor.Offered {
		return nil
	}
	if f.cursor.Offered, err = f.Journal.Head(ctx); err != nil {
		return err
	}
	return f.save(ctx)
}
