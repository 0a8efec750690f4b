package batch

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// drive starts the tasks of one lane as fast as its host allows.
func (r *runner) drive(ctx context.Context, l *lane) {
	gate, release := gates.Hold(l.host)
	defer release()
	for {
		t, givenUp := r.frontier.next(ctx, l)
		if t == nil {
			return
		}
		v := &visit{runner: r, lane: l, task: t, url: t.Task.URL}
		step, err := v.plan(ctx, gate, givenUp)
		if step == nil {
			// What is left is to tell how the task ended, which may call the user's code.
			step = func(context.Context) error { return err }
			if r.workers.acquire(ctx) != nil {
				return
			}
		}
		r.crew.run(func() {
			defer r.workers.release()
			v.settle(ctx, step(ctx))
		})
	}
}

// A visit is one turn of a task in a lane: one hop of one attempt.
type visit struct {
	*runner
	lane *lane
	task *task

	url       string
	response  *extensions.Response
	logins    int64
	result    spider.Result
	memory    *memory // to store
	unchanged bool
	requested bool
}

var errRedirected = errors.New("redirected")

// plan waits until the task may start. It returns the step to run, holding a
// worker for it, or else what ends the visit: nil if the result is in hand.
func (v *visit) plan(ctx context.Context, gate *fetch.Gate, givenUp error) (func(context.Context) error, error) {
	t := v.task
	if t.memory != nil && !t.memory.loaded {
		if err := v.store.View(ctx, func(r Reader) error { return loadMemories(r, []*task{t}) }); err != nil {
			return nil, storeError{err}
		}
	}
	switch {
	case t.Task.Invalid != "":
		return nil, fetch.Permanent(errors.New(t.Task.Invalid))
	case t.Parked != nil:
		v.url, v.result.Tasks = t.Task.State, t.Parked
		return nil, nil
	case v.needsNoRequest(t):
		v.replay()
		return nil, nil
	case givenUp != nil:
		return nil, givenUp
	}

	request := t.request()
	request.Edit = v.middleware(t)
	v.url, v.requested = request.URL, true
	delay, err := v.askRobots(ctx, request, v.robotsFetchers)
	if err != nil {
		return nil, err
	}
	p := v.lane.pace
	if delay > 0 {
		p = v.pace(v.lane.host, delay)
	}
	if err := v.admit(ctx, gate, v.lane.host, p, v.workers); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return v.fetch(ctx, gate, request) }, nil
}

func (v *visit) replay() {
	v.url, v.result, v.unchanged = v.task.memory.finalURL(v.task), v.task.memory.result(), true
}

func (v *visit) fetch(ctx context.Context, gate *fetch.Gate, request *fetch.Request) error {
	t := v.task
	v.logins = v.session.logins.Load()
	response, err := v.exchange(ctx, gate, request, t.attempts+t.uncounted > 0)
	if err != nil {
		return err
	}
	defer response.Release()

	status := response.Status
	if response.OK() {
		v.frontier.reached(v.lane, t, request, true)
	} else if err = fetch.StatusError(status); !fetch.IsUnreachable(err) {
		v.frontier.reached(v.lane, t, request, false)
	}
	t.throttled = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if t.probing {
		return err
	}
	v.response = &extensions.Response{URL: v.url, Status: status, Bytes: int64(len(response.Raw)), Duration: response.Duration}

	next, badRedirect := response.Redirect(request)
	switch {
	case badRedirect != nil:
		return badRedirect
	case next != nil:
		t.hop = next
		return errRedirected
	case status == http.StatusNotModified && request.IfNoneMatch+request.IfModifiedSince != "":
		v.confirm(false)
		return nil
	case status == http.StatusNotFound || status == http.StatusGone:
		return spider.ErrGone
	case err != nil:
		return err
	}
	return v.read(ctx, response)
}

// confirm replays a result that the site has just shown to be current.
func (v *visit) confirm(validatorsChanged bool) {
	v.replay()
	if t, m := v.task, v.task.memory; validatorsChanged || t.Task.FreshFor > 0 || m.Stamp != t.Task.Stamp {
		m.FetchedAt, m.Stamp, v.memory = time.Now().UnixMilli(), t.Task.Stamp, m
	}
}

// read parses a page, unless it is the same as last time.
func (v *visit) read(ctx context.Context, response *fetch.Response) error {
	t, old := v.task, v.task.memory
	if old != nil && old.finalURL(t) != v.url {
		old = nil
	}
	seed := xxh3.HashString(response.Header.Get("Content-Type"))
	fresh := &memory{Fingerprint: t.fingerprint, FetchedAt: time.Now().UnixMilli(), Stamp: t.Task.Stamp}
	if fresh.RawHash = xxh3.HashSeed(response.Raw, seed); old != nil && old.RawHash == fresh.RawHash {
		v.confirm(old.setValidators(response.Header))
		return nil
	}
	page, err := v.unpack(ctx, t, response)
	if err != nil {
		return err
	}
	if fresh.BodyHash = xxh3.HashSeed(page.Body, seed); old != nil && old.BodyHash == fresh.BodyHash {
		v.confirm(old.setValidators(response.Header))
		return nil
	}

	if v.result, err = v.parse(ctx, t, page); err != nil {
		return err
	}
	v.url = page.URL
	fresh.Items = column(v.result.Items, func(item spider.Item) rememberedItem { return rememberedItem{Item: item} })
	fresh.Notes = v.result.Notes
	switch {
	case t.fingerprint == 0 || v.result.Transient:
		fresh = &memory{}
	case t.Task.Render:
		// Scripts may show something new in the same source.
		fresh.RawHash, fresh.BodyHash = 0, 0
	default:
		fresh.setValidators(response.Header)
	}
	if fresh.Tasks = v.result.Tasks; v.url != t.Task.URL {
		fresh.URL = v.url
	}
	v.memory = fresh
	return nil
}

// settle moves the task on to its next hop or attempt, or hands in its outcome.
func (v *visit) settle(ctx context.Context, err error) {
	t := v.task
	if errors.Is(err, errRedirected) {
		v.frontier.move(v.lane, t, time.Time{})
		return
	}
	hostsFault := fetch.IsUnreachable(err) && !fetch.IsPermanent(err) && v.frontier.unreached(v.lane, t, err)
	if t.probing {
		v.frontier.finish(v.lane, t)
		return
	}
	if errors.Is(err, spider.ErrRetry) {
		var loginErr error
		if hostsFault, loginErr = v.login(ctx, v.logins); loginErr != nil {
			err = loginErr
		}
	}
	if v.abandons(ctx, err) {
		return
	}

	if hostsFault {
		t.uncounted++
	} else if v.requested {
		t.attempts++
	}
	if _, skipped := errors.AsType[skipError](err); err != nil && !skipped && !errors.Is(err, spider.ErrGone) &&
		!fetch.IsPermanent(err) && (hostsFault || t.attempts <= v.job.Retries) {
		v.job.Log.Debug().Str("url", t.Task.URL).Err(err).Int("attempts", t.attempts).Msg("retrying")
		t.hop = nil
		v.frontier.move(v.lane, t, time.Now().Add(v.job.backoff(t.attempts, v.job.GiveUpAfter)))
		return
	}

	if o := v.conclude(ctx, err); o != nil {
		dry, idle := v.frontier.finish(v.lane, t)
		v.group.add(ctx, o, dry, idle)
	}
}

// abandons reports whether the run is ending, so that the task stays queued.
func (v *visit) abandons(ctx context.Context, err error) bool {
	if stop, ok := errors.AsType[stopError](err); ok {
		v.abort(stop)
	} else if failure, ok := errors.AsType[storeError](err); ok {
		v.abort(failure.error)
	}
	return ctx.Err() != nil
}

// A storeError met on a task's behalf ends the run, not the task.
type storeError struct{ error }
