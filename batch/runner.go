package batch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

const (
	progressInterval = 2 * time.Second
	// lastCommitTimeout bounds the commit that follows an interruption.
	lastCommitTimeout = 10 * time.Second
)

// A runner is one worker's time on one batch.
type runner struct {
	*crawler
	store    Store
	leads    bool
	settings string

	frontier       *frontier
	group          *group
	crew           crew
	workers        workers
	robotsFetchers workers
	hosts          hostCache
	stored         storedLinks
	openLevel      atomic.Int64 // as of the last commit
	abort          context.CancelCauseFunc

	warnedOfOverrun bool
}

// errComplete ends a crawl that has no task left.
var errComplete = errors.New("no task is left")

// crawl works on a running batch until it ends or ctx does. Its leader also
// reads the task source, reports progress and closes it.
func crawl(ctx context.Context, store Store, job *Job, joined Record, leads bool) error {
	// The last run may have failed to give its tasks back.
	if err := store.Release(ctx); err != nil {
		return err
	}
	shared, isShared := store.(SharedStore)
	if isShared {
		joined.joinedAt = shared.Now()
		if err := shared.Crawling(ctx, joined.Number); err != nil {
			return err
		}
		defer func() { _ = shared.Crawling(ctx, 0) }() // else the next renewal says so
	}
	c, err := newCrawler(job, joined)
	if err != nil {
		return err
	}
	defer c.client.Close()
	c.shared = shared
	r := &runner{
		crawler: c, store: store, leads: leads, settings: settingsHash(job), group: newGroup(),
		workers: make(workers, job.Concurrency), robotsFetchers: make(workers, job.Concurrency),
	}
	err = r.run(ctx)
	if stop, ok := errors.AsType[stopError](err); ok {
		_, err = work(ctx, store, &joined, func(l *ledger) error {
			l.close(Stopped, clip(c.secrets.Mask(stop.Error()), maxErrorText))
			return nil
		})
	} else if errors.Is(err, errComplete) && leads {
		err = closeComplete(ctx, store, job, &joined)
	}
	if errors.Is(err, errEnded) || errors.Is(err, errComplete) {
		return nil
	}
	return err
}

// run returns why it ended, once all that it started has stopped and all that
// was finished is committed.
func (r *runner) run(parent context.Context) error {
	watch := fleetWatch{runner: r}
	if r.shared != nil {
		if err := watch.look(parent); err != nil {
			return err
		}
	}
	if !r.record.complete() {
		if _, err := r.login(parent, 0); err != nil {
			return err
		}
	}
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	var running sync.WaitGroup
	r.abort, r.crew.idle, r.crew.closing = abort, make(chan func()), ctx.Done()
	r.frontier = &frontier{
		runner: r, wake: make(chan struct{}, 1), lanes: map[string]*lane{}, health: map[string]*health{},
		rescan: true, budget: r.pagesLeft(&r.record),
		startLane: func(l *lane) {
			if ctx.Err() == nil {
				r.crew.running.Go(func() { r.drive(ctx, l) })
			}
		},
	}
	r.openLevel.Store(int64(r.record.openLevel()))
	running.Go(func() { abort(r.frontier.feed(ctx)) })
	if r.shared != nil {
		running.Go(func() { abort(watch.run(ctx)) })
	}
	if r.leads && !r.record.SourceDone {
		running.Go(func() {
			if err := r.seed(ctx); err != nil {
				abort(err)
			}
		})
	}
	abort(r.commitUntilDone(ctx))
	running.Wait()
	r.crew.running.Wait()

	cause := context.Cause(ctx)
	last, cancel := context.WithTimeout(context.WithoutCancel(parent), lastCommitTimeout)
	defer cancel()
	if _, stopping := errors.AsType[stopError](cause); stopping || parent.Err() != nil || errors.Is(cause, errLeaderless) {
		if _, err := r.commit(last, r.group.take(), false); err != nil && parent.Err() == nil {
			cause = err
		}
	}
	if err := r.store.Release(last); err != nil {
		r.job.Log.Warn().Err(err).Msg("could not give back the claimed tasks")
	}
	return cause
}

func (r *runner) pagesLeft(record *Record) int64 {
	if r.job.MaxPages == 0 {
		return math.MaxInt64
	}
	return r.job.MaxPages - (record.Counts.Finished() - record.RoundStart.Finished)
}

func (r *runner) commitUntilDone(ctx context.Context) error {
	linger := time.NewTicker(groupLinger)
	defer linger.Stop()
	record, reported := r.record, time.Now()
	for {
		if err := r.assess(&record); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.group.due:
			linger.Reset(groupLinger)
		case <-linger.C:
		}
		outcomes, report := r.group.take(), r.leads && time.Since(reported) >= progressInterval
		var err error
		if len(outcomes) > 0 || report {
			// An interruption must not undo a commit that is under way.
			committing, cancel := graceful(ctx, lastCommitTimeout)
			record, err = r.commit(committing, outcomes, report)
			cancel()
		} else {
			record, err = Find(ctx, r.store, r.record.Number)
		}
		if err != nil {
			return err
		}
		if report {
			reported = time.Now()
		}
		if r.job.OnProgress != nil {
			r.job.OnProgress(record)
		}
	}
}

// graceful returns a context that ends a while after its parent.
func graceful(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// assess returns why the crawl must end, if it must.
func (r *runner) assess(record *Record) error {
	if level := int64(record.openLevel()); r.openLevel.Swap(level) != level && len(record.Parked) > 0 {
		r.frontier.scanSoon()
	}
	elapsed := record.Elapsed - record.RoundStart.Elapsed + max(0, clock(r.store).Sub(record.WorkedUntil))
	switch {
	case record.State != Running || record.Round != r.record.Round:
		return errEnded
	case record.complete():
		return errComplete
	case r.pagesLeft(record) <= 0 && record.Unfinished() > 0:
		return stopError{fmt.Errorf("max_pages (%d) was reached", r.job.MaxPages)}
	case r.job.MaxDuration > 0 && elapsed >= r.job.MaxDuration:
		return stopError{fmt.Errorf("max_duration (%s) was reached", r.job.MaxDuration)}
	}
	return nil
}

func (r *runner) commit(ctx context.Context, outcomes []*outcome, report bool) (Record, error) {
	var progress *extensions.Status
	var committed []*outcome
	record, err := work(ctx, r.store, &r.record, func(l *ledger) error {
		committed = withinPages(outcomes, r.pagesLeft(&l.record))
		if err := commitOutcomes(l, committed); err != nil || !report {
			return err
		}
		var err error
		progress = l.emitStatus(extensions.Progress)
		progress.NextSlot, err = nextSlot(l, r.job.Schedule, l.now)
		return err
	})
	if err != nil {
		return record, fmt.Errorf("commit: %w", err)
	}
	if progress != nil && progress.Overruns() && !r.warnedOfOverrun {
		r.warnedOfOverrun = true
		r.job.Log.Warn().Time("estimated_finish", progress.EstimatedFinish).Time("next_slot", progress.NextSlot).
			Msg("at this speed the batch will finish after its next slot")
	}
	for _, o := range committed {
		r.stored.add(o.links)
		r.frontier.expect(o.links)
		if o.parked != nil {
			r.frontier.expect([]TaskRow{*o.parked})
		}
		if o.end == extensions.OutcomeFailed {
			r.job.Log.Debug().Str("url", o.task.Task.URL).Str("error", o.cause).Msg("task failed")
		}
	}
	return record, nil
}

// withinPages is for many workers, each of which may have fetched as many pages
// as were left for all.
func withinPages(outcomes []*outcome, left int64) []*outcome {
	if left >= int64(len(outcomes)) {
		return outcomes
	}
	return slices.DeleteFunc(slices.Clone(outcomes), func(o *outcome) bool {
		if o.task.Parked == nil {
			left--
		}
		return o.task.Parked == nil && left < 0
	})
}
