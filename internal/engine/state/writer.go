package state

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
)

// ErrEnded says that the batch which a worker joined is no longer running.
var ErrEnded = errors.New("the batch has ended")

// A Writer is one worker's access to a running batch. Each of its methods is a
// transaction that fails with ErrEnded once that batch has ended.
type Writer struct {
	// Joined is the record as it was when the worker joined.
	Joined Record

	store    store.Store
	joinedAt time.Time
}

// Resume starts the leader's work on a batch, or returns ErrEnded.
func Resume(ctx context.Context, s store.Store, number int) (*Writer, error) {
	if err := mergeCumulative(ctx, s); err != nil {
		return nil, err
	}
	record, err := update(ctx, s, func(tx *transaction) error {
		if tx.record.Number != number || tx.record.State != extensions.Running {
			return ErrEnded
		}
		// The time since the last leader stopped is not elapsed time.
		tx.record.WorkedUntil = tx.now
		if tx.record.work.Begun {
			tx.emitStatus(extensions.SpiderResumed)
		}
		tx.record.work.Begun = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	w := &Writer{Joined: record, store: s}
	if record.work.Requeuing {
		w.Joined, err = w.requeueFailed(ctx)
	}
	return w, err
}

// Join starts a follower's work on a running batch. It returns nil while the leader
// has yet to prepare the batch, and once only closing it is left.
func Join(ctx context.Context, s store.Store, record Record) (*Writer, error) {
	if !record.work.Begun || record.work.Requeuing || record.Complete() {
		return nil, nil
	}
	if err := mergeCumulative(ctx, s); err != nil {
		return nil, err
	}
	return &Writer{Joined: record, store: s, joinedAt: store.Now(s)}, nil
}

// IsRunning reports whether a record shows the joined batch still running.
func (w *Writer) IsRunning(record *Record) bool {
	return record.State == extensions.Running && record.Number == w.Joined.Number && record.work.Round == w.Joined.work.Round
}

// update also counts the time since the last work as elapsed.
func (w *Writer) update(ctx context.Context, apply func(*transaction) error) (Record, error) {
	return update(ctx, w.store, func(tx *transaction) error {
		r := &tx.record
		if !w.IsRunning(r) {
			return ErrEnded
		}
		// A follower may be the first to work after all others have died.
		if w.joinedAt.After(r.WorkedUntil) {
			r.WorkedUntil = w.joinedAt
		}
		if tx.now.After(r.WorkedUntil) {
			r.Elapsed += tx.now.Sub(r.WorkedUntil)
			r.WorkedUntil = tx.now
		}
		return apply(tx)
	})
}

// AddFirstTasks queues tasks of the source, and counts those that are new. Hosts has
// the trust in each of their hosts. Last says that the source has no more.
func (w *Writer) AddFirstTasks(ctx context.Context, rows []store.TaskRow, hosts map[string]fetch.Trust, last bool) (added int, err error) {
	_, err = w.update(ctx, func(tx *transaction) (err error) {
		if added, err = tx.AddTasks(tx.record.Number, rows); err != nil {
			return err
		}
		tx.record.Counts.Tasks += int64(added)
		tx.record.work.FirstTasksLeft += int64(added)
		if last {
			tx.record.SourceDone = true
		}
		return tx.addFirstHosts(hosts)
	})
	return added, err
}

// ReportProgress emits the progress signal, and returns its payload.
func (w *Writer) ReportProgress(ctx context.Context, nextSlot time.Time) (progress *extensions.Status, err error) {
	_, err = w.update(ctx, func(tx *transaction) error {
		progress = tx.emitStatus(extensions.Progress)
		progress.NextSlot = nextSlot
		return nil
	})
	return progress, err
}

// Stop ends the batch before its work is done.
func (w *Writer) Stop(ctx context.Context, reason string) error {
	_, err := w.update(ctx, func(tx *transaction) error {
		tx.close(extensions.Stopped, Clip(reason, MaxErrorText))
		return nil
	})
	return err
}

// PagesLeft is how many more tasks may end in this round of a batch. A maxPages of 0
// is no limit.
func PagesLeft(r *Record, maxPages int64) int64 {
	if maxPages == 0 {
		return math.MaxInt64
	}
	return maxPages - (r.Counts.Finished() - r.work.RoundStart.Finished)
}

// RoundElapsed is how long this round of a running batch has run.
func RoundElapsed(r *Record, now time.Time) time.Duration {
	return r.Elapsed - r.work.RoundStart.Elapsed + max(0, now.Sub(r.WorkedUntil))
}
