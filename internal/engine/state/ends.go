package state

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// An End is a task that was not done, or an item that was dropped, and why.
type End struct {
	URL   string `json:"url"`
	Key   string `json:"key,omitempty"`
	Cause string `json:"cause"`
}

// An EndQuery asks for one page of ends. After is the next of the page before, or empty.
type EndQuery struct {
	After   string
	Limit   int
	Timeout time.Duration
	// IsWanted chooses by the cause.
	IsWanted func(cause string) bool
}

// gonePrefix keys the URL of each task that was gone, since the row of such a task keeps no data.
const gonePrefix = "gone/"

func goneValue(task *Task) store.Value {
	return store.Value{Key: gonePrefix + hex.EncodeToString(task.ID[:]), Data: encode(task.URL)}
}

func goneTasks(ctx context.Context, s store.Store, batch int, q EndQuery) (ends []End, next string, err error) {
	values, err := store.Read(ctx, s, func(r store.Reader) ([]store.Value, error) { return r.ScanValues(batch, gonePrefix+q.After, q.Limit) })
	for _, value := range values {
		id, isGone := strings.CutPrefix(value.Key, gonePrefix)
		if !isGone {
			return ends, "", nil
		}
		url, err := decode[string](value.Data)
		if err != nil {
			return nil, "", err
		}
		ends = append(ends, End{URL: url, Cause: "the site says that it is gone"})
		next = id
	}
	return ends, next, err
}

// TaskEnds lists the tasks of a batch that failed, were skipped or were gone. A page may be short. Next is empty after the last.
func TaskEnds(ctx context.Context, s store.Store, batch int, outcome extensions.Outcome, q EndQuery) (ends []End, next string, err error) {
	if outcome == extensions.OutcomeGone {
		return goneTasks(ctx, s, batch, q)
	}
	var after store.TaskID
	id, _ := hex.DecodeString(q.After) // Anything else starts at the top.
	copy(after[:], id)
	for deadline := time.Now().Add(q.Timeout); ; {
		rows, err := store.Read(ctx, s, func(r store.Reader) ([]store.TaskRow, error) { return r.ScanUnfetched(batch, after, chunkRows) })
		if err != nil || len(rows) == 0 {
			return ends, "", err
		}
		for _, row := range rows {
			if len(ends) == q.Limit {
				return ends, hex.EncodeToString(after[:]), nil
			}
			after = row.ID
			if row.Outcome != outcome {
				continue
			}
			task, err := DecodeTask(row)
			if err != nil {
				return nil, "", err
			}
			if q.IsWanted(task.Error) {
				ends = append(ends, End{URL: task.URL, Cause: task.Error})
			}
		}
		if time.Now().After(deadline) {
			return ends, hex.EncodeToString(after[:]), nil
		}
	}
}

// Drops is like TaskEnds for the items that a batch dropped, of which only the journal tells.
func Drops(ctx context.Context, s store.Store, record *Record, q EndQuery) (ends []End, next string, err error) {
	after, _ := strconv.ParseInt(q.After, 10, 64) // Anything else starts at the top.
	before, err := Find(ctx, s, record.Number-1)
	if IgnoreNoBatch(err) != nil {
		return nil, "", err
	}
	after = max(after, before.LastSignal)
	want := &extensions.Subscription{Kinds: []extensions.Kind{extensions.ItemDropped}}
	for deadline := time.Now().Add(q.Timeout); after < record.LastSignal; {
		signals, through, err := journal{s}.Signals(ctx, after, want)
		if err != nil || through == after {
			return ends, "", err
		}
		for _, signal := range signals {
			if len(ends) == q.Limit {
				return ends, strconv.FormatInt(signal.Number-1, 10), nil
			}
			if signal.Batch == record.Number && q.IsWanted(signal.Item.Reason) {
				ends = append(ends, End{URL: signal.Item.URL, Key: signal.Item.Key, Cause: signal.Item.Reason})
			}
		}
		after = through
		if time.Now().After(deadline) && after < record.LastSignal {
			return ends, strconv.FormatInt(after, 10), nil
		}
	}
	return ends, "", nil
}
