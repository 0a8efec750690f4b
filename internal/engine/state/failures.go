package state

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// A Failure is a task that failed for good.
type Failure struct {
	ID       store.TaskID
	URL      string
	Attempts int
	Error    string
}

// Failures yields the failed tasks of a batch.
func Failures(ctx context.Context, s store.Store, batch int) iter.Seq2[Failure, error] {
	return func(yield func(Failure, error) bool) {
		record, err := Find(ctx, s, batch)
		if err != nil {
			yield(Failure{}, err)
			return
		}
		runs := []iter.Seq2[[]*Task, error]{failedChunks(ctx, s, record.Number)}
		if record.State != extensions.Running {
			// A task stays failed if its retry was cut short.
			decode := func(values []store.Value) ([]*Task, error) { return decodeKeyedTasks(retryingPrefix, values) }
			runs = append(runs, convertChunks(valueChunks(ctx, s, record.Number, retryingPrefix), decode))
		}
		for _, run := range runs {
			for task, err := range flatten(run) {
				if err != nil {
					yield(Failure{}, err)
					return
				}
				if !yield(record.failureOf(task), nil) {
					return
				}
			}
		}
	}
}

func (r *Record) failureOf(task *Task) Failure {
	failure := Failure{ID: task.ID, URL: task.URL, Attempts: task.Attempts, Error: task.Error}
	if r.givesUp(task, extensions.OutcomeFailed) {
		failure.Error = fmt.Sprintf("given up after %d batches: %s", task.Carries+1, task.Error)
	}
	return failure
}

// givesUp reports whether an end is the last for a task that was carried from batch to batch.
func (r *Record) givesUp(task *Task, end extensions.Outcome) bool {
	return task.Carries >= MaxCarries && r.isCarried(task, end)
}

// failedChunks yields the failed tasks of a batch. A chunk may be empty.
func failedChunks(ctx context.Context, s store.Store, batch int) iter.Seq2[[]*Task, error] {
	return convertChunks(unfetchedChunks(ctx, s, batch), func(rows []store.TaskRow) ([]*Task, error) {
		return decodeTasks(slices.DeleteFunc(rows, func(row store.TaskRow) bool { return row.Outcome != extensions.OutcomeFailed }))
	})
}

func decodeTasks(rows []store.TaskRow) (tasks []*Task, err error) {
	tasks = make([]*Task, len(rows))
	for i, row := range rows {
		if tasks[i], err = DecodeTask(row); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}
