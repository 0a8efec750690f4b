package state

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/recrawl/recrawl/batch/store"
)

// A store forgets a task once it is done. So the newest batch's first tasks are also listed,
// for a reparse to start from without asking a sitemap, an API or a queue again.

// firstTasksPrefix keys the lists, which are spider-wide so that `keep` leaves them. It sorts before
// every other key, so that no scan of those runs on into these large values.
const firstTasksPrefix = "-first/"

func firstTasksOf(batch int) string { return fmt.Sprintf("%s%010d/", firstTasksPrefix, batch) }

type listedTask struct {
	_    struct{} `cbor:",toarray"`
	ID   []byte
	Data []byte
}

// listFirstTasks must be called before the rows are counted.
func (tx *transaction) listFirstTasks(rows []store.TaskRow) error {
	listed := make([]listedTask, len(rows))
	for i := range rows {
		listed[i] = listedTask{ID: rows[i].ID[:], Data: rows[i].Data}
	}
	key := fmt.Sprintf("%s%012d", firstTasksOf(tx.record.Number), tx.record.Counts.Tasks)
	data := s2.Encode(nil, encode(listed)) //nolint:staticcheck // its successor takes no block above 8 MiB
	return tx.PutValues(spiderWide, []store.Value{{Key: key, Data: data}})
}

// EarlierFirstTasks yields the first tasks that a reparse takes, in their order.
func (w *Writer) EarlierFirstTasks(ctx context.Context) iter.Seq2[*Task, error] {
	lists := valueChunks(ctx, w.store, spiderWide, firstTasksOf(w.Joined.Reuse.TasksFrom))
	return func(yield func(*Task, error) bool) {
		for list, err := range flatten(lists) {
			var tasks []*Task
			if err == nil {
				tasks, err = decodeFirstTasks(list.Data)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, task := range tasks {
				if !yield(task, nil) {
					return
				}
			}
		}
	}
}

func decodeFirstTasks(packed []byte) ([]*Task, error) {
	data, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, fmt.Errorf("the store holds a damaged list of first tasks: %w", err)
	}
	listed, err := decode[[]listedTask](data)
	if err != nil {
		return nil, err
	}
	rows := make([]store.TaskRow, len(listed))
	for i := range listed {
		copy(rows[i].ID[:], listed[i].ID)
		rows[i].Data = listed[i].Data
	}
	return decodeTasks(rows)
}

// DropEarlierFirstTasks deletes the lists of earlier batches, once this one's is whole.
func (w *Writer) DropEarlierFirstTasks(ctx context.Context) error {
	own := firstTasksOf(w.Joined.Number)
	for lists, err := range valueChunks(ctx, w.store, spiderWide, firstTasksPrefix) {
		if err != nil {
			return err
		}
		deletions := column(lists, func(list store.Value) store.Value { return store.Value{Key: list.Key} })
		deletions = slices.DeleteFunc(deletions, func(list store.Value) bool { return list.Key >= own })
		if len(deletions) == 0 {
			return nil
		}
		if err := w.store.Update(ctx, func(tx store.Tx) error { return tx.PutValues(spiderWide, deletions) }); err != nil {
			return err
		}
	}
	return nil
}
