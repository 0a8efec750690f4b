// Package state decides what the rows of a store mean: batches, their tasks and
// items, the page cache and the journal.
//
// Kill the process at any moment and run again, and a batch ends with the same
// items and counts as if nothing had happened. That rests on the commit: one
// transaction that finishes a group of tasks, queues the tasks that they found,
// stores their items, updates the counts and journals the signals.
package state

import (
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// A Record is the state, times and counts of one batch.
type Record struct {
	Spider string           `cbor:"1,keyasint,omitempty"`
	Number int              `cbor:"2,keyasint,omitempty"`
	State  extensions.State `cbor:"3,keyasint,omitempty"`
	Reason string           `cbor:"4,keyasint,omitempty"` // why it ended

	Slot       time.Time     `cbor:"5,keyasint,omitzero"` // zero unless a schedule opened it
	StartedAt  time.Time     `cbor:"6,keyasint,omitzero"`
	FinishedAt time.Time     `cbor:"7,keyasint,omitzero"`
	Elapsed    time.Duration `cbor:"8,keyasint,omitempty"` // without the time when nothing was running
	// WorkedUntil is when a worker last advanced Elapsed.
	WorkedUntil time.Time `cbor:"9,keyasint,omitzero"`

	// Baseline is the newest batch that was done when this one opened, or 0.
	Baseline    int  `cbor:"10,keyasint,omitempty"`
	Full        bool `cbor:"11,keyasint,omitempty"` // no cached page is reused
	Incremental bool `cbor:"12,keyasint,omitempty"`

	Counts       extensions.Counts `cbor:"13,keyasint,omitzero"`
	FailedChecks []string          `cbor:"14,keyasint,omitempty"`
	// Unknown counts the baseline's items whose pages were not read, and Removed its
	// other missing ones. Both are set when the batch has finished.
	Unknown int64 `cbor:"15,keyasint,omitempty"`
	Removed int64 `cbor:"16,keyasint,omitempty"`
	// LinksLeft counts the links that were not followed because their host is out of
	// scope. LeftHost is one of those hosts.
	LinksLeft int64  `cbor:"17,keyasint,omitempty"`
	LeftHost  string `cbor:"18,keyasint,omitempty"`

	// SourceDone is set once every first task is stored.
	SourceDone bool `cbor:"19,keyasint,omitempty"`
	// LastSignal is the number of the batch's newest signal.
	LastSignal int64 `cbor:"20,keyasint,omitempty"`

	// EmptyPages counts the skipped tasks on whose page no selector matched.
	EmptyPages int64 `cbor:"21,keyasint,omitempty"`
	// GivenUp counts the tasks that ended without a result for the last time, after
	// being carried from batch to batch.
	GivenUp int64 `cbor:"22,keyasint,omitempty"`

	// Reuse says which kept pages the batch reads, and KeptPages counts the done tasks that read one.
	Reuse     Reuse `cbor:"23,keyasint,omitzero"`
	KeptPages int64 `cbor:"24,keyasint,omitempty"`

	// Wait is set while a running batch finishes no task.
	Wait Wait `cbor:"25,keyasint,omitzero"`

	// Counters are the totals of spider.Count.
	Counters map[string]int64 `cbor:"26,keyasint,omitempty"`

	work bookkeeping
}

// A Wait says since when a batch has finished no task, and what it waits for, if its leader knows.
type Wait struct {
	Since time.Time `cbor:"1,keyasint,omitzero"`
	// Host is one that fails, and Plugin says that one is down. Cause is its error.
	Host   string `cbor:"2,keyasint,omitempty"`
	Plugin bool   `cbor:"3,keyasint,omitempty"`
	Cause  string `cbor:"4,keyasint,omitempty"`
}

// IsPublished reports whether the batch is done, or was before a retry.
func (r *Record) IsPublished() bool { return r.work.WasDone }

// IsAtLimit reports whether max_pages or max_duration stopped the batch.
func (r *Record) IsAtLimit() bool { return r.work.AtLimit }

// bookkeeping is the part of a record that only this package reads.
type bookkeeping struct {
	// BaselineTasks is how many tasks the baseline had.
	BaselineTasks int64 `cbor:"40,keyasint,omitempty"`
	// FirstTasksLeft counts the first tasks that have not ended.
	FirstTasksLeft int64 `cbor:"41,keyasint,omitempty"`
	// Deferred counts the pages whose links are deferred, by level.
	Deferred map[int]int64 `cbor:"42,keyasint,omitempty"`
	// ReleasedLevel is the deepest level whose deferred links need wait no longer.
	ReleasedLevel int `cbor:"43,keyasint,omitempty"`
	// LinkingRules lists the page rules that have given links.
	LinkingRules []string `cbor:"44,keyasint,omitempty"`
	// WasDone is set once the batch has been done, which a retry cannot take back.
	WasDone bool `cbor:"45,keyasint,omitempty"`
	// Round counts retries. A worker commits only in the round that it joined.
	Round int `cbor:"46,keyasint,omitempty"`
	// Requeuing is set from a retry until the failed tasks are queued again.
	Requeuing bool `cbor:"47,keyasint,omitempty"`
	// RoundStart is what max_pages and max_duration count from.
	RoundStart roundStart `cbor:"48,keyasint,omitzero"`
	// Begun is set once a leader has worked on the batch.
	Begun bool `cbor:"49,keyasint,omitempty"`
	// Retrying counts the failed tasks that are queued again. While the batch is not
	// running, they count as failed.
	Retrying int64 `cbor:"50,keyasint,omitempty"`
	// Accepted says that the user made it done, and AtLimit that max_pages or max_duration stopped it.
	Accepted bool `cbor:"51,keyasint,omitempty"`
	AtLimit  bool `cbor:"52,keyasint,omitempty"`

	// Rules, Keyless, FromQueue and MarksDone are those of the Plan that it began with.
	Rules     string `cbor:"53,keyasint,omitempty"`
	Keyless   bool   `cbor:"58,keyasint,omitempty"`
	FromQueue bool   `cbor:"54,keyasint,omitempty"`
	MarksDone bool   `cbor:"55,keyasint,omitempty"`
	// FeedRules lists the page rules of an incremental batch whose pages show other items as time passes.
	FeedRules []string `cbor:"56,keyasint,omitempty"`
	Handover  handover `cbor:"57,keyasint,omitzero"`
	// SourceID is that of the Plan that it began with. ListsFirstTasks says that a reparse can take its first tasks.
	SourceID        string `cbor:"59,keyasint,omitempty"`
	ListsFirstTasks bool   `cbor:"60,keyasint,omitempty"`
}

type roundStart struct {
	Finished int64         `cbor:"1,keyasint,omitempty"`
	Elapsed  time.Duration `cbor:"2,keyasint,omitempty"`
}

// A storedRecord has the fields of both of its parts, side by side.
type storedRecord struct {
	Record
	bookkeeping
}

func (s *storedRecord) record() Record {
	s.work = s.bookkeeping
	return s.Record
}

// Unfinished is the number of tasks that are queued or under way.
func (r *Record) Unfinished() int64 { return r.Counts.Tasks - r.Counts.Finished() }

// Complete reports whether the batch has no work left.
func (r *Record) Complete() bool {
	return r.isIdle() && r.work.Handover.Reread.From == 0 && !r.Reuse.ArchiveLeft
}

// isIdle reports whether every task so far has ended, and none of them will lead to another.
func (r *Record) isIdle() bool {
	return r.SourceDone && r.Unfinished() == 0 && len(r.work.Deferred) == 0 && !r.work.Requeuing
}

// ExpectedTasks guesses how many tasks the batch will have in the end.
func (r *Record) ExpectedTasks() int64 {
	if r.State != extensions.Running || r.Complete() {
		return r.Counts.Tasks
	}
	return max(r.Counts.Tasks, r.work.BaselineTasks)
}

// EstimatedFinish assumes the speed so far. It is zero while that is unknown.
func (r *Record) EstimatedFinish() time.Time {
	const maxSeconds = 1e9 // fits a time.Duration
	finished := r.Counts.Finished()
	if r.State != extensions.Running || finished == 0 {
		return time.Time{}
	}
	secondsLeft := r.Elapsed.Seconds() / float64(finished) * float64(r.ExpectedTasks()-finished)
	return r.WorkedUntil.Add(time.Duration(min(secondsLeft, maxSeconds) * float64(time.Second)))
}

// Exported is what to pass to Items for all that the spider has as of this batch.
func (r *Record) Exported() int {
	if r.Incremental {
		return Cumulative
	}
	return r.Number
}

// comparedWith is the batch whose items decide what counts as a change.
func (r *Record) comparedWith() (batch int, exists bool) {
	if r.Incremental {
		return Cumulative, true
	}
	return r.Baseline, r.Baseline != 0
}

// owns reports whether a row is one of the batch's own items. Other rows only say
// what is unknown or, in an incremental batch, what the spider already had or has under a new ID.
func (r *Record) owns(row *store.ItemRow) bool {
	alreadyHad := r.Incremental && row.Change == extensions.Unchanged
	return row.Change != extensions.Unknown && !isRemoved(*row) && !alreadyHad
}
