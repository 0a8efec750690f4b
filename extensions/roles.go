package extensions

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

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
	// Store is a random id. It changes when a store is made anew or is found to have been
	// put back from a backup, since numbers then repeat.
	Store  string
	Spider string
	// FormerNames is empty unless the spider has been renamed. FirstName and Formerly read it.
	// It is one string so that streams can be compared.
	FormerNames string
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
	// Recounts says that the subscriber recognises batches that it has counted under
	// another Store. So after a restore it gets the new stream from its beginning, where
	// any other goes on from the backup.
	Recounts bool

	// Mirror is for a subscriber that keeps a copy of what the spider exports. It gets the
	// newest done batch as a Publication, and no earlier one that it has fallen behind on.
	// It is asked for its subscription again before each.
	Mirror bool
	// Mirrored is the Time of the last Publication that the copy has in full, or zero.
	Mirrored time.Time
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
	// Publication is set if the signals are items that a done batch publishes to a Mirror.
	Publication *Publication

	// Stops and Rejections are the subscriber's answer. See StopBatch and Reject.
	Stops      []Stop
	Rejections []string
}

// A Publication brings a mirror up to date with a done batch. It comes in one or more
// deliveries of item_scraped and item_removed, and after any failure from its start again.
// An item's signal has the Batch and the Time that its export gives.
type Publication struct {
	// Time is when the batch became done. It identifies the publication.
	Time time.Time
	// Whole says that it has an item_scraped for all that the copy is to hold: the exported
	// items, and those whose Change is Unknown. Whatever else the copy has is removed.
	// Otherwise it has only what is new since the publication that was Mirrored.
	Whole bool
	// Offset counts the signals of its earlier deliveries. A subscriber that has not seen
	// that many, as after its own restart, must return an error.
	Offset int64
	// Last marks its last delivery, which may have no signals.
	Last bool
}

// Reject tells the user that an item could not be written, without holding up the
// others. It stays on show until the next Publication, which is then a Whole one.
func (d *Delivery) Reject(item *Item, reason string) {
	d.Rejections = append(d.Rejections, item.Source+" "+item.Key+": "+reason)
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
	// Fields and State are the task's.
	Fields spider.Fields
	State  string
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

// A ResponseProcessor sees each answer to a task's request, whatever its status, before recrawl judges it.
type ResponseProcessor interface {
	ProcessResponse(ctx context.Context, origin Origin, request *Request, answer *spider.Response) (Ruling, error)
}

// An ErrorProcessor sees each request of a task that got no answer.
type ErrorProcessor interface {
	ProcessError(ctx context.Context, origin Origin, request *Request, cause error) (Ruling, error)
}

// A Ruling says what becomes of an attempt. The zero value leaves that to the next plugin, and then to recrawl.
type Ruling struct {
	// Accept has the answer parsed, whatever its status.
	Accept bool
	// Retry, if set, is the reason for another attempt, and Skip the reason to end the task as skipped.
	Retry, Skip string
	// SetProxyAside and SetAccountAside rest what the request went by. The task goes on
	// by another without using up a retry. If there is no other, they are like Retry.
	SetProxyAside, SetAccountAside bool
}

// ErrUnavailable says, bare or wrapped, that an extension is down rather than
// that a page is bad. The page waits and is offered again.
var ErrUnavailable = errors.New("unavailable")
