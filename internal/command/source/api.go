package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/spider"
)

const (
	apiRetries     = 2
	apiRetryDelay  = 200 * time.Millisecond
	apiGiveUpAfter = 15 * time.Minute
	// apiPerHost is no limit, since the source makes one request at a time anyway.
	apiPerHost = math.MaxInt32
	apiMaxBody = 256 << 20
)

// An api is the user's own service. It gets its own headers, and none of the
// spider's headers, cookies or proxies.
type api struct {
	url        *template.Template
	headers    map[string]string
	each, next string
	firstPage  int
	expect     func(*spider.Response) error
}

func (t *Tasks) compileAPI(table *strict.Table) reader {
	a := &api{
		url: template.Parse(table.Require("url").TemplateText("")), headers: map[string]string{},
		each: table.Get("each").Text("@this"), next: table.Get("next").Text(""),
		firstPage: table.Get("first_page").Int(1, 0, math.MaxInt32), expect: rules.CompileExpect(table.Get("expect")),
	}
	for name, value := range table.Get("headers").Table().Rest() {
		a.headers[name] = value.Text("")
	}
	for key, path := range map[string]string{"each": a.each, "next": a.next} {
		if _, err := spider.CompileJSON(path); path != "" {
			table.Get(key).Check(err)
		}
	}
	if _, err := a.pageURL(1, ""); table.Get("url").Exists() {
		table.Get("url").Check(err)
	}
	t.name(table.Get("url"), a.url.Prefix(), len(a.url.Names()) == 0)
	return a.read
}

func (a *api) pageURL(page int, cursor string) (string, error) {
	url, err := a.url.URL(template.In("", spider.NewFields("page", page, "next", cursor)), nil)
	if err != nil {
		return "", fmt.Errorf("%w; it may read {page} and {next}", err)
	}
	return spider.NormalizeURL(url)
}

func (a *api) read(ctx context.Context, to *sink) error {
	downloader, err := download.New(download.Options{
		Client: fetch.Options{Headers: a.headers, MaxBody: apiMaxBody}, Limits: download.Limits{PerHost: apiPerHost},
		IgnoreRobots: true, Retries: apiRetries, RetryDelay: apiRetryDelay, GiveUpAfter: apiGiveUpAfter,
	})
	if err != nil {
		return err
	}
	defer downloader.Close()
	err = a.readPages(ctx, downloader, to)
	if fetch.IsPermanent(err) {
		return fatal("%v", err)
	}
	return err
}

func (a *api) readPages(ctx context.Context, downloader *download.Downloader, to *sink) error {
	first, err := a.pageURL(a.firstPage, "")
	if err != nil {
		return err
	}
	seen := map[uint64]bool{}
	count := 0
	url := first
	for number := a.firstPage; url != ""; number++ {
		page, rows, err := a.get(ctx, downloader, &fetch.Request{URL: url, Trust: fetch.Own.Across(first, url)})
		if err != nil {
			return err
		}
		elements := rows.Array()
		// An API that ignores a page past the end gives the same rows again.
		digest := xxh3.HashString(rows.Raw + gjson.Get(page.Text(), a.next).Raw)
		if seen[digest] || len(elements) == 0 && a.next == "" {
			return nil
		}
		seen[digest] = true
		for _, element := range elements {
			count++
			if err := to.addJSON("api row "+strconv.Itoa(count), element); err != nil {
				return err
			}
		}
		if url, err = a.following(page, number+1); err != nil {
			return err
		}
	}
	return nil
}

// get never takes an error inside a 200 for an empty page.
func (a *api) get(ctx context.Context, from *download.Downloader, request *fetch.Request) (*spider.Response, gjson.Result, error) {
	response, err := from.Get(ctx, request)
	if err != nil {
		return nil, gjson.Result{}, err
	}
	page, err := response.Page(spider.Task{}, "")
	if err != nil {
		return nil, gjson.Result{}, err
	}
	rows := gjson.Get(page.Text(), a.each)
	if !page.IsJSON() {
		err = errors.New("the answer is not JSON")
	} else if a.expect != nil {
		err = a.expect(page)
	}
	ended := a.expect != nil && rows.Type == gjson.Null
	if err == nil && !rows.IsArray() && !ended {
		err = fmt.Errorf("there is no list at each = %q in %.200s; if that is how this API ends, set expect to what a good answer has",
			a.each, page.Text())
	}
	if err != nil {
		return nil, rows, fmt.Errorf("%s: %w", secret.Address(request.URL), err)
	}
	return page, rows, nil
}

// following returns "" at the end.
func (a *api) following(page *spider.Response, number int) (string, error) {
	if a.next == "" {
		if !slices.Contains(a.url.Names(), "page") {
			return "", nil
		}
		return a.pageURL(number, "")
	}
	next := gjson.Get(page.Text(), a.next)
	switch {
	case spider.Blank(next) || next.Type == gjson.False:
		return "", nil
	case len(a.url.Names()) > 0 && (slices.Contains(a.url.Names(), "next") || next.Type != gjson.String):
		return a.pageURL(number, spider.TextOf(next))
	default:
		return spider.JoinURL(page.URL, spider.TextOf(next))
	}
}
