package state

import (
	"fmt"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// Limits that keep every row within what both stores can hold.
const (
	// MaxRow bounds an item, a task or a cached page.
	MaxRow       = 8 << 20
	MaxErrorText = 8 << 10
	MaxReason    = 200
)

// invalidHost is the queue of the tasks that fail without a request. No URL has such a host.
const invalidHost = "<invalid>"

// A Task is a spider's task as a batch holds it.
type Task struct {
	spider.Task `cbor:"1,keyasint"`

	ID    store.TaskID `cbor:"-"`
	Depth int          `cbor:"2,keyasint,omitempty"`
	Trust fetch.Trust  `cbor:"3,keyasint,omitempty"`

	// Links is set if the task makes no request, and stands for deferred links whose
	// partial items the pipeline refused. State is then the URL of their page.
	Links []spider.Task `cbor:"4,keyasint,omitempty"`

	// Error and Attempts say how it ended, if it failed or was skipped.
	Error    string `cbor:"5,keyasint,omitempty"`
	Attempts int    `cbor:"6,keyasint,omitempty"`
	// Failure is its last such end. It stays set while the task is retried.
	Failure *extensions.Failure `cbor:"7,keyasint,omitempty"`
	// StandIns are the items that the spider's failure hook gave for it.
	StandIns []store.ItemID `cbor:"8,keyasint,omitempty"`
	// Empty says that it was skipped because no selector matched its page.
	Empty bool `cbor:"9,keyasint,omitempty"`
	// Carries counts the earlier batches in which it ended without a result.
	Carries int `cbor:"10,keyasint,omitempty"`
	// Suspect says that its page was empty in a batch that was not published.
	Suspect bool `cbor:"11,keyasint,omitempty"`

	// Archived says that a reparse queued it only because its page is kept.
	Archived bool `cbor:"12,keyasint,omitempty"`

	// claimed is the row that it was claimed as, without the Data.
	claimed store.TaskRow
}

// DecodeTask reads a task from its row.
func DecodeTask(row store.TaskRow) (*Task, error) {
	task, err := decode[Task](row.Data)
	task.ID = row.ID
	task.claimed = row
	task.claimed.Data = nil
	return &task, err
}

// Claimed returns the row by which the store knows a claimed task.
func (t *Task) Claimed() store.TaskRow { return t.claimed }

// IsFirst reports whether the task came from the task source.
func (t *Task) IsFirst() bool { return t.Depth == 0 && t.Links == nil }

// Encode returns the row that queues the task. It refuses one above MaxRow.
func (t *Task) Encode() (store.TaskRow, error) {
	row := store.TaskRow{ID: t.ID, Host: invalidHost, Priority: t.Priority, Data: encode(t)}
	if t.Invalid == "" {
		row.Host = spider.Host(t.URL)
	}
	if len(row.Data) > MaxRow {
		return row, errTaskTooLarge
	}
	return row, nil
}

var errTaskTooLarge = fmt.Errorf("a task with its fields is larger than the limit of %d MiB", MaxRow>>20)
