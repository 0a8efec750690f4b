// Package rules is the spider that config.toml describes: page rules made of
// selectors, fields and follows.
package rules

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// Rules parse pages. With a task source they make a spider.Spider.
type Rules struct {
	names   []string
	pages   map[string]*rule
	zone    *time.Location
	charset encoding.Encoding
	version string
	shape   string

	// Warnings describe settings that are valid but probably not what was meant.
	Warnings []string
	// untils are the config's values of `until`, and the fields that they name.
	untils []untilUse
}

// A rule is one table under `pages`. It says how to read one kind of page.
type rule struct {
	name    string
	each    *query   // nil if the whole page is one item
	fields  []*field // with those of include
	follows []*follow
	merge   *follow // leads to the page that completes each item
	// mergeIndex is the place of merge among the follows in the config.
	mergeIndex int

	expect, gone *condition
	paginate     *paginator
	key          []string
	render       bool
	waitFor      string
	freshFor     time.Duration

	// laterFields are those of the rules that merge leads to.
	laterFields []*field
	// ignore names the fields, its own or later ones, that have compare = false.
	ignore []string

	skimmer spider.Skimmer
}

// columns names the fields of the rule's finished items.
func (rule *rule) columns() []string { return fieldNames(slices.Concat(rule.fields, rule.laterFields)) }

// Page reads the name of a page rule. It may be left out where there is one.
func (r *Rules) Page(value strict.Value) string {
	if !value.Exists() && len(r.names) > 1 {
		value.Errorf("it is needed where there are several page rules; %s", strict.Suggest("", r.names))
	}
	if len(r.names) == 0 {
		return value.Text("")
	}
	return value.Choice(r.names[0], r.names...)
}

// Names lists the page rules in config order.
func (r *Rules) Names() []string { return r.names }

// Columns lists the fields in config order: of one rule's items, or of all.
func (r *Rules) Columns(page string) (columns []string) {
	for _, name := range r.names {
		if page != "" && page != name {
			continue
		}
		for _, column := range r.pages[name].columns() {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// Renders reports whether a rule needs a browser.
func (r *Rules) Renders() bool {
	return slices.ContainsFunc(r.names, func(name string) bool { return r.pages[name].render })
}

// Version implements spider.Versioned.
func (r *Rules) Version(string) string { return r.version }

// Prepare implements spider.Preparer.
func (r *Rules) Prepare(task *spider.Task) {
	rule := r.pages[task.Page]
	if rule == nil {
		return
	}
	task.Render = rule.render
	task.WaitFor = rule.waitFor
	task.FreshFor = rule.freshFor
	task.Listing = rule.isListing(task.Row != "")
}

// isListing reports whether an incremental spider must fetch the rule's pages again even
// when they linked to nothing. A page that gives one item of its own is no list,
// whatever it may follow. A first task with many items is a feed.
func (rule *rule) isListing(isFirstTask bool) bool {
	mayLink := len(rule.follows) > 0 || rule.merge != nil
	if rule.each != nil {
		return rule.paginate != nil || mayLink || isFirstTask
	}
	return rule.paginate != nil || mayLink && len(rule.fields) == 0
}

// Shape changes with whatever in the rules can change an item.
func (r *Rules) Shape() string { return r.shape }

// Parse reads a page by the rule that its task names, as spider.Spider asks.
func (r *Rules) Parse(ctx context.Context, page *spider.Response) (spider.Result, error) {
	rule := r.pages[page.Task.Page]
	if rule == nil {
		return spider.Result{}, fmt.Errorf("there is no page rule %q; %s", page.Task.Page, strict.Suggest(page.Task.Page, r.names))
	}
	// A first task or one that is tried was meant to be a page, so there a file is a failure.
	if page.Task.Row == "" && !page.Explain && isBinary(page) && rule.readsPage() {
		return notAPage(page), nil
	}
	var p *pageParser
	var err error
	rule.skimmer.Read(page, func() {
		p = &pageParser{Rules: r, rule: rule, page: page, opened: template.Opened(ctx)}
		err = p.parse()
	})
	return p.result, err
}
