package engine

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// errRedirected ends a visit whose task goes on with another request.
var errRedirected = errors.New("redirected")

// A visit is one turn of a task: at most one request, and what came of it.
type visit struct {
	task *claimedTask
	url  string

	// request is nil if the visit needs none. Session is the login that it was sent under.
	request  *fetch.Request
	session  int64
	response *extensions.Response

	// refused is an answer that is no success. It is set only for an extract.Rescuer.
	refused *spider.Response
	// salvaged is what that spider gave for a task that it could not rescue.
	salvaged *spider.Result

	// keeper keeps what the request meets. KeptAt is set instead if the visit read a kept page.
	keeper *pageKeeper
	keptAt time.Time

	result spider.Result
	// unchanged says that the result is the cached one.
	unchanged bool
	// toCache is the entry to store, if there is a new one.
	toCache *state.CachedPage
}

// takeLinks gives the visit the result of a task that stands for deferred links.
func (v *visit) takeLinks() {
	v.url = v.task.State // such a task keeps the final URL of the linking page there
	v.result.Tasks = v.task.Links
}

// remains is the result of a page that cannot be had: the item that it was to complete, or what was salvaged.
func (v *visit) remains() spider.Result {
	if v.salvaged != nil {
		return *v.salvaged
	}
	return partialResult(v.task.Task)
}

func partialResult(task *state.Task) (result spider.Result) {
	if task.Partial != nil {
		result.Items = []spider.Item{*task.Partial}
	}
	return result
}

// replay gives the visit the cached result.
func (v *visit) replay() {
	v.url = v.task.cached.FinalURL(v.task.Task)
	v.result = v.task.cached.Result()
	v.unchanged = true
}

// prepareRequest sets the task's next request. That has validators if it is the one
// that gave the cached result.
func (v *visit) prepareRequest(downloader *download.Downloader) {
	task := v.task
	v.request = task.redirect
	if v.request == nil {
		v.request = downloader.NewRequest(&task.Task.Task, task.Trust, task.attempts+1)
	}
	v.url = v.request.URL
	if cached := v.cachedForURL(); cached != nil && v.request.Method == http.MethodGet {
		v.request.IfNoneMatch = cached.ETag
		v.request.IfModifiedSince = cached.LastModified
	}
}

// cachedForURL returns the task's cached page, if that came from the visit's URL.
func (v *visit) cachedForURL() *state.CachedPage {
	cached := v.task.cached
	if cached == nil || spider.WithoutSessionID(cached.FinalURL(v.task.Task)) != spider.WithoutSessionID(v.url) {
		return nil
	}
	return cached
}

// read gives the visit the result of an answer, or returns why that has none.
func (v *visit) read(ctx context.Context, downloader *download.Downloader, extractor *extract.Extractor, response *fetch.Response) error {
	v.response = &extensions.Response{URL: v.url, Status: response.Status, Bytes: int64(len(response.Raw)), Duration: response.Duration}
	conditional := v.request.IfNoneMatch != "" || v.request.IfModifiedSince != ""
	isUnmodified := response.Status == http.StatusNotModified && conditional
	if extractor.HasRescuer() && !response.OK() && !isUnmodified {
		// The status is the answer, even if the body cannot be read.
		v.refused, _ = response.Page(v.task.Task.Task, "")
		v.refused.Body = bytes.Clone(v.refused.Body)
		return downloader.StatusError(response)
	}
	next, err := response.Redirect(v.request)
	switch {
	case err != nil:
		return err
	case next != nil:
		v.task.redirect = next
		return errRedirected
	case isUnmodified:
		v.keeper.keepUnmodified(ctx, v)
		v.confirm(false)
		return nil
	case !response.OK():
		return downloader.StatusError(response)
	}
	return v.parseIfChanged(ctx, downloader, extractor, response)
}

// confirm replays a result that the site has just shown to be current. The entry is
// stored again only if something in it has changed that a later batch will read.
func (v *visit) confirm(validatorsChanged bool) {
	v.replay()
	task := v.task
	if validatorsChanged || task.FreshFor > 0 || task.cached.Stamp != task.Stamp {
		task.cached.FetchedAt = time.Now().UnixMilli()
		task.cached.Stamp = task.Stamp
		v.toCache = task.cached
	}
}

func (v *visit) parseIfChanged(
	ctx context.Context, downloader *download.Downloader, extractor *extract.Extractor, response *fetch.Response,
) error {
	task := v.task
	old := v.cachedForURL()
	fetched := state.CachedPage{Fingerprint: task.fingerprint, FetchedAt: time.Now().UnixMilli(), Stamp: task.Stamp}
	fetched.RawHash = extract.HashBody(response.Raw, response.Header)
	if old != nil && old.RawHash == fetched.RawHash {
		v.keeper.keepAnswer(ctx, v, response, old.BodyHash, nil)
		v.confirm(extract.SetValidators(old, response.Header))
		return nil
	}
	page, err := downloader.Page(ctx, &task.Task.Task, response)
	if err != nil {
		return err
	}
	fetched.BodyHash = extract.HashBody(page.Body, response.Header)
	if old != nil && old.BodyHash == fetched.BodyHash {
		v.keeper.keepAnswer(ctx, v, response, old.BodyHash, page.Body)
		v.confirm(extract.SetValidators(old, response.Header))
		return nil
	}
	if !extractor.HasRescuer() {
		next, err := response.Refresh(v.request, page)
		if err != nil {
			return err
		}
		if next != nil {
			task.redirect = next
			return errRedirected
		}
	}

	if task.Render {
		if err := downloader.Render(ctx, v.request, page); err != nil {
			return err
		}
		v.keeper.keepRendered(ctx, v, page)
	} else {
		v.keeper.keepAnswer(ctx, v, response, fetched.BodyHash, page.Body)
	}
	v.result, err = extractor.Parse(ctx, task.Task, page)
	if _, unreadable := errors.AsType[extract.ParseError](err); unreadable {
		return fetch.Permanent(err)
	}
	if err != nil {
		return err
	}
	v.url = page.URL
	v.toCache = extract.NewCachedPage(fetched, task.Task, page, v.result)
	return nil
}
