package rules

import (
	"cmp"
	"slices"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// A reading is one rule at work on one page.
type reading struct {
	*Rules
	rule   *rule
	page   *spider.Response
	result spider.Result
}

func (p *reading) lookup() template.Lookup { return template.In(p.page.URL, p.page.Task.Fields) }

// note keeps the first of a field's problems of each kind.
func (p *reading) note(field, problem string, detail func() string) {
	if !slices.ContainsFunc(p.result.Notes, func(n spider.Note) bool { return n.Field == field && n.Problem == problem }) {
		p.result.Notes = append(p.result.Notes, spider.Note{Field: field, Problem: problem, Detail: detail()})
	}
}

func (p *reading) read() error {
	root, rule, partial := p.page.Root(), p.rule, p.page.Task.Partial
	scopes := spider.Nodes{root}
	if rule.each != nil {
		if scopes = rule.each.all(p, root, p.lookup()); len(scopes) == 0 {
			p.note("each", Empty, func() string { return rule.each.whyNothing(p, root, p.lookup()) })
		}
	}
	if partial != nil {
		if scopes = scopes[:min(len(scopes), 1)]; len(scopes) == 0 {
			p.result.Items = append(p.result.Items, *partial)
		}
	}

	found := make([]bool, len(rule.follows))
	for position, scope := range scopes {
		item, hasItem := p.item(scope, position+1)
		for i, f := range rule.follows {
			if !f.once() {
				links, err := f.links(p, scope, item.Fields)
				if err != nil {
					return err
				}
				p.result.Tasks, found[i] = append(p.result.Tasks, links...), found[i] || len(links) > 0
			}
		}
		if hasItem {
			if err := p.emit(item, scope); err != nil {
				return err
			}
		}
	}
	for i, f := range rule.follows {
		if f.once() {
			links, err := f.links(p, root, "")
			if err != nil {
				return err
			}
			p.result.Tasks, found[i] = append(p.result.Tasks, links...), len(links) > 0
		}
		if !found[i] && len(scopes) > 0 {
			p.note(f.label, NoLinks, func() string { return f.whyNoLinks(p, scopes[0]) })
		}
	}
	if err := p.vetResult(); err != nil || rule.paginate == nil {
		return err
	}
	return rule.paginate.next(p)
}

// item starts an item, or adds this page's fields to the task's partial one.
func (p *reading) item(scope spider.Node, position int) (item spider.Item, exists bool) {
	rule, partial := p.rule, p.page.Task.Partial
	if len(rule.fields) == 0 && rule.merge == nil && partial == nil {
		return item, false
	}
	fields, missing := p.record(rule.fields, scope, "")
	if partial != nil {
		item = *partial
		for name, value := range fields.All() {
			if spider.Blank(value) && !spider.Blank(item.Fields.Get(name)) {
				fields = fields.Without(name)
			}
		}
		item.Fields = item.Fields.Merge(fields)
	} else {
		// The later pages' fields are there from the start, in case those are never read.
		for _, f := range rule.later {
			if !fields.Get(f.name).Exists() {
				fields = fields.With(f.name, f.fallback)
			}
		}
		item = spider.Item{Fields: fields, Key: rule.key, Ignore: rule.ignore, Position: position}
	}
	if missing != "" {
		item.Drop = cmp.Or(item.Drop, "no value for required field "+missing)
	}
	return item, true
}

// emit sends an item on to the page that completes it, or else stores it.
func (p *reading) emit(item spider.Item, scope spider.Node) error {
	if merge := p.rule.merge; merge != nil && item.Drop == "" {
		links, err := merge.links(p, scope, item.Fields)
		if err != nil {
			return err
		}
		if len(links) > 0 {
			links[0].Partial = &item
			p.result.Tasks = append(p.result.Tasks, links[0])
			return nil
		}
		p.note(merge.label, NoLinks, func() string { return merge.whyNoLinks(p, scope) })
	}
	p.result.Items = append(p.result.Items, item)
	return nil
}
