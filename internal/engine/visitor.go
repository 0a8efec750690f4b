package engine

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/frontier"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// A visitor takes tasks from the frontier, visits their pages, and either gives the
// tasks back for another turn or puts their outcomes in the buffer.
type visitor struct {
	store      store.Store
	frontier   *frontier.Frontier
	downloader *download.Downloader
	extractor  *extract.Extractor
	outcomes   *outcomeBuilder
	buffer     *buffer

	// slots bound the tasks that are under way.
	slots      download.Slots
	goroutines *pool
	abort      context.CancelCauseFunc

	retries     int
	incremental bool
	log         zerolog.Logger
}

// startLane does nothing for the links of the last commit, which comes after the crawl has ended.
func (v *visitor) startLane(ctx context.Context, lane *frontier.Lane) {
	if ctx.Err() == nil {
		v.goroutines.run(func() { v.driveLane(ctx, lane) })
	}
}

// driveLane starts the tasks of one lane as fast as its host allows.
func (v *visitor) driveLane(ctx context.Context, lane *frontier.Lane) {
	for {
		turn, givenUp := v.frontier.Next(ctx, lane)
		switch {
		case turn == nil:
			return
		case turn.Probe:
			v.probe(ctx, turn)
		default:
			v.start(ctx, turn, givenUp)
		}
	}
}

// start waits until a task may go, and does the rest on another goroutine that holds a slot.
func (v *visitor) start(ctx context.Context, turn *frontier.Task, givenUp error) {
	task := turn.Value.(*claimedTask)
	page := &visit{task: task, url: task.URL}
	permit, err := v.admit(ctx, page, givenUp)
	if permit == nil {
		// A task needs a slot even without a request, since its end calls the user's code.
		if v.slots.Acquire(ctx) != nil {
			return
		}
	}
	v.goroutines.run(func() {
		defer v.slots.Release()
		if permit != nil {
			err = v.fetch(ctx, turn, page, permit)
		}
		v.conclude(ctx, turn, page, err)
	})
}

// admit returns a permit, holding a slot for it. Without one, the visit has its
// result already, or else the error says why it has ended.
func (v *visitor) admit(ctx context.Context, page *visit, givenUp error) (permit *download.Permit, err error) {
	task := page.task
	if task.cached, err = state.LoadCached(ctx, v.store, task.cached); err != nil {
		return nil, storeError{err}
	}
	switch {
	case task.Invalid != "":
		return nil, fetch.Permanent(errors.New(task.Invalid))
	case task.Links != nil:
		page.takeLinks()
		return nil, nil
	case task.cached != nil && task.redirect == nil && extract.IsFresh(task.cached, task.Task, v.incremental, time.Now()):
		page.replay()
		return nil, nil
	case givenUp != nil:
		return nil, fetch.Permanent(givenUp)
	}
	page.prepareRequest(v.downloader)
	return v.downloader.Admit(ctx, page.request, download.Crawling, v.slots)
}

func (v *visitor) fetch(ctx context.Context, turn *frontier.Task, page *visit, permit *download.Permit) error {
	page.session = v.downloader.Session()
	isRetry := page.task.attempts+page.task.excused > 0
	response, err := permit.Send(ctx, isRetry)
	if err != nil {
		return err
	}
	defer response.Release()
	v.noteAnswer(turn, page.request, response)
	return page.read(ctx, v.downloader, v.extractor, response)
}

// noteAnswer tells the frontier of an answer that shows the host to be up.
func (v *visitor) noteAnswer(turn *frontier.Task, request *fetch.Request, response *fetch.Response) {
	if response.OK() {
		v.frontier.Answered(turn, frontier.Answer{Probe: request})
	} else if !fetch.IsUnreachable(download.StatusError(response)) {
		v.frontier.Answered(turn, frontier.Answer{})
	}
}

// noteFailure tells the frontier of an error that may speak of the host, and reports
// whether it was the host's fault.
func (v *visitor) noteFailure(turn *frontier.Task, cause error, firstAttempt bool) bool {
	if !fetch.IsUnreachable(cause) || fetch.IsPermanent(cause) {
		return false
	}
	status := fetch.StatusOf(cause)
	throttled := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	return v.frontier.Failed(turn, frontier.Failure{Cause: cause, Throttled: throttled, FirstAttempt: firstAttempt})
}

// probe repeats a request that a host which is down once answered well. The lane
// starts nothing else meanwhile, so it needs no goroutine of its own.
func (v *visitor) probe(ctx context.Context, turn *frontier.Task) {
	defer v.frontier.Finish(turn)
	request := turn.Value.(*fetch.Request)
	permit, err := v.downloader.Admit(ctx, request, download.Crawling, v.slots)
	if err != nil {
		v.noteFailure(turn, err, true)
		return
	}
	defer v.slots.Release()
	response, err := permit.Send(ctx, false)
	if err == nil {
		defer response.Release()
		v.noteAnswer(turn, request, response)
		err = download.StatusError(response)
	}
	v.noteFailure(turn, err, true)
}

// conclude moves the task on to its next request or attempt, or hands in its outcome.
func (v *visitor) conclude(ctx context.Context, turn *frontier.Task, page *visit, cause error) {
	task := page.task
	if errors.Is(cause, errRedirected) {
		v.frontier.Redirect(turn, spider.Host(task.redirect.URL))
		return
	}
	excused := v.noteFailure(turn, cause, task.attempts == 0)
	if errors.Is(cause, spider.ErrRetry) {
		// The page may be unexpected because the login has expired.
		var err error
		if excused, err = v.downloader.Login(ctx, page.session); err != nil {
			cause = err
		}
	}
	if v.isEnding(ctx, cause) {
		return
	}
	if excused {
		task.excused++
	} else if page.request != nil {
		task.attempts++
	}

	if mayPass(cause) && (excused || task.attempts <= v.retries) {
		v.log.Debug().Str("url", task.URL).Err(cause).Int("attempts", task.attempts).Msg("retrying")
		task.redirect = nil
		v.frontier.Retry(turn, time.Now().Add(v.downloader.RetryDelay(task.attempts)))
		return
	}
	outcome, err := v.outcomes.build(ctx, page, cause)
	if v.isEnding(ctx, err) {
		return
	}
	hostIdle, allIdle := v.frontier.Finish(turn)
	v.buffer.add(ctx, outcome, hostIdle, allIdle)
}

// mayPass reports whether another attempt could end differently.
func mayPass(err error) bool {
	_, skipped := errors.AsType[download.SkipError](err)
	return err != nil && !skipped && !errors.Is(err, spider.ErrGone) && !fetch.IsPermanent(err)
}

// isEnding ends the crawl if the error calls for that. It reports whether the crawl
// is ending, in which case the task stays queued.
func (v *visitor) isEnding(ctx context.Context, err error) bool {
	if cause := crawlEnder(err); cause != nil {
		v.abort(cause)
	}
	return ctx.Err() != nil
}

// crawlEnder returns the part of an error that ends the whole crawl, or nil if it concerns one task.
func crawlEnder(err error) error {
	if stop, ok := errors.AsType[usercode.StopError](err); ok {
		return stop
	}
	if failure, ok := errors.AsType[storeError](err); ok {
		return failure.error
	}
	return nil
}
