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

type follow struct {
	label   string
	query   *query // nil for one link from the templates alone
	page    string
	request Request
	carry   []*field
	match   *regexp.Regexp
	merges  bool
	stamp   *query
}

func (r *Rules) compileFollow(value strict.Value) *follow {
	f := &follow{label: value.Path[strings.LastIndex(value.Path, "follow"):]}
	if !value.IsTable() {
		if f.query = r.compileQuery(value, true); len(r.names) > 1 {
			value.Errorf(`name the page rule of its links: { css = %q, page = "%s" }`, value.Text(""), r.names[len(r.names)-1])
		}
		f.page = r.names[0]
		return f
	}
	t := value.Table()
	f.page, f.request = r.Page(t.Get("page")), CompileRequest(t, r.charset)
	f.query = r.compileQuery(value, f.request.URL == nil && !f.request.hasBody())
	f.carry, f.merges = r.compileFields(t.Get("carry")), t.Get("merge").Bool(false)
	if match := t.Get("match"); match.Exists() {
		var err error
		f.match, err = regexp.Compile(match.Text(""))
		match.Check(err)
	}
	if stamp := t.Get("stamp"); stamp.IsText() && len(template.Parse(stamp.TemplateText("")).Names()) > 0 {
		f.stamp = &query{value: template.Parse(stamp.TemplateText(""))}
	} else {
		f.stamp = r.optionalQuery(stamp)
	}
	// A cursor that goes into the form or body is sent to the same URL.
	if f.request.URL == nil && (f.query == nil || slices.Contains(f.request.Names(), "value")) {
		f.request.URL = template.Placeholder("url")
	}
	return f
}

// once reports whether the follow gives the same links for every match of each.
func (f *follow) once() bool { return f.query != nil && f.query.fromPage }

func (f *follow) matches(p *reading, scope spider.Node, item spider.Fields) spider.Nodes {
	if f.query == nil {
		return spider.Nodes{scope}
	}
	return f.query.all(p, scope, template.In(p.page.URL, p.page.Task.Fields, item))
}

func (f *follow) links(p *reading, scope spider.Node, item spider.Fields) (links []spider.Task, err error) {
	// A link hands on its page's fields, but for the URL that the page came from.
	inherited := p.page.Task.Fields.Without("url")
	matches := f.matches(p, scope, item)
	links = make([]spider.Task, 0, len(matches))
	for _, match := range matches {
		task, err := f.link(p, scope, match, inherited, item)
		if missing, ok := errors.AsType[*template.MissingError](err); ok {
			p.note(f.label, Unreadable, func() string { return "a link was left because " + missing.Error() })
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", f.label, err)
		} else if task.URL != "" && (f.match == nil || f.match.MatchString(task.URL)) {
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
func (f *follow) shareCarried(p *reading, links []spider.Task) {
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
	p.result.Notes = slices.DeleteFunc(p.result.Notes, func(note spider.Note) bool {
		name, isCarried := strings.CutPrefix(note.Field, f.label+".carry.")
		for _, first := range firsts {
			isCarried = isCarried && !spider.Blank(first.Fields.Get(name))
		}
		return isCarried && note.Problem == Empty && len(firsts) < len(links)
	})
}

// link returns a task without a URL for a match that is no link.
func (f *follow) link(p *reading, scope, match spider.Node, inherited, item spider.Fields) (task spider.Task, err error) {
	href := ""
	if f.query != nil {
		if href = strings.TrimSpace(match.Href()); href == "" || href == "false" && match.Value() == spider.RawJSON("false") {
			return task, nil
		}
	}
	carried, missing := p.record(f.carry, match.Owner(), f.label+".carry.")
	if missing != "" {
		return task, nil
	}
	fields := inherited.Merge(carried)
	others := template.In(p.page.URL, fields, item)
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

	if task, err = f.request.Task(lookup, href); err != nil {
		return task, err
	}
	task.URL, _ = p.page.Resolve(task.URL)
	task.Page, task.Fields = f.page, fields
	if f.stamp != nil {
		stamp, found := f.stamp.first(p, match.Owner(), lookup)
		if !found && scope != p.page.Root() {
			stamp, found = f.stamp.first(p, scope, lookup)
		}
		if found {
			task.Stamp = stamp.Text()
		}
	}
	return task, nil
}

func (f *follow) whyNoLinks(p *reading, scope spider.Node) string {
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
