package state

import (
	"cmp"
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

// Resume starts the leader's work on a batch, or returns ErrEnded. A batch has one set of
// rules: if the plan's are others, it stops the batch, opens the next, and returns ErrEnded.
func Resume(ctx context.Context, s store.Store, number int, plan Plan) (*Writer, error) {
	record, err := update(ctx, s, func(tx *transaction) error {
		r := tx.record
		switch {
		case r.Number != number || r.State != extensions.Running:
			return ErrEnded
		case r.work.Begun && !r.hasRules(plan):
			return tx.replaceForRules(plan)
		default:
			return tx.resume(plan)
		}
	})
	if err != nil {
		return nil, err
	}
	if record.Number != number {
		return nil, ErrEnded
	}
	w := &Writer{Joined: record, store: s}
	err = w.prepare(ctx)
	return w, err
}

// hasRules takes a batch that recorded none to have the plan's.
func (r *Record) hasRules(plan Plan) bool {
	return r.Incremental == plan.Incremental && cmp.Or(r.work.Rules, plan.Rules) == plan.Rules
}

func (tx *transaction) resume(plan Plan) error {
	r := &tx.record
	// The time since the last leader stopped is not elapsed time.
	r.WorkedUntil = tx.now
	r.work.Rules = plan.Rules
	r.work.Keyless = plan.Keyless
	if r.work.Begun {
		tx.emitStatus(extensions.SpiderResumed)
		return nil
	}
	r.work.Begun = true
	r.work.SourceID = plan.SourceID
	r.work.ListsFirstTasks = plan.KeepsPages
	return tx.planHandover(plan)
}

// prepare does what must come before any task is claimed.
func (w *Writer) prepare(ctx context.Context) (err error) {
	if err := mergeCumulative(ctx, w.store); err != nil {
		return err
	}
	if w.Joined.work.Handover.TasksFrom != 0 {
		if w.Joined, err = w.takeTasks(ctx); err != nil {
			return err
		}
	}
	if w.Joined.work.Requeuing {
		w.Joined, err = w.requeueFailed(ctx)
	}
	return err
}

// Join starts a follower's work on a running batch. It returns nil while the leader
// has yet to prepare the batch, and once only closing it is left.
func Join(ctx context.Context, s store.Store, record Record, plan Plan) (*Writer, error) {
	prepared := record.work.Begun && !record.work.Requeuing && record.work.Handover.TasksFrom == 0
	if !prepared || !record.hasRules(plan) || record.Complete() {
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
		if added, err = tx.addFirstTasks(rows); err != nil {
			return err
		}
		if last {
			tx.record.SourceDone = true
		}
		return tx.addFirstHosts(hosts)
	})
	return added, err
}

func (tx *transaction) addFirstTasks(rows []store.TaskRow) (added int, err error) {
	added, err = tx.AddTasks(tx.record.Number, rows)
	if err == nil && added > 0 && tx.record.work.ListsFirstTasks {
		err = tx.listFirstTasks(rows)
	}
	tx.record.Counts.Tasks += int64(added)
	tx.record.work.FirstTasksLeft += int64(added)
	return added, err
}

// ReportProgress emits the progress signal, and returns its payload.
func (w *Writer) ReportProgress(ctx context.Context, nextSlot time.Time, wait Wait) (progress *extensions.Status, err error) {
	_, err = w.update(ctx, func(tx *transaction) error {
		tx.record.Wait = wait
		progress = tx.emitStatus(extensions.Progress)
		progress.NextSlot = nextSlot
		return nil
	})
	return progress, err
}

// Stop ends the batch before its work is done. AtLimit says that it has reached max_pages or max_duration.
func (w *Writer) Stop(ctx context.Context, reason string, atLimit bool) error {
	_, err := w.update(ctx, func(tx *transaction) error {
		tx.record.work.AtLimit = atLimit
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

// CountsAsPage reports whether an outcome uses up one of max_pages. A page that an incremental
// spider already has does not, nor a task that is carried on, or no batch might get past them.
func CountsAsPage(r *Record, o *Outcome) bool {
	alreadyHad := r.Incremental && (o.Unchanged && o.Response == nil || o.IsKept() || o.Task.Archived)
	return o.Resolves == nil && !alreadyHad && o.Task.Carries == 0
}

// RoundElapsed is how long this round of a running batch has run.
func RoundElapsed(r *Record, now time.Time) time.Duration {
	return r.Elapsed - r.work.RoundStart.Elapsed + max(0, now.Sub(r.WorkedUntil))
}
