package state

import (
	"cmp"
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// Reuse says which kept pages a batch reads in place of asking the site. The zero value reads none.
type Reuse struct {
	// Since is when the crawl opened whose pages it reads.
	Since time.Time `cbor:"1,keyasint,omitzero"`
	// Reparse is false for a batch that only takes the pages of one whose rules changed.
	Reparse bool `cbor:"2,keyasint,omitempty"`
	// Day is what a reparse counts {today} from.
	Day time.Time `cbor:"3,keyasint,omitzero"`
	// TasksFrom is the batch whose first tasks a reparse takes, or 0 if it reads the task source.
	TasksFrom int `cbor:"4,keyasint,omitempty"`
	// ArchiveLeft is set until an incremental reparse has queued the kept pages that nothing leads to any more.
	ArchiveLeft bool `cbor:"5,keyasint,omitempty"`
}

// ReusesPages reports whether the batch reads kept pages.
func (r *Record) ReusesPages() bool { return !r.Reuse.Since.IsZero() }

// Day is the time that the batch's {today} counts from.
func (r *Record) Day() time.Time { return cmp.Or(r.Reuse.Day, r.StartedAt) }

// pagesSince is when the oldest batch opened whose pages this one has read.
func (r *Record) pagesSince() time.Time { return cmp.Or(r.Reuse.Since, r.StartedAt) }

// OpenReparse opens a batch that reads the kept pages. It refuses if the spider has no batch, or if
// one is running that can go on under the plan's rules.
func OpenReparse(ctx context.Context, s store.Store, plan Plan) (Record, error) {
	return update(ctx, s, func(tx *transaction) error {
		r := tx.record
		isRunning := r.State == extensions.Running
		if r.Number == 0 || isRunning && (!r.work.Begun || r.hasRules(plan)) {
			return &RefusedError{r, "let it end, or cancel it, before a reparse"}
		}
		if isRunning {
			tx.close(extensions.Stopped, ReasonRulesChanged)
		}
		return tx.openReparse(plan)
	})
}

func (tx *transaction) openReparse(plan Plan) (err error) {
	last := tx.record
	if !last.work.Begun {
		if last, err = tx.lastBegun(); err != nil {
			return err
		}
	}
	reuse := Reuse{Reparse: true, Since: cmp.Or(last.pagesSince(), tx.now), Day: last.Day(), ArchiveLeft: plan.Incremental}
	givesTasksOnce := plan.FromQueue || plan.MarksDone
	sameSource := last.work.SourceID == plan.SourceID && !plan.LocalSource
	switch {
	case !givesTasksOnce && !sameSource:
		// The source is read again.
	case last.Reuse.TasksFrom != 0 && !last.SourceDone:
		reuse.TasksFrom = last.Reuse.TasksFrom
	case last.work.ListsFirstTasks && (last.SourceDone || givesTasksOnce):
		reuse.TasksFrom = last.Number
	case givesTasksOnce:
		return &RefusedError{tx.record, "it kept no pages, and its source does not give the same tasks again"}
	}
	plan.Full = true
	if err := tx.open(plan, time.Time{}); err != nil {
		return err
	}
	tx.record.Reuse = reuse
	return nil
}

// replaceForRules stops the running batch, and hands its pages to a new one under the plan's rules.
func (tx *transaction) replaceForRules(plan Plan) error {
	stopped := tx.record
	tx.close(extensions.Stopped, ReasonRulesChanged)
	if stopped.Reuse.Reparse && !plan.Full {
		return tx.openReparse(plan)
	}
	takesPages := plan.KeepsPages && !plan.Full
	plan.Full = plan.Full || stopped.Full
	if err := tx.open(plan, stopped.Slot); err != nil {
		return err
	}
	if takesPages {
		tx.record.Reuse.Since = stopped.pagesSince()
	}
	return nil
}

// IsArchiveDue reports whether a batch has nothing left to do but queue its archive. That comes
// last, so that a page which today's rules lead to gets the fields which they carry.
func IsArchiveDue(r *Record) bool {
	return r.Reuse.ArchiveLeft && r.isIdle() && r.work.Handover.Reread.From == 0
}

// AddArchived queues the tasks of kept pages, unless the batch has them. Last says that there are no more.
func (w *Writer) AddArchived(ctx context.Context, tasks []*Task, last bool) error {
	_, err := w.update(ctx, func(tx *transaction) error {
		outcomes, err := tx.Outcomes(tx.record.Number, column(tasks, func(t *Task) store.RequestID { return t.ID.Request() }))
		if err != nil {
			return err
		}
		var unread []*Task
		for i, task := range tasks {
			if len(outcomes[i]) == 0 {
				unread = append(unread, task)
			}
		}
		tx.record.Reuse.ArchiveLeft = !last
		return tx.addEarlierTasks(unread)
	})
	return err
}

// Last returns what a request last gave under any rules, or nil.
func (c *PageCache) Last(ctx context.Context, request store.RequestID) (*CachedPage, error) {
	return store.Read(ctx, c.store, func(r store.Reader) (*CachedPage, error) {
		stored, err := r.Pages([]store.RequestID{request})
		if err != nil || stored[0] == nil {
			return nil, err
		}
		page, err := decode[CachedPage](stored[0])
		return &page, err
	})
}
