package chromium

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/spider"
)

// intercept runs on the tab's event loop, and so must not wait for the browser.
func (t *tab) intercept(ctx context.Context, paused *fetch.EventRequestPaused) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	isDocument := paused.ResourceType == network.ResourceTypeDocument
	var answer func() (*http.Response, error)
	switch {
	case isDocument && t.frame == "":
		t.frame = string(paused.FrameID)
		header := http.Header{"Content-Type": {"text/html; charset=" + t.page.Charset()}}
		own := &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(t.page.Body))}
		answer = func() (*http.Response, error) { return own, nil } //nolint:unparam // the other answers can fail
	case isDocument && string(paused.FrameID) != t.frame || !mayShapeThePage(paused.ResourceType):
		answer = func() (*http.Response, error) { return nil, http.ErrNotSupported }
	default:
		page := t.page.URL
		answer = func() (*http.Response, error) { return t.forward(ctx, page, paused) }
	}
	t.pending++
	t.serving.Go(func() {
		reply(ctx, paused.RequestID, answer)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.pending, t.lastSeen = t.pending-1, time.Now()
	})
}

// mayShapeThePage leaves out images, fonts, media, beacons and streams.
func mayShapeThePage(kind network.ResourceType) bool {
	switch kind {
	case network.ResourceTypeDocument, network.ResourceTypeScript, network.ResourceTypeStylesheet,
		network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypePreflight:
		return true
	default:
		return false
	}
}

func (t *tab) forward(ctx context.Context, page string, paused *fetch.EventRequestPaused) (*http.Response, error) {
	var body []byte
	for _, part := range paused.Request.PostDataEntries {
		body = append(body, part.Bytes...)
	}
	request, err := http.NewRequestWithContext(ctx, paused.Request.Method, paused.Request.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, value := range paused.Request.Headers {
		request.Header.Set(name, fmt.Sprint(value))
	}
	request.Header.Del("User-Agent") // the crawler knows each host's

	response, err := t.network.Transport.RoundTrip(request)
	failure, isDocument := err, paused.ResourceType == network.ResourceTypeDocument
	if err == nil && (response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests || isDocument && response.StatusCode >= 400) {
		failure = fmt.Errorf("HTTP %d", response.StatusCode)
	}
	matters := isDocument || request.URL.Host == spider.Host(page) && paused.ResourceType != network.ResourceTypeStylesheet
	t.mu.Lock()
	defer t.mu.Unlock()
	if failure != nil && matters && t.failure == nil {
		t.failure = fmt.Errorf("the page's request for %s failed: %w", paused.Request.URL, failure)
	}
	return response, err
}

// reply ignores the browser's errors: they mean that the tab or request is gone.
func reply(ctx context.Context, id fetch.RequestID, answer func() (*http.Response, error)) {
	response, err := answer()
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	if err != nil {
		_, _ = chromedp.Call(ctx, fetch.FailRequest, fetch.FailRequestParams{RequestID: id, ErrorReason: network.ErrorReasonFailed})
		return
	}
	fulfil := fetch.FulfillRequestParams{RequestID: id, ResponseCode: int64(response.StatusCode), ResponsePhrase: "-", Body: body}
	for name, values := range response.Header {
		for _, value := range values {
			fulfil.ResponseHeaders = append(fulfil.ResponseHeaders, &fetch.HeaderEntry{Name: name, Value: value})
		}
	}
	_, _ = chromedp.Call(ctx, fetch.FulfillRequest, fulfil)
}
