package chromium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/spider"
)

const (
	pollInterval = 25 * time.Millisecond
	// Without wait_for, a page is ready once it has made no request for this long.
	quietTime = 500 * time.Millisecond
	// Time spent waiting for requests does not count, up to this many timeouts.
	timeoutsInAll = 10
	openTimeout   = time.Minute
)

var errNoTab = errors.New("the browser opens no tab")

// A tab renders one page.
type tab struct {
	page    *spider.Response
	network batch.Network

	serving sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	frame    string // the main one, once its document is served
	pending  int
	lastSeen time.Time
	// failure is the first request to the page's own site that went wrong.
	failure error
}

func (t *tab) render(crawl, inTab context.Context) error {
	// The tab lives as long as the context of its first call, so that has no deadline.
	opened := make(chan error, 1)
	go func() { opened <- chromedp.Do(inTab) }()
	select {
	case err := <-opened:
		if err != nil {
			return fmt.Errorf("%w: %w", errNoTab, err)
		}
	case <-time.After(openTimeout):
		return errNoTab
	}

	ctx, abort := context.WithCancelCause(inTab)
	defer context.AfterFunc(crawl, func() { abort(nil) })()
	defer func() {
		abort(nil)
		t.mu.Lock()
		t.closed = true
		t.mu.Unlock()
		t.serving.Wait()
	}()
	go t.watchClock(ctx, abort)
	err := t.open(ctx, abort)
	if err == nil {
		err = t.capture(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (t *tab) open(ctx context.Context, abort context.CancelCauseFunc) error {
	err := chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *fetch.EventRequestPaused:
			t.intercept(ctx, event)
		case *page.EventJavascriptDialogOpening:
			go func() {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}()
		case *inspector.EventTargetCrashed:
			abort(errors.New("the tab crashed"))
		}
	})
	if err != nil {
		return err
	}
	if _, err := chromedp.Call(ctx, fetch.Enable, fetch.EnableParams{}); err != nil {
		return err
	}
	if _, err := chromedp.Call(ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: t.network.UserAgent}); err != nil {
		return err
	}
	// Scripts read cookies too, such as a token to send back in a header.
	if address, err := url.Parse(t.page.URL); err == nil {
		var cookies []*network.CookieParam
		for _, cookie := range t.network.Cookies.Cookies(address) {
			cookies = append(cookies, &network.CookieParam{Name: cookie.Name, Value: cookie.Value, URL: t.page.URL, Path: "/"})
		}
		if len(cookies) > 0 {
			_, _ = chromedp.Call(ctx, network.SetCookies, network.SetCookiesParams{Cookies: cookies}) // requests get them regardless
		}
	}
	_, err = chromedp.Call(ctx, page.Navigate, page.NavigateParams{URL: t.page.URL + t.page.Task.Route})
	return err
}

func (t *tab) watchClock(ctx context.Context, abort context.CancelCauseFunc) {
	ticks := time.NewTicker(pollInterval)
	defer ticks.Stop()
	for started, idle := time.Now(), time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		t.mu.Lock()
		pending, failure, waitFor := t.pending, t.failure, t.page.Task.WaitFor
		t.mu.Unlock()
		if pending == 0 {
			idle += pollInterval
		}
		if idle > t.network.Timeout || time.Since(started) > timeoutsInAll*t.network.Timeout {
			err := fmt.Errorf("the page did not come to rest within %s; set wait_for to what it must show", t.network.Timeout)
			if waitFor != "" {
				err = fmt.Errorf("nothing matched wait_for '%s' within %s", waitFor, t.network.Timeout)
			}
			if failure != nil {
				err = fmt.Errorf("%w; %w", err, failure)
			}
			abort(err)
		}
	}
}

// snapshot takes wait_for, or null for the end of loading. It gives null until then.
const snapshot = `(waitFor => {
	const ready = waitFor ? document.readyState != "loading" && document.querySelector(waitFor) : document.readyState == "complete"
	if (!ready || location.href == "about:blank") return null
	return {url: location.href, html: (document.compatMode == "BackCompat" ? "" : "<!doctype html>") + document.documentElement.outerHTML}
})(%s)`

type snapshotResult struct {
	URL  string `json:"url"`
	HTML string `json:"html"`
}

func (t *tab) capture(ctx context.Context) error {
	waitFor := t.page.Task.WaitFor
	script := fmt.Sprintf(snapshot, spider.AppendJSON(nil, waitFor))
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		t.mu.Lock()
		quiet, failure := t.pending == 0 && time.Since(t.lastSeen) > quietTime, t.failure
		t.mu.Unlock()
		if waitFor == "" && !quiet {
			continue
		}
		// Without wait_for, nothing else would tell that the page lacks its data.
		if waitFor == "" && failure != nil {
			return failure
		}
		shot, err := chromedp.Run(ctx, chromedp.Evaluate[*snapshotResult](script))
		if err != nil && strings.Contains(err.Error(), "not a valid selector") {
			return fmt.Errorf("the browser does not take '%s' as a CSS selector", waitFor)
		}
		if err != nil || shot == nil {
			continue // a script may be navigating
		}
		final, err := spider.NormalizeURL(shot.URL)
		if err != nil {
			return cmp.Or(failure, errors.New("a script led to a page that could not be loaded"))
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.closed = true
		*t.page = spider.Response{
			Task: t.page.Task, URL: final, Status: t.page.Status, Body: []byte(shot.HTML), Encoding: "utf-8",
			Header: t.page.Header.Clone(),
		}
		t.page.Header.Set("Content-Type", "text/html")
		return nil
	}
	return ctx.Err()
}
