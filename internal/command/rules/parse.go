package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// A pageParser applies one rule to one page, and gathers the result.
type pageParser struct {
	*Rules
	rule   *rule
	page   *spider.Response
	result spider.Result
	// matched says that a field's selector has found something, and missed that one which
	// should have has not.
	matched, missed bool
	// readsHeader says that the result depends on a header, which the page cache does not compare.
	readsHeader bool
	// lacksCookie says that the rule reads Set-Cookie, which a kept page does not have.
	lacksCookie bool
	// explained counts the reasons that note has worked out.
	explained int

	// silent leaves out the notes, and lastMatch is what the latest single field matched.
	silent    bool
	lastMatch spider.Node
	// opened is when the batch opened. ReadsDay says that the result depends on that.
	opened   time.Time
	readsDay bool

	// agedLinks are those that page on only while the rows are recent, by requestKey.
	agedLinks map[string]*until

	// forms are found on first use. Submissions describes the tasks that submit them, by requestText.
	forms       spider.Forms
	submissions map[string]submission
}

// lookup gives templates the task's fields, {url} and {host}.
func (p *pageParser) lookup() template.Lookup { return p.lookupIn(p.page.Task.Fields) }

// lookupIn gives templates these fields, {url}, {host} and the batch's days.
func (p *pageParser) lookupIn(fields ...spider.Fields) template.Lookup {
	return template.In(spider.WithoutSessionID(p.page.URL), fields...).On(func() time.Time {
		p.readsDay = true
		return p.opened
	})
}

// maxExplained is how many values of a page get a reason of their own, when the page asks for that.
const maxExplained = 200

// note records a problem with a field, once for each page, or with Explain once for each
// reason. Only then does it call detail, which may be slow.
func (p *pageParser) note(field, problem string, detail func() string) {
	isKnown := slices.ContainsFunc(p.result.Notes, func(n spider.Note) bool { return n.Field == field && n.Problem == problem })
	isExplained := isKnown && (!p.page.Explain || p.explained >= maxExplained)
	if p.silent || isExplained {
		return
	}
	p.explained++
	note := spider.Note{Field: field, Problem: problem, Detail: detail()}
	if !slices.Contains(p.result.Notes, note) {
		p.result.Notes = append(p.result.Notes, note)
	}
}

// parse fills in the result. A scope is the part of the page that gives one item.
func (p *pageParser) parse() error {
	if err := p.checkPage(); err != nil {
		return err
	}
	scopes := spider.Nodes{p.page.Root()}
	if p.rule.each != nil {
		scopes = p.selectEach()
	}
	if partial := p.page.Task.Partial; partial != nil {
		// The first scope completes the item. Without one, it is stored as it is.
		if len(scopes) == 0 {
			p.result.Items = append(p.result.Items, *partial)
		} else {
			scopes = scopes[:1]
		}
	}

	gaveLinks := make([]bool, len(p.rule.follows))
	for i, scope := range scopes {
		if err := p.parseScope(scope, i+1, gaveLinks); err != nil {
			return err
		}
	}
	if err := p.finishFollows(scopes, gaveLinks); err != nil {
		return err
	}
	if err := p.checkForCaptcha(); err != nil {
		return err
	}
	if err := p.pageByForm(); err != nil {
		return err
	}
	if p.rule.paginate != nil {
		before := len(p.result.Tasks)
		if err := p.rule.paginate.next(p); err != nil {
			return err
		}
		for i := min(before, len(p.result.Tasks)); i < len(p.result.Tasks); i++ {
			p.rule.paginate.until.mark(p, &p.result.Tasks[i])
		}
	}
	p.endAtOldRows()
	if p.lacksCookie {
		return fmt.Errorf("%w: the rule reads Set-Cookie, which is not kept", spider.ErrRetry)
	}
	p.result.Empty = p.isEmpty()
	p.result.Transient = p.result.Transient || p.readsHeader || p.readsDay
	return nil
}

// isEmpty reports whether the page's one item would hold nothing from the page. A list
// without rows is not empty in this sense, and a partial item has values from elsewhere.
func (p *pageParser) isEmpty() bool {
	givesOneItem := p.rule.each == nil && p.page.Task.Partial == nil
	return givesOneItem && p.missed && !p.matched && len(p.result.Tasks) == 0
}

// selectEach returns the matches of the rule's each, and notes if there are none.
func (p *pageParser) selectEach() spider.Nodes {
	root := p.page.Root()
	scopes := p.rule.each.all(p, root, p.lookup())
	if len(scopes) == 0 {
		p.note("each", Empty, func() string { return p.rule.each.whyNothing(p, root, p.lookup()) })
	}
	return scopes
}

// parseScope adds the item and the links of one scope. It sets gaveLinks for each
// of the rule's follows that gave one.
func (p *pageParser) parseScope(scope spider.Node, position int, gaveLinks []bool) error {
	item, hasItem := p.item(scope, position)
	for i, f := range p.rule.follows {
		if f.oncePerPage() {
			continue
		}
		links, err := f.links(p, scope, item.Fields)
		if err != nil {
			return err
		}
		p.result.Tasks = append(p.result.Tasks, links...)
		gaveLinks[i] = gaveLinks[i] || len(links) > 0
	}
	if !hasItem {
		return nil
	}
	return p.emit(item, scope)
}

// finishFollows adds the links of the follows that start at the page, and notes
// each follow that gave no link at all.
func (p *pageParser) finishFollows(scopes spider.Nodes, gaveLinks []bool) error {
	for i, f := range p.rule.follows {
		if f.oncePerPage() {
			links, err := f.links(p, p.page.Root(), "")
			if err != nil {
				return err
			}
			p.result.Tasks = append(p.result.Tasks, links...)
			gaveLinks[i] = len(links) > 0
		}
		if !gaveLinks[i] && len(scopes) > 0 {
			p.note(f.label, NoLinks, func() string { return f.whyNoLinks(p, scopes[0]) })
		}
	}
	return nil
}

// item starts an item, or adds this page's fields to the task's partial one.
func (p *pageParser) item(scope spider.Node, position int) (item spider.Item, exists bool) {
	rule := p.rule
	partial := p.page.Task.Partial
	if len(rule.fields) == 0 && rule.merge == nil && partial == nil {
		return item, false
	}
	fields, missing := p.readFields(rule.fields, scope, "")
	if partial != nil {
		item = *partial
		// A blank on this page does not overwrite an earlier page's value.
		for name, value := range fields.All() {
			if spider.Blank(value) && !spider.Blank(item.Fields.Get(name)) {
				fields = fields.Without(name)
			}
		}
		item.Fields = item.Fields.Merge(fields)
	} else {
		// The later pages' fields are there from the start, in case those are never read.
		for _, f := range rule.laterFields {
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
func (p *pageParser) emit(item spider.Item, scope spider.Node) error {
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
