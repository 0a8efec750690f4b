// Package rules is the spider that config.toml describes: page rules made of
// selectors, fields and follows.
package rules

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"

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

	// Warnings are of rules that are valid but rarely meant.
	Warnings []string
}

type rule struct {
	name    string
	each    *query
	fields  []*field // with those of include
	follows []*follow
	merge   *follow

	expect, gone *test
	paginate     *paginate
	key          []string
	render       bool
	waitFor      string
	freshFor     time.Duration

	// The fields of the rules that its items go on to, and all that do not count as a change.
	later  []*field
	ignore []string

	skimmer spider.Skimmer
}

// Compile reads the `pages` table of a spider. Charset is that of its queries
// and forms, nil for UTF-8. Problems are noted in the document.
func Compile(pages strict.Value, zone *time.Location, charset encoding.Encoding) *Rules {
	r := &Rules{names: pages.Table().Keys(), pages: map[string]*rule{}, zone: zone, charset: charset}
	r.version = strconv.FormatUint(xxh3.HashString(pages.Digest()+zone.String()), 36)
	for name, value := range pages.Table().Rest() {
		r.pages[name] = r.compileRule(name, value.Table())
	}
	for _, name := range r.names {
		r.linkMerges(r.pages[name], pages.Table().Get(name).Table())
	}
	return r
}

// CheckKeys notes each name that is no field, in the spider's key or a rule's.
// Leave it out where a pipeline may add fields.
func (r *Rules) CheckKeys(key, pages strict.Value) {
	keys, columns := key.List(), r.Columns("")
	for _, name := range r.names {
		keys = append(keys, pages.Table().Get(name).Table().Get("key").List()...)
	}
	for _, value := range keys {
		if name := value.Text(""); !slices.Contains(columns, name) {
			value.Errorf("%q is not a field; %s", name, strict.Suggest(name, columns))
		}
	}
}

func (r *Rules) compileRule(name string, t *strict.Table) *rule {
	rule := &rule{
		name: name, each: r.optionalQuery(t.Get("each")), fields: r.compileFields(t.Get("fields")),
		expect: r.compileTest(t.Get("expect")), gone: r.compileTest(t.Get("gone")),
		paginate: compilePaginate(t.Get("paginate")), key: t.Get("key").Texts(), freshFor: t.Get("fresh_for").Duration(0, 0),
	}
	var included []*field
	for _, value := range t.Get("include").List() {
		name := value.Text("")
		if slices.Contains(fieldNames(slices.Concat(rule.fields, included)), name) {
			value.Errorf("%q is a field of this rule already", name)
		}
		included = append(included, includedField(name))
	}
	if keys := t.Keys(); slices.Index(keys, "include") < slices.Index(keys, "fields") {
		rule.fields = append(included, rule.fields...)
	} else {
		rule.fields = append(rule.fields, included...)
	}

	for _, value := range t.Get("follow").List() {
		switch f := r.compileFollow(value); {
		case !f.merges:
			rule.follows = append(rule.follows, f)
		case rule.merge == nil:
			rule.merge = f
		default:
			value.Errorf("an item can go on to one page only; put the next merge in that page's rule")
		}
	}
	if render := t.Get("render"); render.IsTable() {
		waitFor := render.Table().Get("wait_for")
		rule.render, rule.waitFor = true, waitFor.Text("")
		if _, err := spider.CompileCSS(rule.waitFor); rule.waitFor != "" {
			waitFor.Check(err)
		}
	} else {
		rule.render = render.Bool(false)
	}
	if !t.Get("fields").Exists() && !t.Get("follow").Exists() && len(included) == 0 {
		t.Errorf("a page rule needs fields or follow")
	}
	return rule
}

// linkMerges gives a rule what it must know of the rules that complete its items.
func (r *Rules) linkMerges(first *rule, t *strict.Table) {
	chain := []*rule{first}
	for last := first; last.merge != nil && r.pages[last.merge.page] != nil; {
		if last = r.pages[last.merge.page]; slices.Contains(chain, last) {
			t.Get("follow").Errorf("merge leads back to the page %q", last.name)
			break
		}
		if last.paginate != nil {
			t.Get("follow").Errorf("merge leads to the page %q, which has paginate; give that page items of its own", last.name)
		}
		chain, first.later = append(chain, last), append(first.later, last.fields...)
		if len(first.key) == 0 {
			first.key = last.key
		}
	}
	all := slices.Concat(first.fields, first.later)
	for _, f := range all {
		if !f.compare {
			first.ignore = append(first.ignore, f.name)
		}
	}
}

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
		if rule := r.pages[name]; page == name || page == "" {
			for _, column := range fieldNames(slices.Concat(rule.fields, rule.later)) {
				if !slices.Contains(columns, column) {
					columns = append(columns, column)
				}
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
	if rule := r.pages[task.Page]; rule != nil {
		task.Render, task.WaitFor, task.FreshFor = rule.render, rule.waitFor, rule.freshFor
		// A first task with many items is a feed, though it may link to nothing.
		task.Listing = rule.paginate != nil || len(rule.follows) > 0 || rule.merge != nil || rule.each != nil && task.Row != ""
	}
}

// Parse is that of spider.Spider.
func (r *Rules) Parse(_ context.Context, page *spider.Response) (spider.Result, error) {
	rule := r.pages[page.Task.Page]
	if rule == nil {
		return spider.Result{}, fmt.Errorf("there is no page rule %q; %s", page.Task.Page, strict.Suggest(page.Task.Page, r.names))
	}
	var p *reading
	var err error
	rule.skimmer.Read(page, func() {
		p = &reading{Rules: r, rule: rule, page: page}
		if err = p.vet(); err == nil {
			err = p.read()
		}
	})
	return p.result, err
}
