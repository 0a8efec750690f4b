// Package batch runs a spider in batches on a Store.
//
// Kill the process at any moment and run again, and the batch ends with the
// same items and counts as if nothing had happened. That rests on the commit:
// one transaction that finishes a group of tasks, queues the tasks that they
// found, stores their items, updates the counts and journals the signals.
package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// The states of a batch.
const (
	Running = extensions.Running
	Done    = extensions.Done
	Held    = extensions.Held
	Stopped = extensions.Stopped
)

// A Record is the state, times and counts of one batch.
type Record struct {
	Spider string
	Number int
	State  extensions.State
	Reason string // why it ended

	Slot       time.Time // zero unless a schedule opened it
	StartedAt  time.Time
	FinishedAt time.Time
	Elapsed    time.Duration // without the time when nothing was running

	// Baseline is the newest batch that was done when this one opened, or 0.
	Baseline      int
	BaselineTasks int64
	Full          bool // no page is reused
	Incremental   bool

	Counts       extensions.Counts
	FailedChecks []string
	// Unknown counts the baseline's items whose pages were not read, and Removed its
	// other missing ones. Both are set when the batch has finished.
	Unknown, Removed int64
	// LinksLeft counts links to hosts out of scope, such as LeftHost.
	LinksLeft int64
	LeftHost  string

	// SourceDone is set once every first task is stored.
	SourceDone bool
	// FirstsLeft counts the first tasks that have not ended.
	FirstsLeft int64
	// Parked counts the groups of links that wait, by level. Those of a level up to
	// OpenLevel are settled once the first tasks have all ended.
	Parked    map[int]int64
	OpenLevel int
	// Linking lists the page rules that have given links.
	Linking []string
	// WasDone is set once it has been done, which a retry cannot take back.
	WasDone bool
	// Round counts retries. A worker commits only in the round it joined.
	Round int
	// Requeuing is set from a retry until the failed tasks are queued again.
	Requeuing bool
	// RoundStart is what max_pages and max_duration count from.
	RoundStart struct {
		Finished int64
		Elapsed  time.Duration
	}
	// Begun is set once a leader has worked on it.
	Begun bool
	// WorkedUntil is when Elapsed was last advanced.
	WorkedUntil time.Time
	LastSignal  int64

	// joinedAt is when the worker that holds this copy began, on a shared store.
	joinedAt time.Time
}

// Unfinished is the number of tasks that are queued or under way.
func (r *Record) Unfinished() int64 { return r.Counts.Tasks - r.Counts.Finished() }

func (r *Record) complete() bool {
	return r.SourceDone && r.Unfinished() == 0 && len(r.Parked) == 0 && !r.Requeuing
}

// openLevel returns the highest level of parked links that may be settled, or -1.
func (r *Record) openLevel() int {
	if !r.SourceDone || r.FirstsLeft > 0 {
		return -1
	}
	return r.OpenLevel
}

// ExpectedTasks guesses how many tasks the batch will have in the end.
func (r *Record) ExpectedTasks() int64 {
	if r.State != Running || r.complete() {
		return r.Counts.Tasks
	}
	return max(r.Counts.Tasks, r.BaselineTasks)
}

// EstimatedFinish assumes the speed so far. It is zero while that is unknown.
func (r *Record) EstimatedFinish() time.Time {
	finished := r.Counts.Finished()
	if r.State != Running || finished == 0 {
		return time.Time{}
	}
	left := r.Elapsed.Seconds() / float64(finished) * float64(r.ExpectedTasks()-finished)
	return r.WorkedUntil.Add(time.Duration(min(left, 1e9) * float64(time.Second)))
}

// comparedWith is the batch whose items decide what counts as a change.
func (r *Record) comparedWith() (batch int, exists bool) {
	if r.Incremental {
		return SoFar, true
	}
	return r.Baseline, r.Baseline != 0
}

// Exported is what to pass to Items for all that the spider has as of this batch.
func (r *Record) Exported() int {
	if r.Incremental {
		return SoFar
	}
	return r.Number
}

// SoFar stands for a batch number where items are read: it holds the newest
// state of every item that a done incremental batch has seen.
const SoFar = 0

// head is the spider's own state, which every change of a batch goes through.
type head struct {
	Newest  int
	Signals int64
	// Unfolded is a done incremental batch that is not in SoFar yet.
	Unfolded unfolded
}

type unfolded struct{ Batch, Round int }

const (
	headKey      = "head"
	recordPrefix = "batch/"
)

func recordKey(number int) string { return fmt.Sprintf("%s%010d", recordPrefix, number) }

// ErrNoBatch says that a batch does not exist, or no longer does.
var ErrNoBatch = errors.New("no such batch")

// Newest stands for the number of the newest batch.
const Newest = -1

func getRecord(r Reader, number int) (Record, error) {
	if number == Newest {
		h, _, err := getValue[head](r, 0, headKey)
		if err != nil {
			return Record{}, err
		}
		number = h.Newest
	}
	record, found, err := getValue[Record](r, 0, recordKey(number))
	if err == nil && !found {
		err = ErrNoBatch
	}
	return record, err
}

func newestDone(r Reader) (Record, error) {
	record, err := getRecord(r, Newest)
	if err != nil || record.WasDone {
		return record, err
	}
	// Only the newest batch can change, so its baseline is still the newest done.
	return getRecord(r, record.Baseline)
}

// Find returns a batch by its number or Newest, or ErrNoBatch.
func Find(ctx context.Context, store Store, number int) (Record, error) {
	return read(ctx, store, func(r Reader) (Record, error) { return getRecord(r, number) })
}

// NewestDone returns the newest batch that is done, or ErrNoBatch.
func NewestDone(ctx context.Context, store Store) (Record, error) {
	return read(ctx, store, newestDone)
}

// List returns the batches, oldest first.
func List(ctx context.Context, store Store) (records []Record, err error) {
	err = eachValue(ctx, store, 0, recordPrefix, func(_ string, record Record) { records = append(records, record) })
	return records, err
}
