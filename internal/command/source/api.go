package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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
	// triesPageZero is set if the config does not say whether the pages count from 0 or from 1.
	triesPageZero bool
	expect        func(*spider.Response) error
	opened        time.Time // of the batch that is being read
}

func (t *Tasks) compileAPI(table *strict.Table) reader {
	a := &api{
		url: table.Require("url").Template(), headers: map[string]string{},
		each: table.Get("each").Text("@this"), next: table.Get("next").Text(""),
		firstPage: table.Get("first_page").Int(1, 0, math.MaxInt32), expect: rules.CompileExpect(table.Get("expect")),
	}
	a.triesPageZero = !table.Get("first_page").Exists() && a.urlReads("page") && !a.urlReads("next")
	for name, value := range table.Get("headers").Table().Rest() {
		a.headers[name] = value.Filled("")
	}
	for key, path := range map[string]string{"each": a.each, "next": a.next} {
		if _, err := spider.CompileJSON(path); path != "" {
			table.Get(key).Check(err)
		}
	}
	if _, err := a.pageURL(1, ""); table.Get("url").Exists() {
		table.Get("url").Check(err)
	}
	t.nameHostOf(table.Get("url"), a.url)
	return func(ctx context.Context, to *sink) error {
		current := *a
		current.opened = to.opened
		return current.read(ctx, to)
	}
}

func (a *api) urlReads(name string) bool { return slices.Contains(a.url.Names(), name) }

func (a *api) pageURL(page int, cursor string) (string, error) {
	lookup := template.In("", spider.NewFields("page", page, "next", cursor)).On(func() time.Time { return a.opened })
	url, err := a.url.URL(lookup, nil)
	if err != nil {
		return "", fmt.Errorf("%w; it may read {page}, {next}, vars and days", err)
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
	first, err := a.pageURL(a.firstPage, "")
	if err != nil {
		return err
	}
	walk := apiWalk{api: a, downloader: downloader, to: to, firstURL: first, seen: map[uint64]bool{}}
	err = walk.run(ctx)
	if fetch.IsPermanent(err) {
		return fatal("%v", err)
	}
	return err
}

// An apiPage is one good answer.
type apiPage struct {
	*spider.Response
	list gjson.Result
	rows []gjson.Result
	// next is the value at the path that the config gives, if any.
	next gjson.Result
}

// parse never takes an error inside a 200 for an empty page.
func (a *api) parse(response *fetch.Response) (*apiPage, error) {
	answer, err := response.Page(spider.Task{}, "")
	if err != nil {
		return nil, err
	}
	if !answer.IsJSON() {
		return nil, errors.New("the answer is not JSON")
	}
	if a.expect != nil {
		if err := a.expect(answer); err != nil {
			return nil, err
		}
	}
	text := answer.Text()
	page := &apiPage{Response: answer, list: gjson.Get(text, a.each)}
	ended := a.expect != nil && page.list.Type == gjson.Null
	if !page.list.IsArray() && !ended {
		return nil, fmt.Errorf("there is no list at each = %q in %.200s; if that is how this API ends, set expect to what a good answer has",
			a.each, a.outline(gjson.Parse(text)))
	}
	page.rows = page.list.Array()
	if a.next != "" {
		page.next = gjson.Get(text, a.next)
	}
	return page, nil
}

// outline shows an answer in a message, without the values that may hold a cursor or a token.
func (a *api) outline(answer gjson.Result) string {
	var shown []string
	for _, member := range membersOf(answer, "") {
		mayBeSecret := member.path == a.next || secret.Sensitive(member.path) || strings.ContainsAny(member.value.Str, "/?") ||
			nextName.MatchString(member.key()) || cursorName.MatchString(member.key())
		if mayBeSecret || member.value.IsArray() {
			shown = append(shown, member.path+": …")
		} else {
			shown = append(shown, member.path+": "+member.value.Raw)
		}
	}
	return "{" + strings.Join(shown, ", ") + "}"
}

// followsLinks reports whether the config leaves the paging to the Link header.
func (a *api) followsLinks() bool { return a.next == "" && !a.urlReads("page") }

// following returns the URL of the page after this one, which has the given number, or "" at the end.
func (a *api) following(page *apiPage, number int) (string, error) {
	switch {
	case a.followsLinks():
		return resolveNext(page, nextLink(page.Header))
	case a.next == "" && len(page.rows) > 0:
		return a.pageURL(number, "")
	case spider.Blank(page.next) || page.next.Type == gjson.False:
		return "", nil
	case a.urlReads("next") || a.urlReads("page") && page.next.Type != gjson.String:
		return a.pageURL(number, spider.TextOf(page.next))
	default:
		return resolveNext(page, spider.TextOf(page.next))
	}
}

// resolveNext keeps a bad link out of its error, since it may hold a token.
func resolveNext(page *apiPage, link string) (string, error) {
	if link == "" {
		return "", nil
	}
	url, err := spider.JoinURL(page.URL, link)
	if err != nil {
		return "", fatal("the API's link to its next page is not an http or https URL")
	}
	return url, nil
}
