package extensions

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/recrawl/recrawl/spider"
)

// A Subscriber plays the signals role. It gets each spider's signals in order
// and at least once: after an error it gets them again. Different spiders may
// call it at the same time.
type Subscriber interface {
	Receive(ctx context.Context, delivery *Delivery) error
}

// A Selective subscriber says what it wants from a stream. It is asked before
// the first delivery and again after each failure.
type Selective interface {
	Subscribe(ctx context.Context, stream Stream) (Subscription, error)
}

// A Stream is the signals of one spider in one store.
type Stream struct {
	// Store is a random id. Numbers start again when a store is made anew.
	Store  string
	Spider string
}

// A Subscription narrows and enriches a stream. The zero value gives every
// signal from where the subscriber left off, or from now if it is new.
type Subscription struct {
	Kinds      []Kind // default: all
	ItemFields bool   // fill in Item.Fields

	// WhenDone holds item_scraped back until its batch is done or accepted.
	// All items of the batch then come just before that signal, with its number.
	WhenDone bool
	// Removed adds item_removed at the same point, for each item of the
	// baseline that the batch found removed.
	Removed bool

	// Resume says that the subscriber keeps its own Position: the last
	// Delivery.Through that it has stored, or 0 to start from the beginning.
	Resume   bool
	Position int64
}

// Wants reports whether signals of a kind pass the Kinds filter.
func (s *Subscription) Wants(kind Kind) bool {
	return len(s.Kinds) == 0 || slices.Contains(s.Kinds, kind)
}

// A Delivery is the wanted signals numbered above After, up to Through.
type Delivery struct {
	Stream
	After, Through int64
	Signals        []Signal
	// Stops are the subscriber's answer. See StopBatch.
	Stops []Stop
}

// A Stop asks to stop a batch.
type Stop struct {
	Batch  int
	Reason string
}

// StopBatch asks to stop a batch once Receive returns nil. It does nothing if
// that batch has ended by then.
func (d *Delivery) StopBatch(batch int, reason string) {
	d.Stops = append(d.Stops, Stop{Batch: batch, Reason: reason})
}

// Origin says which task an item or a request belongs to.
type Origin struct {
	Spider string
	Batch  int // 0 under `recrawl try`
	URL    string
	Page   string
	Fields spider.Fields // the task's
}

// An ItemProcessor plays the items role. It changes an item in place, or sets
// its Drop, before the item is stored. An error fails the item's task.
type ItemProcessor interface {
	ProcessItem(ctx context.Context, origin Origin, item *spider.Item) error
}

// A RequestProcessor plays the requests role. It changes a request in place,
// last thing before each attempt and each redirect. An error fails the task.
type RequestProcessor interface {
	ProcessRequest(ctx context.Context, origin Origin, request *Request) error
}

// A Request is about to be sent. Changes affect neither the task's identity
// nor the URL that its items are stored under.
type Request struct {
	Method  string
	URL     string
	Header  http.Header
	Body    []byte
	Attempt int // from 1
	// Proxy is a URL to send this request through, in place of the spider's.
	Proxy string
	// Skip, if set, is the reason to end the task as skipped.
	Skip string
}

// ErrUnavailable says, bare or wrapped, that an extension is down rather than
// that a page is bad. The page waits and is offered again.
var ErrUnavailable = errors.New("unavailable")
