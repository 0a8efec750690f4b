// Package extensions holds the signals of a crawl, and one small interface for each
// role that an extension can play. The same Go value serves in process or, through
// package plugin, in a process of its own.
package extensions

import (
	"time"

	"github.com/recrawl/recrawl/spider"
)

// Kind names a signal.
type Kind string

// The signals, with the payload that each carries.
const (
	SpiderOpened     Kind = "spider_opened"     // Status; always a batch's first
	SpiderResumed    Kind = "spider_resumed"    // Status; after an interruption or a retry
	ResponseReceived Kind = "response_received" // Response; a task's last answer
	ItemScraped      Kind = "item_scraped"      // Item
	ItemDropped      Kind = "item_dropped"      // Item, with a Reason
	ItemRemoved      Kind = "item_removed"      // Item; only with Subscription.Removed
	SpiderError      Kind = "spider_error"      // Task; its parse failed
	TaskDone         Kind = "task_done"         // Task; done, gone or skipped
	TaskFailed       Kind = "task_failed"       // Task
	Progress         Kind = "progress"          // Status; every few seconds
	SpiderClosed     Kind = "spider_closed"     // Status; again after each retry
	BatchAccepted    Kind = "batch_accepted"    // Status
	SlotMissed       Kind = "slot_missed"       // Status, with Slot and Reason; batch 0
)

// Kinds lists every signal.
var Kinds = []Kind{
	SpiderOpened, SpiderResumed, ResponseReceived, ItemScraped, ItemDropped, ItemRemoved,
	SpiderError, TaskDone, TaskFailed, Progress, SpiderClosed, BatchAccepted, SlotMissed,
}

// The cbor tags are the journal's format: never reuse a number.

// A Signal is a numbered fact about a batch. Exactly one payload is set.
type Signal struct {
	Kind   Kind      `cbor:"1,keyasint"`
	Spider string    `cbor:"-"`
	Batch  int       `cbor:"-"`
	Number int64     `cbor:"-"` // from 1, over all batches of the spider
	Time   time.Time `cbor:"-"` // in the configured zone
	// Elapsed is how long the batch had been running, without downtime.
	Elapsed time.Duration `cbor:"-"`

	Status   *Status   `cbor:"2,keyasint,omitempty"`
	Response *Response `cbor:"3,keyasint,omitempty"`
	Item     *Item     `cbor:"4,keyasint,omitempty"`
	Task     *Task     `cbor:"5,keyasint,omitempty"`
}

// Day returns the day that the report counts the signal under, such as "2027-01-04".
func (s *Signal) Day() string { return s.Time.Format(time.DateOnly) }

// In puts the signal's times in a zone.
func (s *Signal) In(zone *time.Location) {
	s.Time = s.Time.In(zone)
	if s.Status == nil {
		return
	}
	for _, at := range []*time.Time{&s.Status.Slot, &s.Status.Started, &s.Status.EstimatedFinish, &s.Status.NextSlot} {
		if !at.IsZero() {
			*at = at.In(zone)
		}
	}
}

// State is where a batch stands.
type State string

// The states of a batch.
const (
	Running State = "running"
	Done    State = "done"
	Held    State = "held" // it finished, but a check failed
	Stopped State = "stopped"
)

// Status describes a batch at the time of a signal.
type Status struct {
	State    State     `cbor:"1,keyasint,omitempty"`
	Reason   string    `cbor:"2,keyasint,omitempty"`
	Slot     time.Time `cbor:"3,keyasint,omitzero"` // zero if no schedule opened it
	Baseline int       `cbor:"4,keyasint,omitempty"`
	Counts   Counts    `cbor:"5,keyasint,omitzero"`

	// EstimatedFinish and NextSlot are zero when unknown.
	EstimatedFinish time.Time `cbor:"6,keyasint,omitzero"`
	NextSlot        time.Time `cbor:"7,keyasint,omitzero"`

	FailedChecks []string `cbor:"8,keyasint,omitempty"`
	// EmptySources had items in the baseline and have none at the close.
	EmptySources []string `cbor:"9,keyasint,omitempty"`

	// PassedOnFrom is set in spider_closed if held or stopped batches have passed their
	// items on to this one. They are those from this number up to the one before.
	PassedOnFrom int `cbor:"10,keyasint,omitempty"`
	// GivenUp counts the tasks that have failed in so many batches that they pass on to no other.
	GivenUp int64 `cbor:"11,keyasint,omitempty"`

	// Counters are the batch's totals of spider.Count. Progress leaves them out.
	Counters map[string]int64 `cbor:"12,keyasint,omitempty"`
	// Started is when the batch opened.
	Started time.Time `cbor:"13,keyasint,omitzero"`
}

// Overruns reports whether the batch is expected to finish after its next slot.
func (s *Status) Overruns() bool { return !s.NextSlot.IsZero() && s.EstimatedFinish.After(s.NextSlot) }

// Counts are the totals of a batch.
type Counts struct {
	Tasks   int64 `cbor:"1,keyasint,omitempty" json:"tasks"`
	Done    int64 `cbor:"2,keyasint,omitempty" json:"done"`
	Failed  int64 `cbor:"3,keyasint,omitempty" json:"failed"`
	Gone    int64 `cbor:"4,keyasint,omitempty" json:"gone"`
	Skipped int64 `cbor:"5,keyasint,omitempty" json:"skipped"`

	Items   int64 `cbor:"6,keyasint,omitempty" json:"items"`
	Added   int64 `cbor:"7,keyasint,omitempty" json:"added"`
	Changed int64 `cbor:"8,keyasint,omitempty" json:"changed"`
	Dropped int64 `cbor:"9,keyasint,omitempty" json:"dropped"`

	UnchangedPages int64 `cbor:"10,keyasint,omitempty" json:"unchanged_pages"`
	Bytes          int64 `cbor:"11,keyasint,omitempty" json:"bytes"`
}

// Finished is the number of tasks that have ended, in any way.
func (c Counts) Finished() int64 { return c.Done + c.Failed + c.Gone + c.Skipped }

// A Response is the answer that ended a task. Answers that were retried or
// redirected are left out, so that counts do not depend on kills.
type Response struct {
	URL       string        `cbor:"1,keyasint,omitempty"`
	Source    string        `cbor:"2,keyasint,omitempty"`
	Status    int           `cbor:"3,keyasint,omitempty"`
	Bytes     int64         `cbor:"4,keyasint,omitempty"` // of the body, as sent
	Duration  time.Duration `cbor:"5,keyasint,omitempty"`
	Unchanged bool          `cbor:"6,keyasint,omitempty"`
}

// Change says how an item differs from the baseline.
type Change string

// The changes of an item.
const (
	Added     Change = "added"
	Changed   Change = "changed"
	Unchanged Change = "unchanged"
	Removed   Change = "removed"
	Unknown   Change = "unknown" // missing, but a page that leads to it was not read
)

// An Item was stored, dropped or removed. Source, Kind and Key identify it.
type Item struct {
	Source string `cbor:"1,keyasint,omitempty"`
	Kind   string `cbor:"2,keyasint,omitempty"` // the page rule, if that has its own key
	Key    string `cbor:"3,keyasint,omitempty"`
	Page   string `cbor:"4,keyasint,omitempty"`
	URL    string `cbor:"5,keyasint,omitempty"`
	Change Change `cbor:"6,keyasint,omitempty"`
	Reason string `cbor:"7,keyasint,omitempty"`
	// Version is a hash of the fields, and Size their length as JSON.
	Version uint64 `cbor:"8,keyasint,omitempty"`
	Size    int    `cbor:"9,keyasint,omitempty"`
	// Fields are set in item_scraped and item_removed with Subscription.ItemFields.
	Fields spider.Fields `cbor:"-"`
}

// Outcome says how a task ended.
type Outcome string

// The ends of a task.
const (
	OutcomeDone    Outcome = "done"
	OutcomeGone    Outcome = "gone"    // 404 or 410
	OutcomeSkipped Outcome = "skipped" // by robots.txt or a plugin, or no selector matched its page
	OutcomeFailed  Outcome = "failed"
)

// A Task has ended.
type Task struct {
	URL      string        `cbor:"1,keyasint,omitempty"`
	Source   string        `cbor:"2,keyasint,omitempty"`
	Page     string        `cbor:"3,keyasint,omitempty"`
	Fields   spider.Fields `cbor:"4,keyasint,omitempty"`
	Outcome  Outcome       `cbor:"5,keyasint,omitempty"`
	Attempts int           `cbor:"6,keyasint,omitempty"`
	Error    string        `cbor:"7,keyasint,omitempty"`
	// First is set for a task that came from the task source, not from a link.
	First bool `cbor:"8,keyasint,omitempty"`
	// Retried is the earlier failure that this end replaces, after a retry.
	Retried *Failure `cbor:"9,keyasint,omitempty"`
	// Counters are what spider.Count was told while the task ran.
	Counters map[string]int64 `cbor:"10,keyasint,omitempty"`
}

// A Failure says when and under which source a task was counted as failed.
type Failure struct {
	Time   time.Time `cbor:"1,keyasint"`
	Source string    `cbor:"2,keyasint,omitempty"`
}
