package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// Reasons for which a user ends a batch.
const (
	ReasonCancelled = "cancelled"
	ReasonAccepted  = "accepted"
)

// A StateError says that the newest batch is not in a state for what was asked.
type StateError struct {
	Record Record
	Wanted string
}

func (e *StateError) Error() string {
	if e.Record.Number == 0 {
		return "the spider has no batch yet"
	}
	return fmt.Sprintf("batch %d of %s is %s: %s", e.Record.Number, e.Record.Spider, e.Record.State, e.Wanted)
}

// Open opens a batch for Serve or Resume to run, unless one is running.
func Open(ctx context.Context, store Store, job *Job) (Record, error) {
	return change(ctx, store, func(l *ledger) error {
		if l.record.State == Running {
			return &StateError{l.record, "another can open once it has ended"}
		}
		return l.open(time.Time{}, job.Full, job.Incremental)
	})
}

// Cancel stops the running batch. Its workers notice within a second, and
// commit nothing more.
func Cancel(ctx context.Context, store Store) (Record, error) {
	return change(ctx, store, func(l *ledger) error {
		if l.record.State != Running {
			return &StateError{l.record, "only a running batch can be cancelled"}
		}
		l.close(Stopped, ReasonCancelled)
		return nil
	})
}

// Accept makes the newest batch done if it is held.
func Accept(ctx context.Context, store Store) (Record, error) {
	return change(ctx, store, func(l *ledger) error {
		if l.record.State != Held {
			return &StateError{l.record, "only a held batch can be accepted"}
		}
		l.record.Reason = ReasonAccepted
		l.makeDone()
		l.emitStatus(extensions.BatchAccepted)
		return nil
	})
}

// Retry reopens the newest batch, if it has failed or unfinished tasks. Resume
// or Serve then runs those. A batch that is running is left as it is.
func Retry(ctx context.Context, store Store) (Record, error) {
	return change(ctx, store, func(l *ledger) error {
		r := &l.record
		switch {
		case r.State == Running:
			return nil
		case r.Number == 0 || r.State != Stopped && r.Counts.Failed == 0 && r.complete():
			return &StateError{*r, "it has no failed or unfinished task"}
		}
		r.State, r.Reason, r.FailedChecks, r.FinishedAt = Running, "", nil, time.Time{}
		r.Round++
		r.Requeuing = r.Counts.Failed > 0
		r.RoundStart.Finished, r.RoundStart.Elapsed = r.Counts.Finished()-r.Counts.Failed, r.Elapsed
		return nil
	})
}

// requeueFailed does the long part of Retry, before any task is claimed.
func requeueFailed(ctx context.Context, store Store, joined *Record) (Record, error) {
	for rows, err := range unreadChunks(ctx, store, joined.Number) {
		if err == nil {
			_, err = work(ctx, store, joined, func(l *ledger) error { return l.requeue(rows) })
		}
		if err != nil {
			return Record{}, err
		}
	}
	return work(ctx, store, joined, func(l *ledger) error {
		l.record.Requeuing = false
		return nil
	})
}

func (l *ledger) requeue(ended []TaskRow) error {
	var rows []TaskRow
	undone := tallies{}
	for _, row := range ended {
		if row.Outcome != extensions.OutcomeFailed {
			continue
		}
		q, err := decode[queued](row.Data)
		if err != nil {
			return err
		}
		q.Error, q.Attempts = "", 0
		if row, err = q.toRow(row.ID); err != nil {
			return err
		}
		if rows = append(rows, row); q.isFirst() {
			l.record.FirstsLeft++
		}
		tally := undone.of(q.Failure.Source)
		tally.Tasks, tally.Failed, l.record.Counts.Failed = tally.Tasks-1, tally.Failed-1, l.record.Counts.Failed-1
	}
	return errors.Join(
		l.RequeueTasks(l.record.Number, rows),
		addValues(l, l.record.Number, tallyPrefix, undone, (*Tally).add),
	)
}
