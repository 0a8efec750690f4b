package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// linkGoal describes one of the rule's follows by the requests that the baseline made.
func (r *ruleMender) linkGoal(ctx context.Context, index int) *learn.LinkGoal {
	follow := r.table.Get("follow").List()[index]
	target := r.targetOf(follow)
	goal := &learn.LinkGoal{Zone: r.Zone, Name: target, Paging: target == r.name}
	if follow.IsTable() {
		goal.ByValue = slices.ContainsFunc([]string{"url", "form", "body"}, func(key string) bool { return follow.Table().Get(key).Exists() })
	}
	goal.Leads = func(scope *learn.Scope, match string) (string, bool) {
		task, isLink := r.Rules.Link(scope.Page, r.name, index, match)
		if !isLink {
			return "", false
		}
		request := RequestOf(task)
		r.links[string(request[:])] = task
		isKnown, err := r.baseline.isKnown(ctx, request)
		r.noteFailure(err)
		return string(request[:]), isKnown && !r.claimed[string(request[:])]
	}
	return goal
}

func (r *ruleMender) targetOf(follow strict.Value) string {
	if follow.IsTable() {
		return follow.Table().Get("page").Text(r.Rules.Names()[0])
	}
	return r.Rules.Names()[0]
}

// scopesFor returns where a follow starts: at each row, or at the page.
func (r *ruleMender) scopesFor(fromPage bool) (scopes []*learn.Scope) {
	if r.each == nil || fromPage {
		return scopesOf(r.pages.learnt)
	}
	for _, p := range r.pages.learnt {
		scopes = append(scopes, p.scope.Select(r.each)...)
	}
	return learn.Spread(scopes, mostSamples)
}

// mendFollows first notes the links of the follows that work, so that a broken one does not take them over.
func (r *ruleMender) mendFollows(ctx context.Context) error {
	follows := r.table.Get("follow").List()
	if r.each == nil && r.table.Get("each").Exists() {
		return nil
	}
	var broken []int
	for i, follow := range follows {
		old := selectorOf(follow)
		current := r.compile(old)
		if current == nil {
			continue
		}
		r.report.Compared++
		if r.linkGoal(ctx, i).CountKnown(current, r.scopesFor(old.FromPage)) == 0 {
			broken = append(broken, i)
		} else if err := r.useFollow(ctx, i, old); err != nil {
			return err
		}
	}
	for _, i := range broken {
		if field, found := r.findFollow(ctx, i); found {
			if err := r.useFollow(ctx, i, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *ruleMender) findFollow(ctx context.Context, index int) (field learn.Field, found bool) {
	follow := r.table.Get("follow").List()[index]
	old := selectorOf(follow)
	scopes := r.scopesFor(old.FromPage)
	goal := r.linkGoal(ctx, index)
	givesLinks := slices.ContainsFunc(scopes, func(scope *learn.Scope) bool { return len(goal.Links(r.compile(old), scope)) > 0 })
	if givesLinks {
		// Its links are all new, as those of a busy feed are.
		return old, true
	}
	change := &Change{Name: fmt.Sprintf("follow[%d]", index), Old: follow}
	field, count := goal.Find(scopes)
	change.Detail = fmt.Sprintf("links from before that it gives: %d", count)
	if count == 0 && !goal.Paging {
		field, count = r.byShape(goal, r.targetOf(follow)).Find(scopes)
		change.Detail = fmt.Sprintf("links like those from before that it gives: %d", count)
	}
	field.FromPage = old.FromPage
	switch {
	case count > 0:
		change.New = &field
		r.note(change)
	case !goal.Paging && len(r.reached[r.targetOf(follow)]) == 0 && r.hadPages(r.targetOf(follow)):
		change.Detail = "it gives no link, and the pages have none of the earlier ones"
		r.note(change)
	}
	return field, count > 0
}

// hadPages reports whether the baseline has items from a rule, or from those behind it.
func (r *ruleMender) hadPages(rule string) bool {
	return slices.ContainsFunc(r.Rules.Reachable(rule), func(name string) bool { return len(r.baseline.byRule[name]) > 0 })
}

// byShape returns a goal for which a link is known if its URL is built like those of the target's items.
func (r *ruleMender) byShape(exact *learn.LinkGoal, target string) *learn.LinkGoal {
	shapes := map[string]bool{}
	for _, row := range learn.Spread(r.baseline.byRule[target], maxItems) {
		shapes[learn.URLShape(r.baseline.rows[row].URL)] = true
	}
	goal := *exact
	goal.Leads = func(scope *learn.Scope, match string) (string, bool) {
		request, _ := exact.Leads(scope, match)
		url := r.links[request].URL
		// Without a number or a folder, any link of the site has that shape.
		_, path, _ := strings.Cut(strings.TrimPrefix(url[strings.Index(url, ":")+1:], "//"), "/")
		return request, request != "" && !exact.ByValue && shapes[learn.URLShape(url)] && strings.ContainsAny(path, "/0123456789")
	}
	return &goal
}

// useFollow notes where a working follow leads, and mends what it carries there.
func (r *ruleMender) useFollow(ctx context.Context, index int, field learn.Field) error {
	follow := r.table.Get("follow").List()[index]
	target := r.targetOf(follow)
	goal := r.linkGoal(ctx, index)
	var rows []learn.Row
	for _, scope := range r.scopesFor(field.FromPage) {
		for _, link := range goal.Links(r.compile(field), scope) {
			if !link.IsKnown {
				continue
			}
			task := r.links[link.Request]
			r.claimed[link.Request] = true
			r.reached[target] = append(r.reached[target], task)
			if !follow.IsTable() || !follow.Table().Get("carry").Exists() || len(rows) == mostSamples {
				continue
			}
			items, err := r.baseline.items(ctx, r.baseline.byRequest[RequestOf(task)])
			if err != nil {
				return err
			}
			if len(items) > 0 {
				rows = append(rows, learn.Row{Scope: link.Scope, Item: items[0]})
			}
		}
	}
	if len(rows) > 0 {
		r.mendFields(r.watch(follow.Table().Get("carry"), fmt.Sprintf("follow[%d].carry.", index)), rows, nil)
	}
	return nil
}
