package spider

import "time"

// The cbor tags are the stored format: never reuse a number.

// A Task is one request to make. Within a batch it is identified by Method,
// URL, Body and Page, and a first task by its Fields too. A session id in the URL or
// the Body does not count: see WithoutSessionID.
type Task struct {
	URL    string            `cbor:"1,keyasint,omitempty"`
	Method string            `cbor:"2,keyasint,omitempty"` // default GET, or POST with a Body
	Body   string            `cbor:"3,keyasint,omitempty"`
	Header map[string]string `cbor:"4,keyasint,omitempty"` // sent to the host of URL only

	// Page names the rule or callback that parses the answer.
	Page string `cbor:"5,keyasint,omitempty"`
	// Fields are the row that a first task came from, or what a link carries.
	Fields Fields `cbor:"6,keyasint,omitempty"`
	// Priority orders the tasks of one host, higher first.
	Priority int `cbor:"7,keyasint,omitempty"`

	// Partial is an item that this task's page completes. It is stored as it
	// is if the page is gone or may not be fetched.
	Partial *Item `cbor:"8,keyasint,omitempty"`
	// State is the spider's own note to the page, such as a paging cursor.
	State string `cbor:"9,keyasint,omitempty"`

	// Stamp stands for the page's content. While it is unchanged and not
	// empty, the last result is reused without a request.
	Stamp string `cbor:"10,keyasint,omitempty"`
	// FreshFor reuses a result of at most this age without a request.
	FreshFor time.Duration `cbor:"11,keyasint,omitempty"`
	// Listing marks a page that an incremental spider fetches in every batch
	// even though it has no links.
	Listing bool `cbor:"12,keyasint,omitempty"`

	// UntilSeen marks a link to the next page of a list. An incremental spider follows it only if
	// its own page has a link or an item that no earlier batch had.
	UntilSeen bool `cbor:"24,keyasint,omitempty"`

	// Render loads the page in a browser, until an element matches WaitFor.
	Render  bool   `cbor:"13,keyasint,omitempty"`
	WaitFor string `cbor:"14,keyasint,omitempty"`

	// Route is the fragment of the URL, if it starts with #/ or #!. It tells tasks apart,
	// and a browser is given it. A first task takes it from its URL; for a link, see RouteOf.
	Route string `cbor:"18,keyasint,omitempty"`

	// Referer is the URL of the page that led here, or only its path if that page has the
	// origin of URL. The engine sets it for links. A result must not depend on it.
	Referer string `cbor:"22,keyasint,omitempty"`
	// ReferrerPolicy, such as "no-referrer", says how much of Referer is sent. A link
	// without one takes its page's. The default is "strict-origin-when-cross-origin".
	ReferrerPolicy string `cbor:"23,keyasint,omitempty"`

	// Identity, if set, identifies the task in place of its Method, URL, Body and Page.
	Identity string `cbor:"25,keyasint,omitempty"`

	// Row says where a first task came from, for its error: "ids.csv row 7".
	Row string `cbor:"15,keyasint,omitempty"`
	// Invalid fails a first task with this message and no request.
	Invalid string `cbor:"16,keyasint,omitempty"`
	// Incidental names the Fields of a first task that do not identify it.
	Incidental []string `cbor:"-"`
	// Untrusted marks a first task whose host was named by a remote document.
	// It gets no configured secrets and may not be a private address.
	Untrusted bool `cbor:"17,keyasint,omitempty"`
}

// unreadListRow is the Row of a task that UnreadList made. It is stored, so it must not change.
const unreadListRow = "unread list of tasks"

// UnreadList returns a first task that fails in place of a part of the task source,
// such as one sitemap of an index. Nothing says which tasks that part holds, so the
// earlier items that the batch does not reach are unknown, and not removed.
func UnreadList(url string, cause error) Task {
	return Task{URL: url, Row: unreadListRow, Invalid: cause.Error()}
}

// IsUnreadList reports whether UnreadList made the task.
func (t *Task) IsUnreadList() bool { return t.Row == unreadListRow }

// An Item is one extracted record.
type Item struct {
	Fields Fields `cbor:"1,keyasint,omitempty"`

	// Source labels the item in the stats, in place of the spider's source.
	Source string `cbor:"2,keyasint,omitempty"`
	// Key names the fields that identify the item, in place of the spider's
	// key. Such items are a kind of their own for each Page.
	Key []string `cbor:"3,keyasint,omitempty"`
	// Ignore names fields whose change alone does not make the item changed.
	Ignore []string `cbor:"4,keyasint,omitempty"`
	// Drop, if set, is the reason to count the item as dropped.
	Drop string `cbor:"5,keyasint,omitempty"`

	// Page and Place default to the task's page rule, and to the task and the
	// item's position on its page. Place is the key of an item that has none.
	Page  string `cbor:"6,keyasint,omitempty"`
	Place string `cbor:"7,keyasint,omitempty"`
	// Position counts from 1. Set it where a page gives both items and partial
	// ones, which are otherwise numbered after them.
	Position int `cbor:"-"`
}

// A Result is all that one page gives.
type Result struct {
	Items []Item
	Tasks []Task
	Notes []Note
	// Counters is filled in by the engine, with what Parse has told Count.
	Counters map[string]int64
	// Transient marks a result that depends on the time of reading, such as
	// "3 hours ago". It is never reused.
	Transient bool
	// Empty says that the page has nothing of what was looked for, as when a product
	// is delisted. Its task is skipped, and the items that it once gave are unknown.
	Empty bool
}

// AddItem adds an item made of alternating names and values, as NewFields does.
func (r *Result) AddItem(namesAndValues ...any) {
	r.Items = append(r.Items, Item{Fields: NewFields(namesAndValues...)})
}

// Follow adds a task for the link of each node, to be parsed as page.
func (r *Result) Follow(links Nodes, page string) {
	for _, node := range links {
		if url, ok := node.Link(); ok {
			r.Tasks = append(r.Tasks, Task{URL: url, Page: page})
		}
	}
}

// A Note says that a field had no usable value on a page. Notes are counted
// for the summary of a batch.
type Note struct {
	Field string `cbor:"1,keyasint,omitempty"`
	// Problem is the same for every page that has it: "empty".
	Problem string `cbor:"2,keyasint,omitempty"`
	// Detail is an example or a hint.
	Detail string `cbor:"3,keyasint,omitempty"`
}
