// Package extract turns a task and its page into items and links. It needs no
// network and no store, so a saved page serves as well as a fetched one.
//
// Its errors are final: the same page would fail again. The exceptions are
// spider.ErrRetry and a usercode.StopError.
package extract

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// parseBudget bounds the bytes being parsed at once. A tree takes about ten
// times the memory of its page.
const parseBudget = 8 << 20

// Options configure an Extractor.
type Options struct {
	Spider spider.Spider
	// FirstName is the spider's name before any rename. It may be empty if that is Name.
	FirstName string
	// Name and Batch are those of the spider, and of the batch that the items are for.
	Name  string
	Batch int

	// Source is the template for the label of items and tasks, and Key names the
	// fields that identify an item.
	Source      string
	Key         []string
	Incremental bool
	Pipeline    []extensions.ItemProcessor
	// Scope is what Source falls back on. Its days count from Opened.
	Scope  template.Scope
	Opened time.Time

	// Secrets are masked in links, and ItemSecrets where a site echoes them into an item.
	Secrets, ItemSecrets *secret.Set
	// GiveUpAfter bounds the wait for a spider or a pipeline that is unavailable.
	GiveUpAfter time.Duration

	// Encoding and Headers, by host, are those of the requests. A cached result is
	// reused only while they stay the same.
	Encoding string
	Headers  map[string]map[string]string
}

// An Extractor reads the pages of one batch. Its methods are safe for concurrent use.
type Extractor struct {
	options  Options
	source   *template.Template
	settings string
	parsing  *semaphore.Weighted
}

// New returns an extractor.
func New(options Options) *Extractor {
	return &Extractor{
		options: options, source: template.Parse(options.Source).Within(options.Scope),
		settings: hashSettings(&options), parsing: semaphore.NewWeighted(parseBudget),
	}
}

// EmptyPage is why a task is skipped when its result is Empty.
const EmptyPage = "no selector matched the page"

// A ParseError is the spider's or the page's, and is signalled as spider_error.
type ParseError struct{ error }

func (e ParseError) Unwrap() error { return e.error }

// Parse returns the spider's result for a page, with its links normalized.
func (e *Extractor) Parse(ctx context.Context, task *state.Task, page *spider.Response) (result spider.Result, err error) {
	weight := int64(min(len(page.Body), parseBudget))
	if err := e.parsing.Acquire(ctx, weight); err != nil {
		return result, err
	}
	defer e.parsing.Release(weight)

	counts, err := usercode.Counting(ctx, e.options.GiveUpAfter, func(ctx context.Context) (err error) {
		result, err = e.options.Spider.Parse(ctx, page)
		return err
	})
	result.Counters = counts
	if err != nil || page.Err() != nil {
		// There is no result to carry them.
		spider.CountAll(ctx, counts)
	}
	switch {
	case errors.Is(err, spider.ErrRetry) || errors.Is(err, spider.ErrGone):
		return result, err
	case page.Err() != nil:
		return result, ParseError{page.Err()}
	case err != nil:
		return result, ParseError{err}
	}
	result = e.normalize(task, page.URL, result)
	inheritReferrerPolicy(result.Tasks, page)
	return result, nil
}

// inheritReferrerPolicy gives the page's policy to the links that have none of their own.
func inheritReferrerPolicy(links []spider.Task, page *spider.Response) {
	if len(links) == 0 {
		return
	}
	policy := fetch.ReferrerPolicy(page)
	for i := range links {
		links[i].ReferrerPolicy = cmp.Or(links[i].ReferrerPolicy, policy)
	}
}

// HandleFailure returns what the spider's failure hook gives for a task. Handled is
// false if there is no hook, or the task is not one that the spider would know.
func (e *Extractor) HandleFailure(
	ctx context.Context, task *state.Task, url, cause string,
) (result spider.Result, handled bool, err error) {
	handler, ok := e.options.Spider.(spider.FailureHandler)
	if !ok || task.Links != nil || task.Invalid != "" {
		return result, false, nil
	}
	counts, err := usercode.Counting(ctx, e.options.GiveUpAfter, func(ctx context.Context) (err error) {
		result, err = handler.Failed(ctx, task.Task, cause)
		return err
	})
	spider.CountAll(ctx, counts)
	return e.normalize(task, url, result), true, err
}

// A Rescuer is a spider that reads every answer, as Scrapy's do. Redirects are left to it.
type Rescuer interface {
	// Rescue is called for a task that is about to end without a result. Answer is nil if it got none.
	// Unless isRescued, the task still ends so, and the result is stored with it.
	Rescue(ctx context.Context, task spider.Task, answer *spider.Response, cause error) (result spider.Result, isRescued bool, err error)
}

// HasRescuer reports whether the spider is a Rescuer.
func (e *Extractor) HasRescuer() bool {
	_, is := e.options.Spider.(Rescuer)
	return is
}

// Rescue calls the spider's method of that name.
func (e *Extractor) Rescue(
	ctx context.Context, task *state.Task, answer *spider.Response, cause error,
) (result spider.Result, isRescued bool, err error) {
	counts, err := usercode.Counting(ctx, e.options.GiveUpAfter, func(ctx context.Context) (err error) {
		result, isRescued, err = e.options.Spider.(Rescuer).Rescue(ctx, task.Task, answer, cause)
		return err
	})
	spider.CountAll(ctx, counts)
	if err != nil {
		return spider.Result{}, false, ParseError{err}
	}
	return e.normalize(task, task.URL, result), isRescued, nil
}

// normalize gives items their page rule and place, and resolves links. It drops
// those that are not http or https, as a browser's user would pass them by.
func (e *Extractor) normalize(task *state.Task, pageURL string, result spider.Result) spider.Result {
	places := newPlacer(task, &result, e.options.Incremental)
	for i := range result.Items {
		item := &result.Items[i]
		e.complete(task, item)
		if len(e.options.Key) == 0 {
			places.placeItem(item, i+1)
		}
	}
	links := make([]spider.Task, 0, len(result.Tasks))
	position := len(result.Items)
	for _, link := range result.Tasks {
		followed := e.resolve(&link, pageURL)
		if link.Partial != nil {
			position++
			link.Partial = new(*link.Partial) // the spider may share one among links
			e.complete(task, link.Partial)
			places.placePartial(&link, followed, position)
		}
		if followed {
			links = append(links, link)
		} else if link.Partial != nil {
			result.Items = append(result.Items, *link.Partial)
		}
	}
	result.Tasks = links
	return result
}

// resolve reports whether the link can be followed.
func (e *Extractor) resolve(link *spider.Task, pageURL string) bool {
	if strings.TrimSpace(link.URL) == "" {
		return false
	}
	link.Invalid = ""
	link.Referer = "" // It is set as the link is queued, so that the page cache need not hold it.
	err := state.Normalize(link, pageURL, e.options.Secrets)
	return err == nil
}

func (e *Extractor) complete(task *state.Task, item *spider.Item) {
	item.Page = cmp.Or(item.Page, task.Page)
	item.Fields = state.MaskFields(item.Fields, e.options.ItemSecrets)
}
