package engine

import (
	"context"

	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A resolver queues what had to wait for other tasks to end: deferred links, and last
// the pages that are to be read again.
type resolver struct {
	writer    *state.Writer
	outcomes  *outcomeBuilder
	committer *committer
	// working is the visitor's, since partial items go through the pipeline here too.
	working download.Semaphore
}

// run goes to work each time that the committer sees some due, until ctx ends.
func (r *resolver) run(ctx context.Context) error {
	for {
		due, err := r.writer.DueLinks(ctx)
		if err != nil {
			return err
		}
		if len(due) > 0 {
			if err := r.resolve(ctx, due); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.committer.workDue:
		}
		if err := r.writer.Reread(ctx, r.committer.frontier.Expect); err != nil {
			return err
		}
		r.committer.buffer.due.Wake() // the batch may be complete now
	}
}

// resolve commits by itself, so that the next DueLinks gives others.
func (r *resolver) resolve(ctx context.Context, due []*state.DeferredLinks) (err error) {
	if err := r.working.Acquire(ctx); err != nil {
		return err
	}
	defer r.working.Release()
	outcomes := make([]*state.Outcome, len(due))
	for i, links := range due {
		v := &visit{task: &claimedTask{Task: links.Task()}}
		v.takeLinks()
		if outcomes[i], err = r.outcomes.build(ctx, v, nil); err != nil {
			return crawlEnder(err)
		}
		outcomes[i].Resolves = links
	}
	// An interruption may have failed the pipeline, which is no fault of the links.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	_, err = r.committer.commit(ctx, outcomes)
	r.committer.buffer.due.Wake()
	return err
}
