package state

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// rereadPrefix keys the tasks to run again if their batch is never published.
const rereadPrefix = "reread/"

func taskKey(prefix string, id store.TaskID) string { return prefix + hex.EncodeToString(id[:]) }

// decodeKeyedTasks undoes taskKey and encode.
func decodeKeyedTasks(prefix string, values []store.Value) ([]*Task, error) {
	rows := make([]store.TaskRow, len(values))
	for i, value := range values {
		if _, err := hex.Decode(rows[i].ID[:], []byte(value.Key[len(prefix):])); err != nil {
			return nil, err
		}
		rows[i].Data = value.Data
	}
	return decodeTasks(rows)
}

// keepForRereading stores the done tasks that nothing else may lead to again. An
// incremental spider's links scroll away, but a full batch's lie behind its first tasks.
func (c *commit) keepForRereading() error {
	r := &c.record
	if !r.passesOn() || r.work.WasDone {
		return nil
	}
	var values []store.Value
	for n, o := range c.outcomes {
		needed := o.Task.IsFirst()
		switch {
		case o.Task.Archived:
			needed = slices.ContainsFunc(c.stored[n], func(row *store.ItemRow) bool { return row != nil && r.owns(row) })
		case r.Incremental:
			needed = o.Response != nil || o.IsKept()
		}
		if needed && o.End == extensions.OutcomeDone {
			values = append(values, store.Value{Key: taskKey(rereadPrefix, o.Task.ID), Data: encode(o.Task)})
		}
	}
	return c.PutValues(r.Number, values)
}

// IsRereadDue reports whether a batch has nothing left to do but Reread.
func IsRereadDue(r *Record) bool { return r.work.Handover.Reread.From != 0 && r.isIdle() }

// Reread queues the pages that unpublished batches read and this one has not, if that is
// due. It calls queued with the hosts that may have gained tasks.
func (w *Writer) Reread(ctx context.Context, queued func([]store.TaskRow)) error {
	record, err := Find(ctx, w.store, w.Joined.Number)
	if err != nil || !IsRereadDue(&record) {
		return err
	}
	batches := record.work.Handover.Reread
	for from := batches.To; from >= batches.From; from-- {
		for values, err := range valueChunks(ctx, w.store, from, rereadPrefix) {
			if err != nil {
				return err
			}
			tasks, err := w.rereadSome(ctx, values)
			if err != nil {
				return err
			}
			queued(column(tasks, func(t *Task) store.TaskRow { return store.TaskRow{Host: spider.Host(t.URL), Priority: t.Priority} }))
		}
	}
	_, err = w.update(ctx, func(tx *transaction) error {
		tx.record.work.Handover.Reread = span{}
		return nil
	})
	return err
}

func (w *Writer) rereadSome(ctx context.Context, values []store.Value) ([]*Task, error) {
	earlier, err := decodeKeyedTasks(rereadPrefix, values)
	if err != nil {
		return nil, err
	}
	outcomes, err := readOutcomes(ctx, w.store, w.Joined.Number, column(earlier, func(t *Task) store.RequestID { return t.ID.Request() }))
	if err != nil {
		return nil, err
	}
	var tasks []*Task
	for i, task := range earlier {
		// Marking a row done may change its fields, and with them its task's ID.
		if !w.Joined.sourceRepeats(task) || len(outcomes[i]) == 0 {
			task.Carries = 0
			tasks = append(tasks, task)
		}
	}
	_, err = w.update(ctx, func(tx *transaction) error { return tx.addEarlierTasks(tasks) })
	return tasks, err
}
