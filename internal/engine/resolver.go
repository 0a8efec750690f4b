package engine

import (
	"context"

	"github.com/recrawl/recrawl/internal/engine/state"
)

// A resolver turns deferred links into tasks, once they need wait no longer.
type resolver struct {
	writer    *state.Writer
	outcomes  *outcomeBuilder
	committer *committer
}

// run resolves links each time that the committer sees some due, until ctx ends.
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
		case <-r.committer.linksDue:
		}
	}
}

// resolve commits by itself, so that the next DueLinks gives others.
func (r *resolver) resolve(ctx context.Context, due []*state.DeferredLinks) (err error) {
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
	r.committer.buffer.due.Wake() // the batch may be complete now
	return err
}
