package download

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// A sentRequest is what the middleware is shown again with its answer.
type sentRequest struct {
	task    *spider.Task
	origin  extensions.Origin
	request *extensions.Request
}

// CrawledTask tells a requests plugin the task whose page is being asked for. It is nil for any other request.
func CrawledTask(ctx context.Context) *spider.Task {
	if route := routeOf(ctx); route.isForPage && route.sent != nil {
		return route.sent.task
	}
	return nil
}

// An askedRetry is a plugin's wish for another attempt.
type askedRetry struct {
	reason string
	// hasOtherWay says that it set a proxy or an account aside, and that another is left.
	hasOtherWay bool
}

func (e askedRetry) Error() string { return e.reason }

// judge lets the middleware rule on a request's answer or error, and returns what then stands.
func (d *Downloader) judge(ctx context.Context, request *fetch.Request, response *fetch.Response, cause error) (*fetch.Response, error) {
	route := routeOf(ctx)
	_, isSkipped := errors.AsType[SkipError](cause)
	if route.sent == nil || isSkipped || errors.Is(cause, ErrCutOff) || ctx.Err() != nil {
		return response, cause
	}
	route.sent.request.Proxy = cmp.Or(route.sent.request.Proxy, route.way.Used)
	ruling, err := d.askMiddleware(ctx, route.sent, response, cause)
	switch {
	case err != nil:
		cause = fetch.Permanent(err)
	case ruling.Skip != "":
		cause = fetch.Permanent(SkipError(ruling.Skip))
	case ruling.Retry != "" || ruling.SetProxyAside || ruling.SetAccountAside:
		cause = d.retryAsAsked(route, spider.Host(request.URL), ruling)
	case cause == nil:
		response.IsAccepted = ruling.Accept
		return response, nil
	}
	if response != nil {
		response.Release()
	}
	return nil, cause
}

// askMiddleware returns the first ruling. An answer passes the middleware in the reverse order of its request.
func (d *Downloader) askMiddleware(
	ctx context.Context, sent *sentRequest, response *fetch.Response, cause error,
) (extensions.Ruling, error) {
	for _, middleware := range slices.Backward(d.options.Middleware) {
		var ruling extensions.Ruling
		err := usercode.Call(ctx, d.options.GiveUpAfter, func() (err error) {
			if hook, has := middleware.(extensions.ErrorProcessor); has && cause != nil {
				ruling, err = hook.ProcessError(ctx, sent.origin, sent.request, cause)
			}
			if hook, has := middleware.(extensions.ResponseProcessor); has && cause == nil {
				ruling, err = hook.ProcessResponse(ctx, sent.origin, sent.request, d.answerFor(hook, sent, response))
			}
			return err
		})
		if err != nil || ruling != (extensions.Ruling{}) {
			return ruling, err
		}
	}
	return extensions.Ruling{}, nil
}

// answerFor leaves the body as it was sent for a hook that does not read it.
func (d *Downloader) answerFor(hook extensions.ResponseProcessor, sent *sentRequest, response *fetch.Response) *spider.Response {
	if reader, tells := hook.(interface{ ReadsAnswers() bool }); tells && !reader.ReadsAnswers() {
		return &spider.Response{URL: response.URL, Status: response.Status, Header: response.Header, Body: response.Raw}
	}
	// A body that cannot be decompressed fails the task later, unless a ruling comes first.
	page, _ := response.Page(*sent.task, d.options.Encoding)
	return page
}

// retryAsAsked sets aside what a ruling names.
func (d *Downloader) retryAsAsked(route *Route, host string, ruling extensions.Ruling) askedRetry {
	retry := askedRetry{reason: cmp.Or(ruling.Retry, "a plugin refused the answer")}
	if ruling.SetProxyAside && route.way.Used != "" {
		retry.hasOtherWay = d.client.HasOtherProxy(&route.way)
		route.way.Avoid = append(route.way.Avoid, route.way.Used)
		if name := d.client.BanProxy(route.way.Used, host); name != "" {
			d.options.Log.Warn().Str("proxy", name).Str("for", host).Err(retry).Msg("a plugin has set a proxy aside")
		}
	}
	if a := route.account; ruling.SetAccountAside && a != nil && len(d.accounts.all) > 1 {
		if !a.isResting() {
			a.restsUntil.Store(time.Now().Add(restTime).UnixNano())
			d.options.Log.Warn().Str("account", a.Name).Err(retry).Msg("a plugin has set an account aside")
		}
		isReady := func(other *account) bool { return other.refusal.Load() == nil && !other.isResting() }
		retry.hasOtherWay = retry.hasOtherWay || slices.ContainsFunc(d.accounts.all, isReady)
	}
	return retry
}
