package state

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// retryingPrefix keys the failed tasks that are queued again, as they failed.
const retryingPrefix = "retrying/"

// Retry reopens the newest batch, if it has failed or unfinished tasks. The next
// leader runs those. A batch that is running is left as it is.
func Retry(ctx context.Context, s store.Store) (Record, error) {
	return update(ctx, s, func(tx *transaction) error {
		r := &tx.record
		if r.State == extensions.Running {
			return nil
		}
		hasWork := r.State == extensions.Stopped || r.Counts.Failed > 0 || !r.Complete()
		if r.Number == 0 || !hasWork {
			return &RefusedError{*r, "it has no failed or unfinished task"}
		}
		r.State = extensions.Running
		r.Reason = ""
		r.FailedChecks = nil
		r.FinishedAt = time.Time{}
		r.Counts.Failed -= r.work.Retrying
		r.work.AtLimit = false
		r.work.Round++
		r.work.Requeuing = r.Counts.Failed > 0
		r.work.RoundStart = roundStart{Finished: r.Counts.Finished() - r.Counts.Failed, Elapsed: r.Elapsed}
		return nil
	})
}

// requeueFailed does the long part of Retry, before any task is claimed.
func (w *Writer) requeueFailed(ctx context.Context) (Record, error) {
	for rows, err := range unfetchedChunks(ctx, w.store, w.Joined.Number) {
		if err != nil {
			return Record{}, err
		}
		if _, err := w.update(ctx, func(tx *transaction) error { return tx.requeue(rows) }); err != nil {
			return Record{}, err
		}
	}
	return w.update(ctx, func(tx *transaction) error {
		tx.record.work.Requeuing = false
		return nil
	})
}

// requeue queues the failed ones among some ended tasks, and takes them out of the counts.
func (tx *transaction) requeue(ended []store.TaskRow) error {
	var rows []store.TaskRow
	var failures []store.Value
	undone := tallies{}
	for _, row := range ended {
		if row.Outcome != extensions.OutcomeFailed {
			continue
		}
		task, err := DecodeTask(row)
		if err != nil {
			return err
		}
		failures = append(failures, store.Value{Key: taskKey(retryingPrefix, row.ID), Data: row.Data})
		tx.uncountFailure(task, undone.of(task.Failure.Source))
		task.Error = ""
		task.Attempts = 0
		if row, err = task.Encode(); err != nil {
			return err
		}
		rows = append(rows, row)
	}
	if err := tx.RequeueTasks(tx.record.Number, rows); err != nil {
		return err
	}
	if err := tx.PutValues(tx.record.Number, failures); err != nil {
		return err
	}
	return undone.save(tx)
}

// uncountFailure undoes countTask.
func (tx *transaction) uncountFailure(task *Task, tally *Tally) {
	r := &tx.record
	if task.IsFirst() {
		r.work.FirstTasksLeft++
	}
	if r.givesUp(task, extensions.OutcomeFailed) {
		r.GivenUp--
	}
	r.Counts.Failed--
	r.work.Retrying++
	tally.Tasks--
	tally.Failed--
	if task.Carries > 0 {
		tally.FailedAgain--
	}
	if r.Incremental && task.Listing {
		tally.yield(task.Page).Items--
	}
}

// endRetries forgets the earlier failures of the retried tasks that have now ended.
func (c *commit) endRetries() error {
	var ended []store.Value
	for _, o := range c.outcomes {
		if o.Task.Failure != nil && c.record.work.Retrying > 0 {
			ended = append(ended, store.Value{Key: taskKey(retryingPrefix, o.Task.ID)})
			c.record.work.Retrying--
		}
	}
	return c.PutValues(c.record.Number, ended)
}
