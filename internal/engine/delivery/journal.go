// Package delivery brings the signals of a journal to subscribers, in order and at
// least once, each from its own cursor.
package delivery

import (
	"context"
	"errors"

	"github.com/recrawl/recrawl/extensions"
)

// A Journal holds the signals of one stream, and each subscriber's place in it.
type Journal interface {
	Stream() extensions.Stream

	// Head returns the number of the newest signal.
	Head(ctx context.Context) (int64, error)

	// Signals returns a group, bounded by bytes, of the wanted signals numbered
	// above after, and the number that it read through.
	Signals(ctx context.Context, after int64, want *extensions.Subscription) (signals []extensions.Signal, through int64, err error)

	// Published returns a group of the item signals that WhenDone and Removed
	// put before a signal that Publishes. Pass next as from until it is empty.
	Published(
		ctx context.Context, by *extensions.Signal, from string, want *extensions.Subscription,
	) (signals []extensions.Signal, next string, err error)

	// OpenCursor returns a subscriber's cursor. It starts a new one at the head.
	OpenCursor(ctx context.Context, name string) (Cursor, error)

	// MoveCursor replaces old, or returns ErrCursorMoved if it has changed.
	MoveCursor(ctx context.Context, name string, old, moved Cursor) error

	// StopBatch stops a batch if it is running.
	StopBatch(ctx context.Context, stop extensions.Stop) error
}

// A Cursor is how far a subscriber has read, and what keeps it from going on.
type Cursor struct {
	Position int64  `cbor:"1,keyasint,omitempty"`
	Error    string `cbor:"2,keyasint,omitempty"`
	// Stuck is the Label of a signal that fails even when it is sent alone.
	Stuck string `cbor:"3,keyasint,omitempty"`
	// Skip is the Label of a signal that the user chose to pass.
	Skip string `cbor:"4,keyasint,omitempty"`
}

// ErrCursorMoved says that someone else, such as `plugins replay`, moved a cursor.
var ErrCursorMoved = errors.New("the cursor was moved")
