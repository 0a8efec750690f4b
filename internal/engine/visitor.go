package engine

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"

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
	batch      *state.Record
	cache      *state.PageCache
	frontier   *frontier.Frontier
	downloader *download.Downloader
	extractor  *extract.Extractor
	outcomes   *outcomeBuilder
	buffer     *buffer
	// Either may be nil.
	keeper *pageKeeper
	reuser *pageReuser

	// slots bound the visits that make a request, and working those that run the user's code.
	slots      *download.Slots
	working    download.Semaphore
	goroutines *pool
	abort      context.CancelCauseFunc

	retries int
	log     zerolog.Logger
}

// startLane does nothing for the links of the last commit, which comes after the crawl has ended.
func (v *visitor) startLane(ctx context.Context, lane *frontier.Lane) {
	if ctx.Err() == nil {
		v.goroutines.run(func() { v.driveLane(ctx, lane) })
	}
}

// driveLane starts the tasks of one lane as fast as its host allows.
func (v *visitor) driveLane(ctx context.Context, lane *frontier.Lane) {
	release := download.HoldHost(lane.Host())
	defer release()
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

// start waits until a task may go, and does the rest on another goroutine.
func (v *visitor) start(ctx context.Context, turn *frontier.Task, givenUp error) {
	task := turn.Value.(*claimedTask)
	ctx = task.route.Context(ctx)
	ctx = task.counters.Context(ctx)
	page := &visit{task: task, url: task.URL, keeper: v.keeper}
	if v.reuser.mayServe(task) {
		v.startKept(ctx, turn, page)
		return
	}
	permit, err := v.admit(ctx, page, givenUp)
	if permit != nil {
		v.goroutines.run(func() { v.fetch(ctx, turn, page, permit) })
		return
	}
	// Even without a request, a task's end calls the user's code.
	if v.working.Acquire(ctx) != nil {
		return
	}
	v.goroutines.run(func() {
		defer v.working.Release()
		v.conclude(ctx, turn, page, err)
	})
}

// startKept reads a task's kept page, which no limit of its host applies to. If there is none,
// the task gets another turn at once.
func (v *visitor) startKept(ctx context.Context, turn *frontier.Task, page *visit) {
	if v.working.Acquire(ctx) != nil {
		return
	}
	v.goroutines.run(func() {
		defer v.working.Release()
		err := v.reuser.read(ctx, page)
		if errors.Is(err, errNotKept) {
			page.task.isNotKept = true
			v.frontier.Redirect(turn, spider.Host(page.task.URL))
			return
		}
		v.conclude(ctx, turn, page, err)
	})
}

// admit returns a permit, which has a slot. Without one, the visit has its
// result already, or else the error says why it has ended.
func (v *visitor) admit(ctx context.Context, page *visit, givenUp error) (permit *download.Permit, err error) {
	task := page.task
	if task.cached, err = v.cache.Load(ctx, task.cached); err != nil {
		return nil, storeError{err}
	}
	switch {
	case task.Invalid != "":
		return nil, fetch.Permanent(errors.New(task.Invalid))
	case task.Links != nil:
		page.takeLinks()
		return nil, nil
	case task.cached != nil && task.redirect == nil && extract.IsFresh(task.cached, task.Task, v.batch.Incremental, time.Now()):
		page.replay()
		return nil, nil
	case givenUp != nil:
		return nil, fetch.Permanent(givenUp)
	}
	// A redirect goes on with the cookies that it began with.
	if task.redirect == nil {
		if err := v.downloader.Choose(ctx, &task.route); err != nil {
			return nil, err
		}
	}
	page.prepareRequest(v.downloader)
	return v.downloader.Admit(ctx, page.request, download.Crawling, v.slots)
}

// fetch makes a visit's request and concludes the visit. It keeps the slot until then, which bounds the pages in memory.
func (v *visitor) fetch(ctx context.Context, turn *frontier.Task, page *visit, permit *download.Permit) {
	defer permit.Slot.Release()
	task := page.task
	page.session = v.downloader.Session(ctx)
	permit.MayCut = task.cuts < download.MaxCuts
	isRetry := task.attempts+task.excused > 0
	response, err := permit.Send(ctx, isRetry)
	if errors.Is(err, download.ErrCutOff) {
		task.cuts++
		v.frontier.Redirect(turn, spider.Host(page.request.URL))
		return
	}
	if v.working.Acquire(ctx) != nil {
		return
	}
	defer v.working.Release()
	if err == nil {
		v.noteAnswer(turn, page.request, response)
		err = page.read(ctx, v.downloader, v.extractor, response)
		response.Release()
	}
	v.conclude(ctx, turn, page, err)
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
	return v.frontier.Failed(turn, frontier.Failure{
		Cause: cause, Throttled: throttled, FirstAttempt: firstAttempt, ByProxy: fetch.IsProxyFailure(cause),
	})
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
	defer permit.Slot.Release()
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
	renewed, err := v.checkSession(ctx, page, cause)
	if err != nil {
		cause = err
	}
	if page.request != nil && !renewed {
		if v.downloader.TryAnother(&task.route, cause) {
			task.excused++
			task.redirect = nil
			v.frontier.Retry(turn, time.Now())
			return
		}
		v.downloader.Conclude(&task.route, page.request.URL, cause)
	}
	excused := v.noteFailure(turn, cause, task.attempts == 0) || renewed && task.excused < maxRenewals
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
		due := time.Now()
		if !renewed {
			due = due.Add(v.downloader.RetryDelay(task.attempts))
		}
		v.frontier.Retry(turn, due)
		return
	}
	v.keeper.keepAbsence(ctx, page, cause)
	outcome, err := v.outcomes.build(ctx, page, cause)
	if v.isEnding(ctx, err) {
		return
	}
	if !state.CountsAsPage(v.batch, outcome) {
		v.frontier.Refund()
	}
	hostIdle, allIdle := v.frontier.Finish(turn)
	v.buffer.add(ctx, outcome, hostIdle, allIdle)
}

// maxRenewals bounds the attempts that one task may lose to sessions that expire.
const maxRenewals = 20

// checkSession tells the downloader whether a page was as expected, since one that is not may
// mean that the login has expired. It reports whether there is a new session to try the page in.
func (v *visitor) checkSession(ctx context.Context, page *visit, cause error) (renewed bool, err error) {
	switch {
	case errors.Is(cause, spider.ErrRetry):
		failedIn := page.task.unexpectedIn
		page.task.unexpectedIn = page.session
		// Its last failure was in a session that has ended since, and so may have been that session's fault.
		if task := page.task; failedIn != 0 && failedIn != page.session && task.attempts > 0 && task.excused < maxRenewals {
			task.attempts--
			task.excused++
		}
		return v.downloader.Unexpected(ctx, page.session, failedIn)
	case cause == nil && page.request != nil:
		v.downloader.Expected(ctx, page.session, page.task.unexpectedIn)
	}
	return false, nil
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
