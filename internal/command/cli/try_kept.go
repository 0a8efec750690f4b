package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// keptPage returns the kept page at the task's URL or, without one, the newest of its rule.
// Rule is the one that the user named, if any.
func (s *session) keptPage(ctx context.Context, configured *config.Spider, task spider.Task, rule string) (*kept.Page, error) {
	pages, err := s.app.KeptPages(ctx, configured.Name)
	if err != nil {
		return nil, err
	}
	var page *kept.Page
	wanted := "at " + secret.Address(task.URL)
	if task.URL == "" {
		wanted = fmt.Sprintf("of the rule %q", task.Page)
		page, err = firstKept(ctx, pages, task.Page, func(*kept.Page) bool { return true })
	} else {
		page, err = keptAtURL(ctx, pages, configured, task, rule)
	}
	if err != nil {
		return nil, err
	}
	if page == nil {
		return nil, fmt.Errorf("%s has no kept page %s; without --kept, the site is asked", configured.Name, wanted)
	}
	s.tellf("The page is kept from batch %d, at %s.", page.Batch, page.FetchedAt.In(s.app.Config.Zone).Format(time.RFC3339))
	page.Task.Page = cmp.Or(rule, page.Task.Page)
	page.Task.Fields = page.Task.Fields.Merge(task.Fields)
	return page, nil
}

// keptAtURL looks the URL up under each rule. It finds a POST, or the end of a redirect, by reading all pages.
func keptAtURL(ctx context.Context, pages *kept.Reader, configured *config.Spider, task spider.Task, rule string) (*kept.Page, error) {
	task.Route = spider.RouteOf(task.URL)
	if err := state.Normalize(&task, "", secret.NewSet(configured.Job.Secrets)); err != nil {
		return nil, err
	}
	for _, task.Page = range append([]string{rule}, configured.Rules.Names()...) {
		page, err := pages.Get(ctx, state.RequestID(&task))
		if err != nil || page != nil && page.Task.Route == task.Route {
			return page, err
		}
	}
	return firstKept(ctx, pages, "", func(page *kept.Page) bool {
		return page.Task.Route == task.Route && (page.Task.URL == task.URL || page.URL == task.URL)
	})
}

func firstKept(ctx context.Context, pages *kept.Reader, rule string, isWanted func(*kept.Page) bool) (*kept.Page, error) {
	for page, err := range pages.Scan(ctx, rule) {
		if err != nil || isWanted(page) {
			return page, err
		}
		page.Release()
	}
	return nil, nil
}
