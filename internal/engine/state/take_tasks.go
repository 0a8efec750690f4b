package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
)

const (
	// MaxCarries is how many further batches try a task that keeps failing.
	MaxCarries = 5
	// passedOn is the outcome, in the store alone, of a task that has moved to a later batch.
	passedOn extensions.Outcome = "passed on"
	// claimWait outlasts the lease of a worker that died while it held tasks.
	claimWait = time.Minute
	claimPoll = 250 * time.Millisecond
)

// isCarried reports whether a task that ended without a result is for later batches to try.
// One that robots.txt or a plugin skipped has had its answer, and an invalid one never will.
func (r *Record) isCarried(task *Task, end extensions.Outcome) bool {
	lacksResult := end == extensions.OutcomeFailed || end == extensions.OutcomeSkipped && task.Empty
	return r.passesOn() && lacksResult && task.Invalid == "" && !r.sourceRepeats(task)
}

// sourceRepeats reports whether the source itself gives a task again until it is marked done.
func (r *Record) sourceRepeats(task *Task) bool { return r.work.MarksDone && task.IsFirst() }

// takeTasks takes over the tasks that earlier batches did not finish, before any is claimed.
// Each step may be run again after a kill.
func (w *Writer) takeTasks(ctx context.Context) (Record, error) {
	if err := w.moveQueued(ctx); err != nil {
		return Record{}, err
	}
	for from := w.Joined.work.Handover.TasksFrom; from < w.Joined.Number; from++ {
		for _, step := range []func(context.Context, int) error{w.carryFailed, w.copyFirstHosts, w.copyDeferred} {
			if err := step(ctx, from); err != nil {
				return Record{}, err
			}
		}
	}
	return w.update(ctx, func(tx *transaction) error {
		tx.record.work.Handover.TasksFrom = 0
		return nil
	})
}

// moveQueued moves the tasks that are still queued in earlier batches, in their order. It
// waits for those that another worker has yet to give back.
func (w *Writer) moveQueued(ctx context.Context) error {
	if err := w.store.Release(ctx); err != nil {
		return err
	}
	left := w.Joined.work.Handover.TasksLeft
	movedAt := time.Now()
	for left > 0 {
		moved, err := w.moveUnclaimed(ctx)
		left -= moved
		switch {
		case err != nil:
			return err
		case moved > 0:
			movedAt = time.Now()
		case time.Since(movedAt) > claimWait:
			return fmt.Errorf("another worker still holds %d tasks of the batch before; stop it", left)
		default:
			if err := duration.Sleep(ctx, claimPoll); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) moveUnclaimed(ctx context.Context) (moved int64, err error) {
	for from := w.Joined.work.Handover.TasksFrom; from < w.Joined.Number; from++ {
		for rows, err := range queuedChunks(ctx, w.store, from) {
			if err != nil {
				return moved, err
			}
			if _, err := w.update(ctx, func(tx *transaction) error { return tx.moveTasks(from, rows) }); err != nil {
				return moved, err
			}
			moved += int64(len(rows))
		}
	}
	return moved, nil
}

func (tx *transaction) moveTasks(from int, rows []store.TaskRow) error {
	tasks, err := decodeTasks(rows)
	if err != nil {
		return err
	}
	for i := range rows {
		rows[i].Outcome = passedOn
	}
	if err := tx.FinishTasks(from, rows); err != nil {
		return err
	}
	tx.record.work.Handover.TasksLeft -= int64(len(rows))
	isDropped := func(task *Task) bool { return task.Archived || tx.record.sourceRepeats(task) }
	return tx.addEarlierTasks(slices.DeleteFunc(tasks, isDropped))
}

func (w *Writer) carryFailed(ctx context.Context, from int) error {
	before, err := Find(ctx, w.store, from)
	if err != nil {
		return IgnoreNoBatch(err)
	}
	for rows, err := range unfetchedChunks(ctx, w.store, from) {
		if err != nil {
			return err
		}
		var carried []*Task
		for _, row := range rows {
			task, err := DecodeTask(row)
			if err != nil {
				return err
			}
			if !w.Joined.isCarried(task, row.Outcome) || task.Carries >= MaxCarries {
				continue
			}
			// An empty page in an unpublished batch may only be waiting for its rule to be mended.
			task.Suspect = task.Empty && !before.work.WasDone
			if !task.Suspect || task.Carries == 0 {
				task.Carries++
			}
			carried = append(carried, task)
		}
		if _, err := w.update(ctx, func(tx *transaction) error { return tx.addEarlierTasks(carried) }); err != nil {
			return err
		}
	}
	return nil
}

// addEarlierTasks queues tasks of earlier batches that this one lacks, without their history there.
func (tx *transaction) addEarlierTasks(tasks []*Task) error {
	var firsts, others []store.TaskRow
	for _, earlier := range tasks {
		task := Task{
			Task: earlier.Task, ID: earlier.ID, Depth: earlier.Depth, Trust: earlier.Trust, Links: earlier.Links,
			Carries: earlier.Carries, Suspect: earlier.Suspect, Archived: earlier.Archived,
		}
		row, err := task.Encode()
		if err != nil {
			return err
		}
		if task.IsFirst() {
			firsts = append(firsts, row)
		} else {
			others = append(others, row)
		}
	}
	if _, err := tx.addFirstTasks(firsts); err != nil {
		return err
	}
	return tx.addTasks(others)
}

// copyFirstHosts keeps in scope what was in scope for the tasks that were taken over.
func (w *Writer) copyFirstHosts(ctx context.Context, from int) error {
	before, err := Find(ctx, w.store, from)
	if err != nil || before.work.WasDone && before.Complete() && before.Counts.Failed == 0 {
		return IgnoreNoBatch(err)
	}
	for values, err := range valueChunks(ctx, w.store, from, hostPrefix) {
		if err != nil {
			return err
		}
		if _, err := w.update(ctx, func(tx *transaction) error { return tx.PutValues(tx.record.Number, values) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) copyDeferred(ctx context.Context, from int) error {
	before, err := Find(ctx, w.store, from)
	if err != nil {
		return IgnoreNoBatch(err)
	}
	for level := range before.work.Deferred {
		for values, err := range valueChunks(ctx, w.store, from, levelPrefix(level)) {
			if err != nil {
				return err
			}
			if _, err := w.update(ctx, func(tx *transaction) error { return tx.addEarlierLinks(level, values) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEarlierLinks keys deferred links by their content, since this batch may run their tasks too.
func (tx *transaction) addEarlierLinks(level int, earlier []store.Value) error {
	byKey := map[string][]byte{}
	for _, value := range earlier {
		byKey[fmt.Sprintf("%s%x", levelPrefix(level), xxh3.Hash128(value.Data).Bytes())] = value.Data
	}
	keys := slices.Collect(maps.Keys(byKey))
	stored, err := tx.Values(tx.record.Number, keys)
	if err != nil {
		return err
	}
	var values []store.Value
	for i, key := range keys {
		if stored[i] == nil {
			values = append(values, store.Value{Key: key, Data: byKey[key]})
			tx.countDeferred(level, 1)
		}
	}
	return tx.PutValues(tx.record.Number, values)
}
