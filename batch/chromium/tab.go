package chromium

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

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
	// Time spent waiting for requests does not count towards the timeout, but a page
	// may take no more than maxTimeouts times the timeout in all.
	maxTimeouts = 10
	openTimeout = time.Minute
)

var errNoTab = errors.New("the browser opens no tab")

// A tab renders one page.
type tab struct {
	page    *spider.Response
	network batch.Network

	serving sync.WaitGroup

	mu           sync.Mutex
	closed       bool
	mainFrame    string // set once the page's own document is served
	pending      int    // requests that are being answered
	lastAnswered time.Time
	// failure is the first request to the page's own site that went wrong.
	failure error
}

// render replaces t.page with what the browser makes of it. The context crawl is the
// caller's, and inTab is chromedp's context of the tab.
func (t *tab) render(crawl, inTab context.Context) error {
	// The tab lives as long as the context of its first call, so that context can have no deadline.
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
	stopFollowingCrawl := context.AfterFunc(crawl, func() { abort(nil) })
	defer stopFollowingCrawl()
	defer func() {
		abort(nil)
		t.mu.Lock()
		t.closed = true
		t.mu.Unlock()
		t.serving.Wait()
	}()
	go t.enforceTimeout(ctx, abort)
	err := t.navigate(ctx, abort)
	if err == nil {
		err = t.capture(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// navigate takes over the tab's requests and dialogs, and starts to load the page.
func (t *tab) navigate(ctx context.Context, abort context.CancelCauseFunc) error {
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
	userAgent := emulation.SetUserAgentOverrideParams{UserAgent: t.network.UserAgent}
	if _, err := chromedp.Call(ctx, emulation.SetUserAgentOverride, userAgent); err != nil {
		return err
	}
	t.copyCookies(ctx)
	_, err = chromedp.Call(ctx, page.Navigate, page.NavigateParams{URL: t.page.URL + t.page.Task.Route})
	return err
}

// copyCookies lets scripts read the crawler's cookies, such as a token to send back in a
// header. It ignores failures, because requests get their cookies from the crawler anyway.
func (t *tab) copyCookies(ctx context.Context) {
	address, err := url.Parse(t.page.URL)
	if err != nil {
		return
	}
	// They go one at a time, because the browser refuses a whole list for one that it does not take.
	for _, cookie := range t.network.Cookies.Cookies(address) {
		if utf8.ValidString(cookie.Name + cookie.Value) {
			param := &network.CookieParam{Name: cookie.Name, Value: cookie.Value, URL: t.page.URL, Path: "/"}
			_, _ = chromedp.Call(ctx, network.SetCookies, network.SetCookiesParams{Cookies: []*network.CookieParam{param}})
		}
	}
}

// enforceTimeout aborts a page that takes too long.
func (t *tab) enforceTimeout(ctx context.Context, abort context.CancelCauseFunc) {
	ticks := time.NewTicker(pollInterval)
	defer ticks.Stop()
	started := time.Now()
	var idle time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		t.mu.Lock()
		if t.pending == 0 {
			idle += pollInterval
		}
		t.mu.Unlock()
		if idle > t.network.Timeout || time.Since(started) > maxTimeouts*t.network.Timeout {
			abort(t.timeoutError())
		}
	}
}

func (t *tab) timeoutError() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := fmt.Errorf("the page did not come to rest within %s; set wait_for to what it must show", t.network.Timeout)
	if waitFor := t.page.Task.WaitFor; waitFor != "" {
		err = fmt.Errorf("nothing matched wait_for '%s' within %s", waitFor, t.network.Timeout)
	}
	if t.failure != nil {
		return fmt.Errorf("%w; %w", err, t.failure)
	}
	return err
}

// snapshot is a script that returns the page's URL and HTML once wait_for matches, or
// without wait_for once the page has loaded. Until then it returns null.
const snapshot = `(waitFor => {
	const ready = waitFor ? document.readyState != "loading" && document.querySelector(waitFor) : document.readyState == "complete"
	if (!ready || location.href == "about:blank") return null
	return {url: location.href, html: (document.compatMode == "BackCompat" ? "" : "<!doctype html>") + document.documentElement.outerHTML}
})(%s)`

type snapshotResult struct {
	URL  string `json:"url"`
	HTML string `json:"html"`
}

// capture polls until the page is ready, and then stores it in t.page.
func (t *tab) capture(ctx context.Context) error {
	script := fmt.Sprintf(snapshot, spider.AppendJSON(nil, t.page.Task.WaitFor))
	for ctx.Err() == nil {
		captured, err := t.tryCapture(ctx, script)
		if captured || err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
	return ctx.Err()
}

// tryCapture stores the page in t.page if it is ready, and reports whether it was.
func (t *tab) tryCapture(ctx context.Context, script string) (captured bool, err error) {
	waitFor := t.page.Task.WaitFor
	t.mu.Lock()
	quiet := t.pending == 0 && time.Since(t.lastAnswered) > quietTime
	failure := t.failure
	t.mu.Unlock()
	if waitFor == "" && !quiet {
		return false, nil
	}
	// Without wait_for, nothing else would tell that the page lacks its data.
	if waitFor == "" && failure != nil {
		return false, failure
	}
	shot, err := chromedp.Run(ctx, chromedp.Evaluate[*snapshotResult](script))
	if err != nil && strings.Contains(err.Error(), "not a valid selector") {
		return false, fmt.Errorf("the browser does not take '%s' as a CSS selector", waitFor)
	}
	// Any other error may only mean that a script is navigating.
	ready := err == nil && shot != nil
	if !ready {
		return false, nil
	}
	finalURL, err := spider.NormalizeURL(shot.URL)
	if err != nil {
		if failure != nil {
			return false, failure
		}
		return false, errors.New("a script led to a page that could not be loaded")
	}
	t.replacePage(finalURL, shot.HTML)
	return true, nil
}

// replacePage puts the rendered page in place of the fetched one. No request is answered after that.
func (t *tab) replacePage(finalURL, html string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	*t.page = spider.Response{
		Task: t.page.Task, URL: finalURL, Status: t.page.Status, Body: []byte(html), Encoding: "utf-8",
		Header: t.page.Header.Clone(),
	}
	t.page.Header.Set("Content-Type", "text/html")
}
