package rules

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A query is a selector as the config spells it.
type query struct {
	// A query has a selector, or else a template in value, whose result re may cut.
	selector spider.Selector
	value    *template.Template
	re       spider.Selector
	fromPage bool // it starts at the page, not at the match of each
	// With a header, selector holds only the later steps. Rel picks links of the Link header.
	header, rel string
	// readsJSONOnly means that the query's first step is a json path.
	readsJSONOnly bool

	// The rest serves to explain why nothing matched.
	text       string          // all steps, as "css 'h1', re '\d+'"
	markup     spider.Selector // the css or xpath step alone, or nil
	markupText string
	hint       string
}

// isTemplate reports whether the query's value comes from a template and not from the page.
func (q *query) isTemplate() bool { return q.value != nil }

// skipsTbody matches table > tr and table/tr.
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
	if !value.IsTable() {
		r.compileMarkup(q, "css", value, spider.CompileCSS)
		q.selector = q.markup
		return q
	}

	t := value.Table()
	q.fromPage = startsAtPage(t)
	switch t.OneOf("css", "xpath", "value", "header") {
	case "header":
		q.compileHeader(t)
	case "css":
		r.compileMarkup(q, "css", t.Get("css"), spider.CompileCSS)
	case "xpath":
		r.compileMarkup(q, "xpath", t.Get("xpath"), spider.CompileXPath)
	case "value":
		t.OneOf("value", "json")
		q.value = compileTemplate(t.Get("value"))
		q.text = fmt.Sprintf("value '%s'", q.value)
	}
	json := q.compileStep("json", t.Get("json"), spider.CompileJSON)
	re := q.compileStep("re", t.Get("re"), spider.CompileRe)
	if q.isTemplate() {
		q.re = re
		return q
	}
	q.readsJSONOnly = json != nil && q.markup == nil && re == nil
	q.selector = chain(q.markup, jsonAndRe(json, re))
	if q.selector == nil && q.header == "" {
		if !needed {
			return nil
		}
		t.Errorf("it needs one of css, xpath, json, header, value or re")
	}
	return q
}

func startsAtPage(t *strict.Table) bool { return t.Get("from").Choice("", "page") == "page" }

// compileTemplate reads a string as a template, and any other value as a constant.
func compileTemplate(value strict.Value) *template.Template {
	if value.IsText() {
		return value.Template()
	}
	return template.Constant(string(value.JSON()))
}

type compileFunc func(source string) (spider.Selector, error)

// compileStep compiles one step and adds it to the query's text. It returns nil
// for a step that is not set, and a selector that matches nothing for a bad one.
func (q *query) compileStep(language string, source strict.Value, compile compileFunc) spider.Selector {
	if !source.Exists() {
		return nil
	}
	text := source.Text("*")
	if q.text != "" {
		q.text += stepSeparator
	}
	q.text += fmt.Sprintf("%s '%s'", language, text)
	selector, err := compile(text)
	if !source.Check(err) {
		return func(spider.Node, func(spider.Node) bool) {}
	}
	return selector
}

const stepSeparator = ", "

// compileMarkup compiles a query's first step, which is CSS or XPath. It warns of
// a path that leaves out the implied <tbody>.
func (r *Rules) compileMarkup(q *query, language string, source strict.Value, compile compileFunc) {
	q.markup = q.compileStep(language, source, compile)
	q.markupText = q.text
	if skipsTbody.MatchString(q.markupText) {
		q.hint = tbodyHint
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %s: %s", source.Origin(), source.Path, tbodyHint))
	}
}

// chain applies next to each match of first. Either may be nil.
func chain(first, next spider.Selector) spider.Selector {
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
// in `var state = {...}`, re goes first to cut the JSON out. If that finds nothing
// in a script, re is applied to the value after all.
func jsonAndRe(json, re spider.Selector) spider.Selector {
	if json == nil || re == nil {
		return chain(json, re)
	}
	valueFirst := json.Then(re)
	textFirst := re.Then(json)
	return func(from spider.Node, yield func(spider.Node) bool) {
		if from.HoldsJSON() {
			valueFirst(from, yield)
			return
		}
		found := false
		textFirst(from, func(match spider.Node) bool {
			found = true
			return yield(match)
		})
		if !found && from.HoldsLiteral() {
			valueFirst(from, yield)
		}
	}
}

// bind returns the query as a selector for this page, and the node to start it from.
func (q *query) bind(p *pageParser, scope spider.Node, lookup template.Lookup) (spider.Selector, spider.Node) {
	if q.fromPage {
		scope = p.page.Root()
	}
	if q.header != "" {
		return chain(q.headerSelector(p), q.selector), scope
	}
	if !q.isTemplate() {
		return q.selector, scope
	}
	fillIn := func(from spider.Node, yield func(spider.Node) bool) {
		if value, err := q.value.JSON(lookup); err == nil {
			yield(from.HoldingJSON(value))
		}
	}
	return chain(fillIn, q.re), scope
}

func (q *query) first(p *pageParser, scope spider.Node, lookup template.Lookup) (spider.Node, bool) {
	selector, scope := q.bind(p, scope, lookup)
	return selector.First(scope)
}

func (q *query) all(p *pageParser, scope spider.Node, lookup template.Lookup) spider.Nodes {
	selector, scope := q.bind(p, scope, lookup)
	return selector.All(scope)
}

// whyNothing explains a query that had no match.
func (q *query) whyNothing(p *pageParser, scope spider.Node, lookup template.Lookup) string {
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
	if doubt := q.selector.Doubt(scope); doubt != nil {
		return fmt.Sprintf("%s: %v", q.text, doubt)
	}
	isMarkup := q.markup != nil
	if laterSteps, hasLater := strings.CutPrefix(q.text, q.markupText+stepSeparator); isMarkup && hasLater {
		if match, found := q.markup.First(scope); found {
			return fmt.Sprintf("%s found %q, but %s matched nothing in it", q.markupText, excerpt(match.Text()), laterSteps)
		}
	}
	why := q.text + " matched nothing"
	if q.hint != "" {
		return why + "; " + q.hint
	}
	if isMarkup && p.page.IsJSON() {
		return why + `; the page is JSON, so write { json = "path" }`
	}
	if scope != root && (isMarkup || p.page.IsJSON()) {
		if _, found := q.selector.First(root); found {
			return why + elsewhereHint
		}
	}
	return why
}

// excerpt shortens a text for a message.
func excerpt(text string) string {
	const maxRunes = 60
	// Only the start is converted, since the text may be a whole page.
	start := text[:min(len(text), (maxRunes+1)*utf8.UTFMax)]
	if runes := []rune(start); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "…"
	}
	return text
}
