package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A Browser runs the scripts of a page.
type Browser interface {
	// Render replaces the page's Body, and its URL if a script navigated.
	Render(ctx context.Context, page *spider.Response, network Network) error
}

// Network is how a rendered page reaches the web.
type Network struct {
	// Transport follows no redirect.
	Transport http.RoundTripper
	Cookies   http.CookieJar
	UserAgent string
	// Timeout bounds the time that the page may take, apart from its requests.
	Timeout time.Duration
}

// Render runs the scripts of a page that a request gave. A page whose text cannot
// be read is left as it is, for its parse to report.
func (d *Downloader) Render(ctx context.Context, request *fetch.Request, page *spider.Response) error {
	if d.options.Browser == nil {
		return fetch.Permanent(errors.New("render: the page is to be rendered, but the job has no Browser"))
	}
	page.Text()
	if page.Err() != nil {
		return nil //nolint:nilerr // it stays in the page
	}
	network := Network{
		Transport: &pageTransport{downloader: d, page: request},
		Cookies:   d.accountOf(ctx).jar, UserAgent: d.userAgent(), Timeout: d.options.Client.Timeout,
	}
	if err := d.options.Browser.Render(ctx, page, network); err != nil {
		// It is not wrapped, because the browser's troubles say nothing of the host.
		return errors.New("render: " + err.Error())
	}
	if limit := int(d.options.Client.MaxBody); len(page.Body) > limit {
		return fetch.Permanent(fmt.Errorf("render: %w", state.TooLarge("a rendered page", len(page.Body), limit)))
	}
	return nil
}

func (d *Downloader) userAgent() string {
	for name, value := range d.options.Client.Headers {
		if strings.EqualFold(name, "User-Agent") {
			return value
		}
	}
	return fetch.UserAgent
}

// A pageTransport makes the requests of a rendered page as the crawler makes its own,
// with the same limits, robots.txt, headers, cookies, proxies and address rules.
type pageTransport struct {
	downloader *Downloader
	page       *fetch.Request
}

func (t *pageTransport) RoundTrip(from *http.Request) (*http.Response, error) {
	url, err := spider.NormalizeURL(from.URL.String())
	if err != nil {
		return nil, err
	}
	request := &fetch.Request{
		Method: from.Method, URL: url, Header: map[string]string{},
		Trust: t.page.Trust.Across(t.page.URL, url), Edit: t.page.Edit,
	}
	for name := range from.Header {
		request.Header[name] = from.Header.Get(name)
	}
	if from.Body != nil {
		body, err := io.ReadAll(from.Body)
		if err != nil {
			return nil, err
		}
		request.Body = string(body)
	}

	response, err := t.downloader.send(from.Context(), request, Crawling)
	if err != nil {
		return nil, err
	}
	body, err := response.Body()
	if err != nil {
		return nil, err
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	return &http.Response{StatusCode: response.Status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)), Request: from}, nil
}
