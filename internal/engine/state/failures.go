package state

import (
	"context"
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
	return flatten(convertChunks(failedChunks(ctx, s, batch), func(tasks []*Task) ([]Failure, error) {
		return column(tasks, func(t *Task) Failure { return Failure{ID: t.ID, URL: t.URL, Attempts: t.Attempts, Error: t.Error} }), nil
	}))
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
