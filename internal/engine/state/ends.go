package state

import (
	"context"
	"encoding/hex"
	"strconv"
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

// TaskEnds lists the tasks of a batch that had an outcome. A page may be short. Next is empty after the last.
func TaskEnds(ctx context.Context, s store.Store, batch int, outcome extensions.Outcome, q EndQuery) (ends []End, next string, err error) {
	var after store.TaskID
	id, _ := hex.DecodeString(q.After) // Anything else starts at the top.
	copy(after[:], id)
	for deadline := time.Now().Add(q.Timeout); ; {
		rows, err := store.Read(ctx, s, func(r store.Reader) ([]store.TaskRow, error) {
			if outcome == extensions.OutcomeGone {
				return r.ScanFinished(batch, after, chunkRows)
			}
			return r.ScanUnfetched(batch, after, chunkRows)
		})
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
