// Package delivery brings the signals of a journal to subscribers, in order and at
// least once, each from its own cursor.
package delivery

import (
	"context"

	"github.com/recrawl/recrawl/extensions"
)

// A Journal holds the signals of one stream, and each subscriber's place in it.
type Journal interface {
	// Stream identifies the journal.
	Stream(ctx context.Context) (extensions.Stream, error)

	// Renew gives a journal that has gone back a new identity, unless it has one since old.
	Renew(ctx context.Context, old extensions.Stream) error

	// Head returns the number of the newest signal.
	Head(ctx context.Context) (int64, error)

	// Signals returns a group, bounded by bytes, of the wanted signals numbered
	// above after, and the number that it read through.
	Signals(ctx context.Context, after int64, want *extensions.Subscription) (signals []extensions.Signal, through int64, err error)

	// Publish returns the items that a subscriber is to get before a signal which says that
	// a batch is done, or nil if it is to get none.
	Publish(ctx context.Context, by *extensions.Signal, want *extensions.Subscription) (Published, error)

	// OpenCursor returns a subscriber's cursor. It starts a new one at the head.
	OpenCursor(ctx context.Context, name string) (Cursor, error)

	// MoveCursor replaces old, or returns ErrCursorMoved if it has changed.
	MoveCursor(ctx context.Context, name string, old, moved Cursor) error

	// StopBatch stops a batch if it is running.
	StopBatch(ctx context.Context, stop extensions.Stop) error
}

// Published is the items of a done batch.
type Published interface {
	// Whole reports whether they are all that a mirror is to hold.
	Whole() bool
	// Next returns the next group of item signals, or none at the end.
	Next(ctx context.Context) ([]extensions.Signal, error)
}
