package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// Compile reads the `pages` table of a spider. Charset is that of its queries
// and forms, nil for UTF-8. Problems are noted in the document.
func Compile(pages strict.Value, zone *time.Location, charset encoding.Encoding) *Rules {
	r := &Rules{names: pages.Table().Keys(), pages: map[string]*rule{}, zone: zone, charset: charset}
	included := includedVars(pages.Unread())
	r.version = strconv.FormatUint(xxh3.HashString(pages.Digest()+zone.String()+included), 36)
	r.shape = shapeOf(pages.Unread(), zone.String()+included)
	for name, value := range pages.Table().Rest() {
		r.pages[name] = r.compileRule(name, value.Table())
	}
	for _, name := range r.names {
		r.linkMerges(r.pages[name], pages.Table().Get(name).Table())
	}
	return r
}

// shapeOf leaves out the keys that only say whether or when a page is read, so that
// mending one of those does not end an open batch. Settings are all else that shapes items.
func shapeOf(pages strict.Value, settings string) string {
	var parts []string
	for name, rule := range pages.Table().Rest() {
		for key, value := range rule.Table().Rest() {
			if key != "expect" && key != "fresh_for" {
				parts = append(parts, name+"."+key+"="+value.Digest())
			}
		}
	}
	slices.Sort(parts)
	return strconv.FormatUint(xxh3.HashString(strings.Join(parts, "\n")+settings), 36)
}

// includedVars returns the values of the vars that the rules name in `include`.
func includedVars(pages strict.Value) string {
	var values []string
	for _, rule := range pages.Table().Rest() {
		for _, name := range rule.Table().Get("include").Texts() {
			if value := pages.Scope().Vars.Get(name); value.Exists() {
				values = append(values, name+"="+value.Raw)
			}
		}
	}
	slices.Sort(values)
	return strings.Join(values, "\n")
}

// CheckKeys notes each name that is no field, in the spider's key or a rule's.
// Leave it out where a pipeline may add fields.
func (r *Rules) CheckKeys(key, pages strict.Value) {
	columns := r.Columns("")
	keys := key.List()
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
		name:     name,
		each:     r.optionalQuery(t.Get("each")),
		fields:   r.compileFields(t.Get("fields")),
		expect:   r.compileCondition(t.Get("expect")),
		gone:     r.compileCondition(t.Get("gone")),
		paginate: r.compilePaginate(t.Get("paginate")),
		key:      t.Get("key").Texts(),
		freshFor: t.Get("fresh_for").Duration(0, 0),
	}
	rule.compileInclude(t)
	for _, value := range t.Get("follow").List() {
		switch f := r.compileFollow(value); {
		case !f.merges:
			rule.follows = append(rule.follows, f)
		case rule.merge == nil:
			rule.merge = f
			rule.mergeIndex = len(rule.follows)
		default:
			value.Errorf("an item can go on to one page only; put the next merge in that page's rule")
		}
	}
	rule.compileRender(t.Get("render"))
	if !t.Get("fields").Exists() && !t.Get("follow").Exists() && len(rule.fields) == 0 {
		t.Errorf("a page rule needs fields or follow")
	}
	return rule
}

// compileInclude adds the task's fields that `include` names. They go before or
// after the rule's own, as the two keys stand in the file.
func (rule *rule) compileInclude(t *strict.Table) {
	var included []*field
	for _, value := range t.Get("include").List() {
		name := value.Text("")
		if slices.Contains(fieldNames(slices.Concat(rule.fields, included)), name) {
			value.Errorf("%q is a field of this rule already", name)
		}
		included = append(included, includedField(name, value.Scope()))
	}
	if keys := t.Keys(); slices.Index(keys, "include") < slices.Index(keys, "fields") {
		rule.fields = append(included, rule.fields...)
	} else {
		rule.fields = append(rule.fields, included...)
	}
}

// compileRender takes true, false, or a table that may hold wait_for.
func (rule *rule) compileRender(value strict.Value) {
	if !value.IsTable() {
		rule.render = value.Bool(false)
		return
	}
	rule.render = true
	waitFor := value.Table().Get("wait_for")
	rule.waitFor = waitFor.Text("")
	if rule.waitFor != "" {
		_, err := spider.CompileCSS(rule.waitFor)
		waitFor.Check(err)
	}
}

// linkMerges follows a rule's chain of merges to set its laterFields and ignore.
// A rule without a key takes the first one in the chain.
func (r *Rules) linkMerges(first *rule, t *strict.Table) {
	visited := []*rule{first}
	last := first
	for last.merge != nil && r.pages[last.merge.page] != nil {
		last = r.pages[last.merge.page]
		if slices.Contains(visited, last) {
			t.Get("follow").Errorf("merge leads back to the page %q", last.name)
			break
		}
		if last.paginate != nil {
			t.Get("follow").Errorf("merge leads to the page %q, which has paginate; give that page items of its own", last.name)
		}
		visited = append(visited, last)
		first.laterFields = append(first.laterFields, last.fields...)
		if len(first.key) == 0 {
			first.key = last.key
		}
	}
	all := slices.Concat(first.fields, first.laterFields)
	for _, f := range all {
		if !f.compare {
			first.ignore = append(first.ignore, f.name)
		}
	}
}
