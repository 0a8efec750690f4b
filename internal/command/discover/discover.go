// Package discover looks at a site and plans a spider for it, as `init URL` does. The values
// come from the pages' own structured data, labels and layout, and package learn finds their selectors.
package discover

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/spider"
)

const (
	// detailPages is how many pages behind a list are looked at.
	detailPages = 3
	// patience bounds all requests together.
	patience = 30 * time.Second
)

// A fetchFunc returns the page at a URL.
type fetchFunc func(url string) (*spider.Response, error)

// Site plans a spider that starts at a URL, and returns nil if the page has nothing to take.
// It asks no other host than the URL's, and obeys robots.txt.
func Site(ctx context.Context, address string) (*Plan, error) {
	job := engine.NewJob(noSpider{})
	job.OnlyHost = spider.Host(address)
	job.NamedHosts = []string{job.OnlyHost}
	job.Retries = 0
	fetcher, err := engine.NewPageFetcher("init", job)
	if err != nil {
		return nil, err
	}
	defer fetcher.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return plan(address, func(url string) (*spider.Response, error) { return fetcher.Fetch(ctx, spider.Task{URL: url}) })
}

// noSpider stands in a job that only fetches.
type noSpider struct{}

func (noSpider) Start(context.Context, spider.Queue) error { return nil }

func (noSpider) Parse(context.Context, *spider.Response) (spider.Result, error) {
	return spider.Result{}, nil
}

func plan(address string, fetch fetchFunc) (*Plan, error) {
	response, err := fetch(address)
	if err != nil {
		return nil, err
	}
	if response.IsJSON() {
		return planJSON(address, response), nil
	}
	first := newPage(response)
	if err := response.Err(); err != nil {
		return nil, err
	}
	if list := first.findList(); list != nil {
		if p := planList(address, first, list, fetch); p != nil {
			return p, nil
		}
	}
	rule := detailRule([]*page{first})
	if rule == nil {
		return nil, nil
	}
	return &Plan{URL: address, Rules: []*Rule{rule}}, nil
}

// planList takes the items from the pages that a list links to, or else from its rows.
func planList(address string, first *page, list *list, fetch fetchFunc) *Plan {
	p := &Plan{URL: address, Rules: []*Rule{{Name: "list"}}}
	listRule := p.Rules[0]
	var details []*page
	for _, link := range learn.Spread(list.links, detailPages) {
		// A page that cannot be had only leaves less to learn from.
		if response, err := fetch(link); err == nil && !response.IsJSON() {
			details = append(details, newPage(response))
		}
	}
	detail := detailRule(details)
	links, hasLinks := first.linkSelector("item", false, list.links)
	if detail != nil && hasLinks {
		listRule.Follows = append(listRule.Follows, Follow{Field: links, Page: detail.Name, Count: len(list.links)})
		p.Rules = append(p.Rules, detail)
	} else if !first.readRows(list, listRule) {
		return nil
	}
	if next, found := first.nextLink(); found {
		next.FromPage = listRule.Each != nil
		listRule.Follows = append(listRule.Follows, Follow{Field: next, Page: listRule.Name, Count: 1})
	} else {
		listRule.PageParameter = pageParameter(address)
	}
	return p
}
