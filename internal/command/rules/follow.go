package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// NoLinks is the Problem of a follow that gave no link on a page.
const NoLinks = "no links"

// A follow is one entry of a rule's `follow`. It makes tasks of a page's links.
type follow struct {
	label   string // its name in notes: follow[0]
	query   *query // nil for one link from the templates alone
	page    string // the rule that parses its links
	request Request
	method  string // as configured, so "" leaves a form its own
	headers headerTemplates
	carry   []*field       // read at each link, and handed to its task
	match   *regexp.Regexp // keeps only these URLs, if set
	merges  bool           // the linked page completes the item
	stamp   *query
	until   *until
}

func (r *Rules) compileFollow(value strict.Value) *follow {
	f := &follow{label: value.Path[strings.LastIndex(value.Path, "follow"):]}
	if !value.IsTable() {
		f.query = r.compileQuery(value, true)
		if len(r.names) > 1 {
			value.Errorf(`name the page rule of its links: { css = %q, page = "%s" }`, value.Text(""), r.names[len(r.names)-1])
		}
		f.page = r.names[0]
		return f
	}
	t := value.Table()
	f.page = r.Page(t.Get("page"))
	f.request = CompileRequest(t, r.charset)
	needsSelector := f.request.URL == nil && !f.request.hasBody()
	f.query = r.compileQuery(value, needsSelector)
	if q := f.query; q != nil && q.header == "Link" && q.rel == "" && q.selector == nil {
		q.setRel("next")
	}
	if t.Get("method").Exists() {
		f.method = f.request.method
	}
	f.headers = compileHeaderTemplates(t.Get("headers"))
	f.carry = r.compileFields(t.Get("carry"))
	f.merges = t.Get("merge").Bool(false)
	if match := t.Get("match"); match.Exists() {
		var err error
		f.match, err = regexp.Compile(match.Text(""))
		match.Check(err)
	}
	f.until = r.compileUntil(t.Get("until"))
	f.stamp = r.compileStamp(t.Get("stamp"))
	// A cursor that goes into the form or body is sent to the same URL.
	if f.request.URL == nil && (f.query == nil || slices.Contains(f.request.Names(), "value")) {
		f.request.URL = template.Placeholder("url")
	}
	return f
}

// compileStamp reads a string with a placeholder as a template, and all else as a selector.
func (r *Rules) compileStamp(value strict.Value) *query {
	if value.IsText() {
		if stamp := compileTemplate(value); len(stamp.Names()) > 0 {
			return &query{value: stamp}
		}
	}
	return r.optionalQuery(value)
}

// oncePerPage reports whether the follow gives the same links for every match of each.
func (f *follow) oncePerPage() bool { return f.query != nil && f.query.fromPage }

func (f *follow) matches(p *pageParser, scope spider.Node, item spider.Fields) spider.Nodes {
	if f.query == nil {
		return spider.Nodes{scope}
	}
	return f.query.all(p, scope, p.lookupIn(p.page.Task.Fields, item))
}

// links returns the follow's tasks for one scope. Templates may read the fields of its item.
func (f *follow) links(p *pageParser, scope spider.Node, item spider.Fields) (links []spider.Task, err error) {
	// A link hands on its page's fields, but for the URL that the page came from.
	inherited := p.page.Task.Fields.Without("url")
	matches := f.matches(p, scope, item)
	links = make([]spider.Task, 0, len(matches))
	for _, match := range matches {
		task, err := f.link(p, scope, match, inherited, item)
		if missing, ok := errors.AsType[*template.MissingError](err); ok {
			p.note(f.label, Unreadable, func() string { return "a link was left because " + missing.Error() })
			continue
		}
		if refused, ok := errors.AsType[formError](err); ok {
			p.note(f.label, NoLinks, func() string { return "a form was not submitted because " + refused.Error() })
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.label, err)
		}
		if task.URL != "" && (f.match == nil || f.match.MatchString(task.URL)) {
			links = append(links, task)
		}
	}
	if len(f.carry) > 0 {
		f.shareCarried(p, links)
	}
	return links, nil
}

// shareCarried fills the blanks of a link from later ones to the same page, as
// where a card links both its picture and its title. Only the first is followed.
func (f *follow) shareCarried(p *pageParser, links []spider.Task) {
	firsts := map[string]*spider.Task{}
	for i := range links {
		link := &links[i]
		first, seen := firsts[link.URL+" "+link.Body]
		if !seen {
			firsts[link.URL+" "+link.Body] = link
			continue
		}
		for _, carried := range f.carry {
			if spider.Blank(first.Fields.Get(carried.name)) {
				first.Fields = first.Fields.With(carried.name, link.Fields.Get(carried.name))
			}
		}
	}
	if len(firsts) == len(links) {
		return
	}
	// A field that now has a value in every followed link is no longer empty.
	p.result.Notes = slices.DeleteFunc(p.result.Notes, func(note spider.Note) bool {
		name, isCarried := strings.CutPrefix(note.Field, f.label+".carry.")
		return isCarried && note.Problem == Empty && allHaveField(firsts, name)
	})
}

func allHaveField(tasks map[string]*spider.Task, name string) bool {
	for _, task := range tasks {
		if spider.Blank(task.Fields.Get(name)) {
			return false
		}
	}
	return true
}

// link makes the task of one match. For a match that is no link, the task has no URL.
func (f *follow) link(p *pageParser, scope, match spider.Node, inherited, item spider.Fields) (task spider.Task, err error) {
	href := ""
	submits := f.submits(match)
	if f.query != nil {
		href = strings.TrimSpace(match.Href())
		// An API may end its list with "next": false.
		isFalse := href == "false" && match.Value() == spider.RawJSON("false")
		if (href == "" && !submits) || isFalse {
			return task, nil
		}
	}
	carried, missing := p.readFields(f.carry, match.Owner(), f.label+".carry.")
	if missing != "" {
		return task, nil
	}
	fields := inherited.Merge(carried)
	others := p.lookupIn(fields, item)
	lookup := func(name string) gjson.Result {
		switch {
		case name == "value" && f.query != nil && match.Tag() == "":
			return template.Value(match.Value())
		case name == "value" && f.query != nil:
			return template.Value(href)
		case name == "url" && !carried.Get(name).Exists():
			return template.Value(p.page.URL)
		}
		return others(name)
	}

	if submits {
		task, err = f.submit(p, match, lookup)
	} else {
		task, err = f.request.Task(lookup, href)
	}
	if err != nil {
		return task, err
	}
	if err := f.headers.addTo(&task, lookup); err != nil {
		return task, err
	}
	if target := p.pages[f.page]; target != nil && target.render {
		task.Route = spider.RouteOf(task.URL)
	}
	task.URL, _ = p.page.Resolve(task.URL)
	if submits {
		p.addSubmission(&task, match)
	}
	task.Page = f.page
	f.until.mark(p, &task)
	task.Fields = fields
	if f.stamp != nil {
		task.Stamp = f.readStamp(p, scope, match, lookup)
	}
	return task, nil
}

// readStamp looks in the link, and then in the match of each that holds it.
func (f *follow) readStamp(p *pageParser, scope, match spider.Node, lookup template.Lookup) string {
	stamp, found := f.stamp.first(p, match.Owner(), lookup)
	if !found && scope != p.page.Root() {
		stamp, found = f.stamp.first(p, scope, lookup)
	}
	if !found {
		return ""
	}
	return stamp.Text()
}

func (f *follow) whyNoLinks(p *pageParser, scope spider.Node) string {
	matches := f.matches(p, scope, "")
	switch {
	case len(matches) == 0:
		return f.query.whyNothing(p, scope, p.lookup())
	case f.match != nil:
		return fmt.Sprintf("none of %d links matches '%s'", len(matches), f.match)
	default:
		return fmt.Sprintf("none of %d matches is an http or https link with all that it needs", len(matches))
	}
}
