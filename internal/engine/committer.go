package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/frontier"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
)

const (
	progressInterval = 2 * time.Second
	// commitGrace is how long a commit may go on after an interruption.
	commitGrace = 10 * time.Second
)

// A committer commits the buffer, and watches the record for the end of the batch.
type committer struct {
	store  store.Store
	job    *Job
	writer *state.Writer
	role   role

	buffer   *buffer
	frontier *frontier.Frontier
	scope    *scope
	// workDue wakes the resolver.
	workDue wake.Signal
	// archiveDue says that the archive of a reparse is to be queued.
	archiveDue wake.Signal
	keeper     *pageKeeper

	stall           stallWatch
	reportedAt      time.Time
	warnedOfOverrun bool
}

// run returns why the crawl must end.
func (c *committer) run(ctx context.Context) error {
	linger := time.NewTicker(bufferLinger)
	defer linger.Stop()
	c.reportedAt = time.Now()
	record := c.writer.Joined
	for {
		if err := c.whyEnd(&record); err != nil {
			return err
		}
		c.scope.hostsAreKnown.Store(state.FirstHostsAreKnown(&record))
		if state.HasDueLinks(&record) || state.IsRereadDue(&record) {
			c.workDue.Wake()
		}
		if state.IsArchiveDue(&record) {
			c.archiveDue.Wake()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.buffer.due:
			linger.Reset(bufferLinger)
		case <-linger.C:
		}
		var err error
		if record, err = c.step(ctx); err != nil {
			return err
		}
		if c.job.OnProgress != nil {
			c.job.OnProgress(record)
		}
	}
}

// whyEnd returns nil while the crawl is to go on.
func (c *committer) whyEnd(record *state.Record) error {
	job := c.job
	switch {
	case !c.writer.IsRunning(record):
		return state.ErrEnded
	case record.Complete():
		return errComplete
	case state.PagesLeft(record, job.MaxPages) <= 0 && record.Unfinished() > 0:
		return usercode.StopError{Reason: fmt.Errorf("max_pages (%d) was reached", job.MaxPages), AtLimit: true}
	case job.MaxDuration > 0 && state.RoundElapsed(record, store.Now(c.store)) >= job.MaxDuration:
		return usercode.StopError{Reason: fmt.Errorf("max_duration (%s) was reached", job.MaxDuration), AtLimit: true}
	}
	return nil
}

// step commits what the buffer has, and returns the record as it then is.
func (c *committer) step(ctx context.Context) (state.Record, error) {
	// An interruption must not undo a commit that is under way.
	ctx, cancel := withGrace(ctx, commitGrace)
	defer cancel()
	var record state.Record
	var err error
	if outcomes := c.buffer.take(); len(outcomes) > 0 {
		record, err = c.commit(ctx, outcomes)
	} else {
		record, err = state.Find(ctx, c.store, c.writer.Joined.Number)
	}
	if err == nil && c.role == asLeader && time.Since(c.reportedAt) >= progressInterval {
		err = c.reportProgress(ctx, c.stall.look(&record, store.Now(c.store)))
	}
	return record, err
}

// commit stores outcomes, and tells the frontier of their links. It is safe for concurrent use.
func (c *committer) commit(ctx context.Context, outcomes []*state.Outcome) (state.Record, error) {
	c.keeper.flush(ctx) // so that a kill loses no page whose task has ended
	record, committed, err := c.writer.Commit(ctx, outcomes, c.job.MaxPages)
	for _, o := range committed {
		if len(o.Links) > 0 {
			c.scope.queued.add(o.Links)
			c.frontier.Expect(o.Links)
		}
		if o.End == extensions.OutcomeFailed {
			c.job.Log.Debug().Str("url", o.Task.URL).Str("error", o.Cause).Msg("task failed")
		}
	}
	return record, err
}

func (c *committer) reportProgress(ctx context.Context, wait state.Wait) error {
	nextSlot, err := schedule.NextSlot(ctx, c.store, c.job.Schedule, store.Now(c.store))
	if err != nil {
		return err
	}
	progress, err := c.writer.ReportProgress(ctx, nextSlot, wait)
	if err != nil {
		return err
	}
	c.reportedAt = time.Now()
	if progress.Overruns() && !c.warnedOfOverrun {
		c.warnedOfOverrun = true
		c.job.Log.Warn().Time("estimated_finish", progress.EstimatedFinish).Time("next_slot", progress.NextSlot).
			Msg("at this speed the batch will finish after its next slot")
	}
	return nil
}
