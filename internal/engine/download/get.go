package download

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

const (
	// maxDocumentBody is above the 50 MB that a sitemap may have.
	maxDocumentBody = 64 << 20
	// maxRetryAfter bounds the wait for a Retry-After between the attempts of Get.
	maxRetryAfter = time.Minute
)

// StatusError returns nil for a success, and else what the status means for a task.
// For a 404 or 410 that is spider.ErrGone.
func StatusError(response *fetch.Response) error {
	switch {
	case response.OK():
		return nil
	case response.Status == http.StatusNotFound || response.Status == http.StatusGone:
		return fetch.Permanent(goneError{fetch.StatusError(response.Status)})
	default:
		return fetch.StatusError(response.Status)
	}
}

// StatusError is like the function, but heeds RetryStatuses.
func (d *Downloader) StatusError(response *fetch.Response) error {
	if slices.Contains(d.options.RetryStatuses, response.Status) {
		return fetch.Refusal(response.Status)
	}
	return StatusError(response)
}

type goneError struct{ error }

func (e goneError) Unwrap() []error { return []error{e.error, spider.ErrGone} }

// send makes one request outside the queue. If it is refused, it tries other proxies.
func (d *Downloader) send(ctx context.Context, request *fetch.Request, purpose Purpose) (*fetch.Response, error) {
	route := &Route{account: d.accountOf(ctx), isPinned: true}
	ctx = route.Context(ctx)
	for {
		response, err := d.sendOnce(ctx, request, purpose)
		cause := err
		if err == nil {
			cause = d.StatusError(response)
		}
		if !d.TryAnother(route, cause) {
			d.Conclude(route, request.URL, cause)
			return response, err
		}
		if err == nil {
			response.Release()
		}
	}
}

func (d *Downloader) sendOnce(ctx context.Context, request *fetch.Request, purpose Purpose) (*fetch.Response, error) {
	var slots *Slots
	if purpose == readingRobots {
		slots = d.robotsSlots
	}
	for cuts := 0; ; cuts++ {
		permit, err := d.Admit(ctx, request, purpose, slots)
		if err != nil {
			return nil, err
		}
		permit.MayCut = cuts < MaxCuts && request.Sink == nil
		response, err := permit.Send(ctx, false)
		permit.Slot.Release()
		if !errors.Is(err, ErrCutOff) {
			return response, err
		}
	}
}

// Follow makes a request and follows its redirects and refreshes. It returns the last answer, whatever its status.
func (d *Downloader) Follow(ctx context.Context, request *fetch.Request, purpose Purpose) (*fetch.Response, error) {
	return d.follow(ctx, request, purpose, d.redirectOrRefresh)
}

// FollowRedirects is Follow for a file, whose body says nothing of where to go next.
func (d *Downloader) FollowRedirects(ctx context.Context, request *fetch.Request) (*fetch.Response, error) {
	return d.follow(ctx, request, Crawling, (*fetch.Response).Redirect)
}

// A nextFunc returns the request that follows from an answer, or nil.
type nextFunc func(*fetch.Response, *fetch.Request) (*fetch.Request, error)

func (d *Downloader) follow(ctx context.Context, request *fetch.Request, purpose Purpose, nextOf nextFunc) (*fetch.Response, error) {
	for {
		response, err := d.send(ctx, request, purpose)
		if err != nil {
			return nil, err
		}
		next, err := nextOf(response, request)
		if next == nil {
			return response, err
		}
		response.Release()
		next.Sink = request.Sink
		if next.Sink != nil {
			next.MaxBody = request.MaxBody
			next.IfNoneMatch = request.IfNoneMatch
			next.IfModifiedSince = request.IfModifiedSince
		}
		request = next
	}
}

func (d *Downloader) redirectOrRefresh(response *fetch.Response, request *fetch.Request) (*fetch.Request, error) {
	if !response.MayRefresh() {
		return response.Redirect(request)
	}
	page, err := response.Page(spider.Task{}, d.options.Encoding)
	if err != nil {
		return nil, err
	}
	return response.Refresh(request, page)
}

// Get is Follow for a document that the user named. It returns only a success, and
// waits and tries again after a failure that may pass.
func (d *Downloader) Get(ctx context.Context, request *fetch.Request) (*fetch.Response, error) {
	for failures := 1; ; failures++ {
		response, err := d.Follow(ctx, request, Setup)
		wait := d.RetryDelay(failures)
		if err == nil {
			err = d.StatusError(response)
			wait = max(wait, min(response.RetryAfter(), maxRetryAfter))
		}
		switch {
		case err == nil:
			return response, nil
		case fetch.IsPermanent(err) || failures > d.options.Retries:
			return nil, fmt.Errorf("%s: %w", secret.Address(request.URL), err)
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// Fetch implements spider.Fetcher.
func (d *Downloader) Fetch(ctx context.Context, task spider.Task) (*spider.Response, error) {
	// A task that is not stored keeps its secrets as they are.
	first, _ := state.NewFirstTask(task, nil)
	if first.Invalid != "" {
		return nil, fetch.Permanent(errors.New(first.Invalid))
	}
	request := d.NewRequest(&first.Task, first.Trust, 1)
	request.MaxBody = max(d.options.Client.MaxBody, maxDocumentBody)
	response, err := d.Get(ctx, request)
	if err != nil {
		return nil, err
	}
	page, err := d.Page(ctx, &first.Task, response)
	if err != nil {
		return nil, err
	}
	page.Body, err = response.Gunzip(page.Body)
	return page, err
}
