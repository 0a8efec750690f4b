package rules

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A query is a selector as the config spells it.
type query struct {
	selector spider.Selector // nil with value
	value    *template.Template
	re       spider.Selector // applied to value
	fromPage bool

	text     string // for messages
	isMarkup bool
	hint     string
	// stages are the selector cut short, to say which step found nothing.
	stages []stage
}

type stage struct {
	selector spider.Selector
	text     string
}

var skipsTbody = regexp.MustCompile(`\btable(?:\[[^\]]*\]|[.#][\w-]+)*\s*(?:/|>)\s*tr\b`)

const elsewhereHint = ` here, but does elsewhere on the page; from = "page" starts there`

const tbodyHint = "as browsers do, recrawl puts a <tbody> between <table> and <tr>: write table/tbody/tr or table//tr"

func (r *Rules) optionalQuery(value strict.Value) *query {
	if !value.Exists() {
		return nil
	}
	return r.compileQuery(value, true)
}

// compileQuery reads a CSS string or a selector table. It returns nil for a table
// without a selector, unless one is needed.
func (r *Rules) compileQuery(value strict.Value, needed bool) *query {
	q := &query{}
	step := func(language string, source strict.Value, compile func(string) (spider.Selector, error)) spider.Selector {
		if !source.Exists() {
			return nil
		}
		text := source.Text("*")
		selector, err := compile(text)
		if !source.Check(err) {
			selector = func(spider.Node, func(spider.Node) bool) {}
		}
		q.text = strings.TrimPrefix(fmt.Sprintf("%s, %s '%s'", q.text, language, text), ", ")
		if language == "css" || language == "xpath" {
			q.isMarkup = true
			if skipsTbody.MatchString(text) {
				q.hint, r.Warnings = tbodyHint, append(r.Warnings, fmt.Sprintf("line %d: %s: %s", source.Line(), source.Path, tbodyHint))
			}
		}
		return selector
	}
	if !value.IsTable() {
		q.selector = step("css", value, spider.CompileCSS)
		return q
	}

	t := value.Table()
	q.fromPage = t.Get("from").Choice("", "page") == "page"
	var markup spider.Selector
	switch t.OneOf("css", "xpath", "value") {
	case "css":
		markup = step("css", t.Get("css"), spider.CompileCSS)
	case "xpath":
		markup = step("xpath", t.Get("xpath"), spider.CompileXPath)
	case "value":
		t.OneOf("value", "json")
		source := t.Get("value")
		if source.IsText() {
			q.value = template.Parse(source.TemplateText(""))
		} else {
			q.value = template.Constant(string(source.JSON()))
		}
		q.text = fmt.Sprintf("value '%s'", q.value)
	}
	if markup != nil {
		q.stages = []stage{{markup, q.text}}
	}
	json, re := step("json", t.Get("json"), spider.CompileJSON), step("re", t.Get("re"), spider.CompileRe)
	if q.value != nil {
		q.re = re
		return q
	}
	if q.selector = then(markup, jsonAndRe(json, re)); q.selector == nil {
		if !needed {
			return nil
		}
		t.Errorf("it needs one of css, xpath, json, value or re")
	}
	return q
}

func then(first, next spider.Selector) spider.Selector {
	switch {
	case first == nil:
		return next
	case next == nil:
		return first
	default:
		return first.Then(next)
	}
}

// jsonAndRe applies re to the value at the path. Where the text is not JSON, as
// in `var state = {...}`, re goes first to cut the JSON out.
func jsonAndRe(json, re spider.Selector) spider.Selector {
	if json == nil || re == nil {
		return then(json, re)
	}
	valueFirst, textFirst := json.Then(re), re.Then(json)
	return func(from spider.Node, yield func(spider.Node) bool) {
		if from.HoldsJSON() {
			valueFirst(from, yield)
		} else {
			textFirst(from, yield)
		}
	}
}

// in returns the query as a selector for this reading, and where it starts.
func (q *query) in(p *reading, scope spider.Node, lookup template.Lookup) (spider.Selector, spider.Node) {
	if q.fromPage {
		scope = p.page.Root()
	}
	if q.value == nil {
		return q.selector, scope
	}
	return then(func(from spider.Node, yield func(spider.Node) bool) {
		if value, err := q.value.JSON(lookup); err == nil {
			yield(from.HoldingJSON(value))
		}
	}, q.re), scope
}

func (q *query) first(p *reading, scope spider.Node, lookup template.Lookup) (spider.Node, bool) {
	selector, scope := q.in(p, scope, lookup)
	return selector.First(scope)
}

func (q *query) all(p *reading, scope spider.Node, lookup template.Lookup) spider.Nodes {
	selector, scope := q.in(p, scope, lookup)
	return selector.All(scope)
}

// whyNothing explains a query that had no match.
func (q *query) whyNothing(p *reading, scope spider.Node, lookup template.Lookup) string {
	root := p.page.Root()
	if q.value != nil {
		if _, err := q.value.JSON(lookup); err != nil {
			return err.Error()
		}
		return q.text + " matched nothing"
	}
	if q.fromPage {
		scope = root
	}
	for _, stage := range q.stages {
		if match, found := stage.selector.First(scope); found && stage.text != q.text {
			return fmt.Sprintf("%s found %q, but %s matched nothing in it", stage.text, excerpt(match.Text()), q.text[len(stage.text)+2:])
		}
	}
	why := q.text + " matched nothing"
	if q.hint != "" {
		return why + "; " + q.hint
	}
	if q.isMarkup && p.page.IsJSON() {
		return why + `; the page is JSON, so write { json = "path" }`
	}
	if scope != root && (q.isMarkup || p.page.IsJSON()) {
		if _, found := q.selector.First(root); found {
			return why + elsewhereHint
		}
	}
	return why
}

func excerpt(text string) string {
	const most = 60
	if runes := []rune(text[:min(len(text), 5*most)]); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
