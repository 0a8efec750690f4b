package chromium

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/spider"
)

// intercept answers a request of the page. It runs on the tab's event loop, and so
// must not wait for the browser.
func (t *tab) intercept(ctx context.Context, paused *fetch.EventRequestPaused) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	isDocument := paused.ResourceType == network.ResourceTypeDocument
	inOtherFrame := string(paused.FrameID) != t.mainFrame
	var answer func()
	switch {
	case isDocument && t.mainFrame == "":
		// The first document is the page itself, which the crawler has fetched already.
		t.mainFrame = string(paused.FrameID)
		header := http.Header{"Content-Type": {"text/html; charset=" + t.page.Charset()}}
		header["Referrer-Policy"] = t.page.Header["Referrer-Policy"]
		body := t.page.Body
		answer = func() { fulfill(ctx, paused.RequestID, http.StatusOK, header, body) }
	case isDocument && inOtherFrame, !mayShapeThePage(paused.ResourceType):
		answer = func() { refuse(ctx, paused.RequestID) }
	default:
		pageURL := t.page.URL
		answer = func() { t.proxy(ctx, pageURL, paused) }
	}
	t.pending++
	t.serving.Go(func() {
		answer()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.pending--
		t.lastAnswered = time.Now()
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

// proxy answers a request with what the crawler fetches for it.
func (t *tab) proxy(ctx context.Context, pageURL string, paused *fetch.EventRequestPaused) {
	response, err := t.forward(ctx, pageURL, paused)
	if err != nil {
		refuse(ctx, paused.RequestID)
		return
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil {
		refuse(ctx, paused.RequestID)
		return
	}
	fulfill(ctx, paused.RequestID, response.StatusCode, response.Header, body)
}

// forward sends a request through the crawler, and notes a failure that may leave the page without its data.
func (t *tab) forward(ctx context.Context, pageURL string, paused *fetch.EventRequestPaused) (*http.Response, error) {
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
	request.Header.Del("User-Agent") // The crawler sets the one for each host.

	response, err := t.network.Transport.RoundTrip(request)
	isDocument := paused.ResourceType == network.ResourceTypeDocument
	failure := err
	if err == nil && isFailure(response.StatusCode, isDocument) {
		failure = fmt.Errorf("HTTP %d", response.StatusCode)
	}
	mayCarryData := request.URL.Host == spider.Host(pageURL) && paused.ResourceType != network.ResourceTypeStylesheet
	if failure != nil && (isDocument || mayCarryData) {
		t.noteFailure(paused.Request.URL, failure)
	}
	return response, err
}

// isFailure counts a client error only for a document, since scripts often ask for things that are not there.
func isFailure(status int, isDocument bool) bool {
	if isDocument {
		return status >= http.StatusBadRequest
	}
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// noteFailure keeps the first failure of the page's requests.
func (t *tab) noteFailure(url string, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = fmt.Errorf("the page's request for %s failed: %w", url, cause)
	}
}

// refuse fails a paused request. It ignores the browser's error, which means that the tab or request is gone.
func refuse(ctx context.Context, id fetch.RequestID) {
	_, _ = chromedp.Call(ctx, fetch.FailRequest, fetch.FailRequestParams{RequestID: id, ErrorReason: network.ErrorReasonFailed})
}

// fulfill gives a paused request its response. It ignores the browser's error, as refuse does.
func fulfill(ctx context.Context, id fetch.RequestID, status int, header http.Header, body []byte) {
	params := fetch.FulfillRequestParams{RequestID: id, ResponseCode: int64(status), ResponsePhrase: "-", Body: body}
	for name, values := range header {
		for _, value := range values {
			value = strings.ToValidUTF8(value, "\uFFFD") // The protocol carries only UTF-8.
			params.ResponseHeaders = append(params.ResponseHeaders, &fetch.HeaderEntry{Name: name, Value: value})
		}
	}
	_, _ = chromedp.Call(ctx, fetch.FulfillRequest, params)
}
