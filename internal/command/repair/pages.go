package repair

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/spider"
)

// A Site gives the pages that rules are learnt from.
type Site interface {
	// Kept returns the kept page of a request, or nil.
	Kept(ctx context.Context, request store.RequestID) (*kept.Page, error)
	// AllKept yields the kept pages of a rule, newest first.
	AllKept(ctx context.Context, rule string) iter.Seq2[*kept.Page, error]
	// Fetch asks the site for a page.
	Fetch(ctx context.Context, task spider.Task) (*spider.Response, error)
	// FirstTasks returns some of the source's first tasks.
	FirstTasks(ctx context.Context, limit int) ([]spider.Task, error)
}

// A page is one that shows the site as it is now.
type page struct {
	request store.RequestID
	scope   *learn.Scope
}

// How many pages of a rule are used.
const (
	// fewPages are too few to learn from, so that more are fetched, up to fetchedPages.
	fewPages     = 3
	fetchedPages = 8
	// learntPages choose the selectors, and all others up to testedPages only test them.
	learntPages = 20
	learntLists = 4
	testedPages = 200
	// newPages have no values in the baseline, and only show whether a selector still finds something.
	newPages = 8
)

// A pageSet is the pages of one rule.
type pageSet struct {
	learnt, others []*page
	// tested are parsed one at a time, so that their trees need not be held.
	tested []*page
}

func scopesOf(pages []*page) (scopes []*learn.Scope) {
	for _, p := range pages {
		scopes = append(scopes, p.scope)
	}
	return scopes
}

// gather finds the pages of a rule. Where the rule gives one item for a page, it needs those that the baseline read.
func (m *mender) gather(ctx context.Context, rule string, isDetail bool) (*pageSet, error) {
	const scanned = 400
	set := &pageSet{}
	var usable []*page
	isTaken := map[store.RequestID]bool{}
	add := func(request store.RequestID, response *spider.Response) {
		p := &page{request: request, scope: learn.PageScope(response)}
		isTaken[request] = true
		if !isDetail || len(m.baseline.byRequest[request]) > 0 {
			usable = append(usable, p)
		} else if len(set.others) < newPages {
			set.others = append(set.others, p)
		}
	}
	size := 0
	for own, err := range m.Site.AllKept(ctx, rule) {
		if err != nil {
			return nil, err
		}
		if own.Batch <= m.baseline.number || len(usable) == testedPages || len(isTaken) == scanned || size > mostBytes {
			break
		}
		add(own.Request, own.Response)
		size += len(own.Response.Body)
	}
	if isDetail && len(usable) < learntPages && len(isTaken) > len(usable) {
		if err := m.addSampled(ctx, rule, isTaken, add); err != nil {
			return nil, err
		}
	}
	if len(usable) == 0 || (isDetail && len(usable) < fewPages) {
		m.addFetched(ctx, rule, isDetail, isTaken, add)
	}
	set.divide(usable, isDetail)
	return set, nil
}

// mostBytes bounds the bodies that are held for one rule.
const mostBytes = 128 << 20

// addSampled looks up the pages of the baseline's rows, for a batch so large that few of its newest pages are among them.
func (m *mender) addSampled(
	ctx context.Context, rule string, isTaken map[store.RequestID]bool, add func(store.RequestID, *spider.Response),
) error {
	var rows []int
	for _, starter := range m.Rules.Starters(rule) {
		rows = append(rows, m.baseline.byRule[starter]...)
	}
	for _, row := range learn.Spread(rows, testedPages/2) {
		request := m.baseline.rows[row].Request
		own, err := m.Site.Kept(ctx, request)
		if err != nil {
			return err
		}
		if own != nil && !isTaken[request] && own.Batch > m.baseline.number && own.Response.Task.Page == rule {
			add(request, own.Response)
		}
	}
	return nil
}

// addFetched asks the site for a few pages: those that the rules before lead to, or else those of the baseline's items.
func (m *mender) addFetched(
	ctx context.Context, rule string, isDetail bool, isTaken map[store.RequestID]bool, add func(store.RequestID, *spider.Response),
) {
	tasks := m.reached[rule]
	if rule == m.FirstRule {
		first, err := m.Site.FirstTasks(ctx, fetchedPages)
		m.noteFailure(err)
		tasks = append(tasks, first...)
	}
	for _, starter := range m.Rules.Starters(rule) {
		for _, row := range learn.Spread(m.baseline.byRule[starter], fetchedPages) {
			if task := (spider.Task{URL: m.baseline.rows[row].URL, Page: rule}); RequestOf(task) == m.baseline.rows[row].Request {
				tasks = append(tasks, task)
			}
		}
	}
	limit := fetchedPages
	if !isDetail {
		limit = 2
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	for _, task := range tasks {
		request := RequestOf(task)
		if isTaken[request] || limit == 0 || ctx.Err() != nil || (isDetail && len(m.baseline.byRequest[request]) == 0) {
			continue
		}
		limit--
		isTaken[request] = true
		response, err := m.Site.Fetch(ctx, task)
		m.noteFailure(err)
		if err == nil {
			m.report.Fetched++
			add(request, response)
		}
	}
}

// fetchTime bounds the wait for one rule's pages on a site that is slow, or must be asked slowly.
const fetchTime = 30 * time.Second

func (m *mender) noteFailure(err error) {
	if err != nil && m.report.FetchError == nil {
		m.report.FetchError = err
	}
}

// divide keeps some of the pages back, to test what is learnt from the rest.
func (p *pageSet) divide(pages []*page, isDetail bool) {
	count := min(learntLists, len(pages))
	if isDetail {
		count = min(learntPages, max(min(len(pages), fewPages), 2*len(pages)/3))
	}
	p.learnt = learn.Spread(pages, count)
	for _, own := range pages {
		if !slices.Contains(p.learnt, own) {
			p.tested = append(p.tested, own)
		}
	}
}
