package batch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

func (c *crawler) render(ctx context.Context, t *task, page *spider.Response) error {
	if c.job.Browser == nil {
		return fetch.Permanent(errors.New("the page is to be rendered, but the job has no Browser"))
	}
	network := Network{
		Transport: &pageNetwork{crawler: c, task: t, page: &fetch.Request{URL: page.URL, Trust: t.Trust.Across(t.Task.URL, page.URL)}},
		Cookies:   c.client.Jar(), UserAgent: fetch.UserAgent, Timeout: c.job.Timeout,
	}
	for name, value := range c.job.Headers {
		if strings.EqualFold(name, "User-Agent") {
			network.UserAgent = value
		}
	}
	if page.Text(); page.Err() != nil {
		return fetch.Permanent(parseError{page.Err()})
	}
	if err := c.job.Browser.Render(ctx, page, network); err != nil {
		// The browser's troubles say nothing of the host.
		return errors.New(err.Error())
	}
	if int64(len(page.Body)) > c.job.MaxBody {
		return tooLarge("a rendered page", len(page.Body), int(c.job.MaxBody))
	}
	return nil
}

// A pageNetwork makes the requests of a rendered page as the crawler makes its
// own: same limits, robots.txt, headers, cookies, proxies and address rules.
type pageNetwork struct {
	crawler *crawler
	task    *task
	page    *fetch.Request
}

func (n *pageNetwork) RoundTrip(from *http.Request) (*http.Response, error) {
	url, err := spider.NormalizeURL(from.URL.String())
	if err != nil {
		return nil, err
	}
	request := &fetch.Request{
		Method: from.Method, URL: url, Header: map[string]string{},
		Trust: n.page.Trust.Across(n.page.URL, url), Edit: n.crawler.middleware(n.task),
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

	response, err := n.crawler.sendIfAllowed(from.Context(), request)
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
