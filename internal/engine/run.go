package engine

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// interruptGrace bounds the last delivery and the last read after an interruption.
const interruptGrace = 3 * time.Second

// A Summary is how a run left its batch.
type Summary struct {
	state.Record
	// Lagging subscribers catch up the next time that the spider is led.
	Lagging []delivery.Lag
}

// Run resumes the open batch or opens one, and runs it to its end.
func Run(ctx context.Context, s store.Store, job *Job) (Summary, error) {
	return runChosen(ctx, s, job, func(ctx context.Context) (state.Record, error) {
		return state.OpenUnlessRunning(ctx, s, Plan(job))
	})
}

// Resume is Run without opening a batch.
func Resume(ctx context.Context, s store.Store, job *Job) (Summary, error) {
	return runChosen(ctx, s, job, func(ctx context.Context) (state.Record, error) {
		newest, err := state.Find(ctx, s, state.Newest)
		return newest, state.IgnoreNoBatch(err)
	})
}

// Deliver brings the job's subscribers up to date, and runs no batch.
func Deliver(ctx context.Context, s store.Store, job *Job) (Summary, error) {
	lagging, err := lead(ctx, s, job, func(context.Context) error { return nil })
	return Summary{Lagging: lagging}, err
}

// A run stays with one batch until that has ended, as its leader or as a follower.
type run struct {
	store store.Store
	job   *Job
	// choose gives the batch. It is called once this worker has a role.
	choose  func(context.Context) (state.Record, error)
	summary Summary
}

func runChosen(ctx context.Context, s store.Store, job *Job, choose func(context.Context) (state.Record, error)) (Summary, error) {
	leave, err := joinFleet(ctx, s, job)
	if err != nil {
		return Summary{}, err
	}
	defer leave()
	r := &run{store: s, job: job, choose: choose}
	for {
		err := r.attend(ctx)
		if err != nil || r.summary.Reason != state.ReasonRulesChanged || !r.takeSuccessor(ctx) {
			return r.summary, err
		}
	}
}

// attend stays with the batch until it has ended or ctx has, and reads its record into the summary.
func (r *run) attend(ctx context.Context) error {
	_, isShared := r.store.(store.Shared)
	err := r.takeRole(ctx)
	for isShared && ctx.Err() == nil && roleHasEnded(err) {
		err = r.takeRole(ctx)
	}

	last, cancel := withGrace(ctx, interruptGrace)
	defer cancel()
	if record, findErr := state.Find(last, r.store, r.summary.Number); findErr == nil {
		r.summary.Record = record
	} else if err == nil {
		err = state.IgnoreNoBatch(findErr)
	}
	return err
}

// takeSuccessor moves on to the batch that opened in place of one whose rules changed.
func (r *run) takeSuccessor(ctx context.Context) bool {
	successor, err := state.Find(ctx, r.store, r.summary.Number+1)
	if err != nil {
		return false
	}
	r.job.Log.Warn().Int("batch", r.summary.Number).Msg("the rules have changed since the batch began, so a new one takes its place")
	r.summary.Record = successor
	return true
}

// takeRole leads the spider or, on a shared store, follows the worker that does.
func (r *run) takeRole(ctx context.Context) (err error) {
	r.summary.Lagging, err = lead(ctx, r.store, r.job, func(ctx context.Context) error {
		if err := r.chooseOnce(ctx); err != nil {
			return err
		}
		return leadBatch(ctx, r.store, r.job, r.summary.Number)
	})
	shared, isShared := r.store.(store.Shared)
	if !isShared || !isLedByAnother(err) {
		return err
	}
	if err := r.chooseOnce(ctx); err != nil {
		return err
	}
	if err := followBatch(ctx, shared, r.job, r.summary.Number); err != nil {
		return err
	}
	r.summary.Lagging, err = awaitDelivery(ctx, shared, r.job, r.summary.Number)
	return err
}

func (r *run) chooseOnce(ctx context.Context) (err error) {
	if r.summary.Number == 0 {
		r.summary.Record, err = r.choose(ctx)
	}
	return err
}

// withGrace returns a context that ends a while after its parent.
func withGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
