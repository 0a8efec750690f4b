// Package plugintest runs an extension in a unit test, with no process, store or site.
package plugintest

import (
	"cmp"
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/spider"
)

// Stream is where a new harness's signals come from.
var Stream = extensions.Stream{Store: "store", Spider: "test"}

// A Harness calls an extension as recrawl would. An error fails the test.
type Harness struct {
	// Stream is where its signals come from. A test may change it.
	Stream extensions.Stream

	t         testing.TB
	extension any
	position  int64
	counters  spider.Counters
}

// New configures an extension with a JSON object, and closes it when the test ends.
func New(t testing.TB, extension any, settings string) *Harness {
	t.Helper()
	h := &Harness{Stream: Stream, t: t, extension: extension}
	if configurer, ok := extension.(plugin.Configurer); ok {
		err := configurer.Configure(t.Context(), plugin.Settings{Name: "test", Zone: time.UTC, JSON: []byte(settings)})
		h.check(err)
	}
	if closer, ok := extension.(plugin.Closer); ok {
		t.Cleanup(func() { h.check(closer.Close(context.Background())) })
	}
	return h
}

func (h *Harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// role returns the extension as an R, and fails the test if it is none.
func role[R any](h *Harness) R {
	h.t.Helper()
	played, ok := h.extension.(R)
	if !ok {
		h.t.Fatalf("%T is not a %T", h.extension, new(R))
	}
	return played
}

// Deliver numbers signals, puts them in batch 1 and at this moment unless they
// say otherwise, and delivers those that the extension subscribes to. It
// returns the batches that the extension asked to stop.
func (h *Harness) Deliver(signals ...extensions.Signal) []extensions.Stop {
	h.t.Helper()
	stops, err := h.TryDeliver(signals...)
	h.check(err)
	return stops
}

// TryDeliver is Deliver for a delivery that may fail. After a failure the next
// signals get the same numbers again.
func (h *Harness) TryDeliver(signals ...extensions.Signal) (stops []extensions.Stop, err error) {
	h.t.Helper()
	delivery, err := h.deliver(nil, signals)
	return delivery.Stops, err
}

// Publish gives a Mirror the items of a done batch, as a whole publication at this
// moment, and returns its rejections. See [extensions.Publication].
func (h *Harness) Publish(items ...extensions.Signal) (rejections []string) {
	h.t.Helper()
	now := time.Now().Truncate(time.Millisecond)
	first, err := h.deliver(&extensions.Publication{Time: now, Whole: true}, items)
	h.check(err)
	last, err := h.deliver(&extensions.Publication{Time: now, Whole: true, Offset: int64(len(first.Signals)), Last: true}, nil)
	h.check(err)
	return append(first.Rejections, last.Rejections...)
}

// Subscription returns what the extension subscribes to now.
func (h *Harness) Subscription() extensions.Subscription {
	h.t.Helper()
	subscription, err := h.subscribe()
	h.check(err)
	return subscription
}

func (h *Harness) subscribe() (extensions.Subscription, error) {
	if selective, ok := h.extension.(extensions.Selective); ok {
		return selective.Subscribe(h.t.Context(), h.Stream)
	}
	return extensions.Subscription{}, nil
}

func (h *Harness) deliver(publication *extensions.Publication, signals []extensions.Signal) (*extensions.Delivery, error) {
	h.t.Helper()
	delivery := &extensions.Delivery{
		Stream: h.Stream, After: h.position, Through: h.position + int64(len(signals)), Publication: publication,
	}
	subscription, err := h.subscribe()
	if err != nil {
		return delivery, err
	}
	for i, s := range signals {
		s.Spider = h.Stream.Spider
		s.Number = h.position + int64(i) + 1
		s.Batch = cmp.Or(s.Batch, 1)
		s.Time = cmp.Or(s.Time, time.Now())
		if subscription.Wants(s.Kind) {
			delivery.Signals = append(delivery.Signals, s)
		}
	}
	err = role[extensions.Subscriber](h).Receive(h.t.Context(), delivery)
	if err == nil {
		h.position = delivery.Through
	}
	return delivery, err
}

// Scraped returns the signal of an item that was added.
func Scraped(source, key string, fields spider.Fields) extensions.Signal {
	item := &extensions.Item{Source: source, Key: key, Change: extensions.Added, Fields: fields}
	return extensions.Signal{Kind: extensions.ItemScraped, Item: item}
}

func origin(url string) extensions.Origin {
	return extensions.Origin{Spider: Stream.Spider, Batch: 1, URL: url}
}

// Item passes an item through the items role.
func (h *Harness) Item(fields spider.Fields) spider.Item {
	h.t.Helper()
	item := spider.Item{Fields: fields}
	h.check(role[extensions.ItemProcessor](h).ProcessItem(h.context(), origin("https://shop.example/"), &item))
	return item
}

// Request passes a GET through the requests role.
func (h *Harness) Request(url string) extensions.Request {
	h.t.Helper()
	request := *get(url)
	h.check(role[extensions.RequestProcessor](h).ProcessRequest(h.context(), origin(url), &request))
	return request
}

// Answer shows the requests role an answer to a GET.
func (h *Harness) Answer(url string, status int, body string) extensions.Ruling {
	h.t.Helper()
	answer := &spider.Response{Task: spider.Task{URL: url}, URL: url, Status: status, Header: http.Header{}, Body: []byte(body)}
	ruling, err := role[extensions.ResponseProcessor](h).ProcessResponse(h.context(), origin(url), get(url), answer)
	h.check(err)
	return ruling
}

// NoAnswer shows the requests role a GET that got no answer.
func (h *Harness) NoAnswer(url string, cause error) extensions.Ruling {
	h.t.Helper()
	ruling, err := role[extensions.ErrorProcessor](h).ProcessError(h.context(), origin(url), get(url), cause)
	h.check(err)
	return ruling
}

func get(url string) *extensions.Request {
	return &extensions.Request{Method: http.MethodGet, URL: url, Header: http.Header{}, Attempt: 1}
}

// Counters returns what the extension has told spider.Count so far.
func (h *Harness) Counters() map[string]int64 { return h.counters.Counts() }

func (h *Harness) context() context.Context { return h.counters.Context(h.t.Context()) }

type queue []spider.Task

func (q *queue) Add(task spider.Task) error {
	*q = append(*q, task)
	return nil
}

func (q *queue) Flush() error { return nil }

// Tasks returns a spider's first tasks.
func (h *Harness) Tasks() []spider.Task {
	h.t.Helper()
	var tasks queue
	h.check(role[spider.Spider](h).Start(h.t.Context(), &tasks))
	return tasks
}

// Parse gives a spider a page as the answer to a task.
func (h *Harness) Parse(task spider.Task, body string) spider.Result {
	h.t.Helper()
	page := &spider.Response{Task: task, URL: task.URL, Status: http.StatusOK, Header: http.Header{}, Body: []byte(body)}
	result, err := role[spider.Spider](h).Parse(h.context(), page)
	h.check(page.Err())
	h.check(err)
	return result
}
