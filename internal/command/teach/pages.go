package teach

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/repair"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/spider"
)

const (
	// recent is how long a kept page is taken to show the site as it is.
	recent = 24 * time.Hour
	// otherPages is how many pages beyond the examples the candidates are tried on.
	otherPages = 8
	// otherPagesTime bounds the wait for those of them that must be fetched.
	otherPagesTime = 4 * time.Second
)

// A pageSource gets the pages of one rule: kept ones where it can, and from the site otherwise.
type pageSource struct {
	*Job
	rule     string
	examples []examplePage
	others   []*learn.Scope
}

type examplePage struct {
	task   spider.Task
	scope  *learn.Scope
	isKept bool
}

func (p *pageSource) gather(ctx context.Context) error {
	for _, example := range p.Examples {
		page, err := p.examplePage(ctx, example)
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(example.Task.URL, "the first task"), err)
		}
		p.examples = append(p.examples, page)
	}
	if err := p.addKept(ctx); err != nil {
		return err
	}
	isSaved := p.Examples[0].Page != nil
	if len(p.others) == 0 && p.rule == cmp.Or(p.Spider.Tasks.Page, p.rule) && !isSaved {
		p.addFirstTasks(ctx)
	}
	return nil
}

func (p *pageSource) examplePage(ctx context.Context, example Example) (examplePage, error) {
	task := example.Task
	task.Page = p.rule
	if example.Page != nil {
		return examplePage{task: task, scope: learn.PageScope(example.Page)}, nil
	}
	own, err := p.Site.Kept(ctx, repair.RequestOf(task))
	if err != nil {
		return examplePage{}, err
	}
	if own == nil || time.Since(own.FetchedAt) > recent {
		page, err := p.Site.Fetch(ctx, task)
		if err == nil {
			return examplePage{task: task, scope: learn.PageScope(page)}, nil
		}
		if own == nil {
			return examplePage{}, err
		}
	}
	return examplePage{task: task, scope: learn.PageScope(own.Response), isKept: true}, nil
}

// refresh fetches the examples' pages that were kept, and reports whether it got any.
func (p *pageSource) refresh(ctx context.Context) (gotAny bool) {
	for i, example := range p.examples {
		if !example.isKept {
			continue
		}
		if page, err := p.Site.Fetch(ctx, example.task); err == nil {
			p.examples[i] = examplePage{task: example.task, scope: learn.PageScope(page)}
			gotAny = true
		}
	}
	return gotAny
}

func (p *pageSource) isExample(task spider.Task) bool {
	return slices.ContainsFunc(p.examples, func(e examplePage) bool {
		return e.scope.Page.Task.URL == task.URL && e.scope.Page.Task.Body == task.Body
	})
}

// addKept takes pages from the newest batch that has some. Neighbours are often alike, so it spreads its choice.
func (p *pageSource) addKept(ctx context.Context) error {
	var pages []*kept.Page
	for own, err := range p.Site.AllKept(ctx, p.rule) {
		if err != nil {
			return err
		}
		if len(pages) == 5*otherPages || (len(pages) > 0 && own.Batch != pages[0].Batch) {
			break
		}
		if !p.isExample(own.Response.Task) {
			pages = append(pages, own)
		}
	}
	for _, own := range learn.Spread(pages, otherPages) {
		p.others = append(p.others, learn.PageScope(own.Response))
	}
	return nil
}

// addFirstTasks fetches first tasks that are like the examples. They only help, so a failure is no error.
func (p *pageSource) addFirstTasks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, otherPagesTime)
	defer cancel()
	tasks, _ := p.Site.FirstTasks(ctx, 5*otherPages)
	host := spider.Host(p.examples[0].scope.Page.Task.URL)
	tasks = slices.DeleteFunc(tasks, func(task spider.Task) bool { return p.isExample(task) || spider.Host(task.URL) != host })
	for _, task := range learn.Spread(tasks, otherPages) {
		task.Page = p.rule
		if page, err := p.Site.Fetch(ctx, task); err == nil {
			p.others = append(p.others, learn.PageScope(page))
		}
	}
}
