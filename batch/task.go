package batch

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// Limits that keep every row within what both stores can hold.
const (
	maxURL       = 32 << 10
	maxRow       = 8 << 20 // an item or a task
	maxPageBytes = 32 << 20
	maxErrorText = 8 << 10
)

// Queues for tasks that make no request. No URL has such a host.
const (
	invalidHost  = "<invalid>"
	parkedPrefix = "<parked>"
)

func parkedHost(level int) string { return parkedPrefix + strconv.Itoa(level) }

func parkedLevel(host string) (level int, isParked bool) {
	digits, isParked := strings.CutPrefix(host, parkedPrefix)
	if isParked {
		level, _ = strconv.Atoi(digits) // parkedHost wrote them
	}
	return level, isParked
}

// A queued task is the Data of a TaskRow.
type queued struct {
	Task  spider.Task `cbor:"1,keyasint"`
	Depth int         `cbor:"2,keyasint,omitempty"`
	Trust fetch.Trust `cbor:"3,keyasint,omitempty"`

	// Parked holds the links of the page at Task.State that could not be settled
	// yet. Such a row is not a task: it is not counted, and only settles them.
	Parked []spider.Task `cbor:"4,keyasint,omitempty"`

	// How it ended, if it failed or was skipped.
	Error    string              `cbor:"5,keyasint,omitempty"`
	Attempts int                 `cbor:"6,keyasint,omitempty"`
	Failure  *extensions.Failure `cbor:"7,keyasint,omitempty"`
	// StandIns are the items that the spider's failure hook gave for it.
	StandIns []ItemID `cbor:"8,keyasint,omitempty"`
}

// A task is claimed by this worker. One goroutine has it at a time.
type task struct {
	queued
	row  TaskRow
	home *lane // of its own host; a redirect takes it to others

	memory      *memory // nil unless it is valid for this task
	fingerprint uint64

	hop        *fetch.Request // set while it follows a redirect
	attempts   int
	uncounted  int // attempts that were not the task's fault
	recoveries int // of its host, at its last failure
	throttled  bool
	due        time.Time
	probing    bool // it only tests whether its host is up
}

// normalize makes a task as it is identified and stored. It returns an error
// for a URL that is not http or https, and sets Invalid for any other fault.
func normalize(t *spider.Task, base string, secrets *secret.Set) error {
	url, err := spider.JoinURL(base, t.URL)
	if err != nil {
		return err
	}
	if len(url) > maxURL {
		url, t.Invalid = clip(url, 1<<10), fmt.Sprintf("the URL is longer than %d KiB", maxURL>>10)
	}
	if t.Fields != "" {
		if t.Fields, err = spider.ParseFields([]byte(t.Fields)); err != nil {
			t.Invalid = "the task's fields: " + err.Error()
		}
	}
	t.URL, t.Method = url, strings.ToUpper(t.Method)
	if t.Method == "" && t.Body != "" {
		t.Method = http.MethodPost
	}
	t.Method = cmp.Or(t.Method, http.MethodGet)
	if secrets != nil {
		t.URL, t.Body, t.Fields = secrets.Mask(t.URL), secrets.Mask(t.Body), maskFields(t.Fields, secrets)
	}
	return nil
}

// maskFields leaves numbers alone, which a placeholder would turn into bad JSON.
func maskFields(fields spider.Fields, secrets *secret.Set) spider.Fields {
	masked := secrets.Mask(string(fields))
	if masked == string(fields) {
		return fields
	}
	if parsed, err := spider.ParseFields([]byte(masked)); err == nil {
		return parsed
	}
	return fields
}

// firstTask never fails: a bad row becomes a task that fails alone.
func firstTask(t spider.Task, secrets *secret.Set) (queued, TaskRow) {
	q := queued{Task: t, Trust: fetch.Own}
	if t.Untrusted {
		q.Trust = 0
	}
	if t.Invalid == "" {
		err := normalize(&q.Task, "", secrets)
		if err == nil {
			if _, fragment, _ := strings.Cut(t.URL, "#"); strings.HasPrefix(fragment, "/") || strings.HasPrefix(fragment, "!") {
				q.Task.Route = "#" + secrets.Mask(strings.TrimSpace(fragment))
			}
			variant := q.Task.Route
			if sum := hashFields(q.Task.Fields, t.Incidental); sum != 0 {
				variant += strconv.FormatUint(sum, 36)
			}
			var row TaskRow
			if row, err = q.toRow(taskID(&q.Task, variant)); err == nil {
				return q, row
			}
		}
		t.Invalid = err.Error()
	}

	q.Task = spider.Task{
		URL: clip(secrets.Mask(t.URL), 1<<10), Page: t.Page, Row: t.Row,
		Invalid: clip(secrets.Mask(t.Invalid), maxErrorText),
	}
	if len(t.Fields) < maxRow/2 {
		q.Task.Fields = maskFields(t.Fields, secrets)
	}
	return q, TaskRow{ID: taskID(&q.Task, t.Row+q.Task.Invalid), Host: invalidHost, Data: encode(&q)}
}

func (q *queued) isFirst() bool { return q.Depth == 0 && q.Parked == nil }

func (q *queued) toRow(id TaskID) (TaskRow, error) {
	row := TaskRow{ID: id, Host: spider.Host(q.Task.URL), Priority: q.Task.Priority, Data: encode(q)}
	if q.Task.Invalid != "" {
		row.Host = invalidHost
	}
	if len(row.Data) > maxRow {
		return row, fmt.Errorf("a task with its fields is larger than the limit of %d MiB", maxRow>>20)
	}
	return row, nil
}

// linkID gives each partial item a task of its own, even on a shared page.
func linkID(link *spider.Task) TaskID {
	if link.Partial != nil {
		return taskID(link, link.Partial.Place)
	}
	return taskID(link, "")
}

// linkSize is about what a link takes to store.
func linkSize(link *spider.Task) int {
	size := len(link.URL) + len(link.Body) + len(link.Fields) + len(link.State) + len(link.Page)
	if link.Partial != nil {
		size += len(link.Partial.Fields)
	}
	return size
}

// request returns the task's next hop, with validators if that hop is the one
// that gave the remembered result.
func (t *task) request() *fetch.Request {
	request := fetch.Request{Method: t.Task.Method, URL: t.Task.URL, Body: t.Task.Body, Header: t.Task.Header, Trust: t.Trust}
	if t.hop != nil {
		request = *t.hop
	}
	if m := t.memory; m != nil && request.Method == http.MethodGet && request.URL == m.finalURL(t) {
		request.IfNoneMatch, request.IfModifiedSince = m.ETag, m.LastModified
	}
	return &request
}

func (t *task) origin(record *Record, url string) extensions.Origin {
	return extensions.Origin{Spider: record.Spider, Batch: record.Number, URL: url, Page: t.Task.Page, Fields: t.Task.Fields}
}
