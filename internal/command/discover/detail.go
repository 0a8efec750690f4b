package discover

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

// A fact is a value that a page shows, and where.
type fact struct {
	text string
	// field is a selector that probably gives it. Without one, the search finds one.
	field learn.Field
	// element is set if the value is that element's whole text.
	element *html.Node
}

// A property is a field that pages of some kind have.
type property struct {
	name string
	// kind is the field's type.
	kind string
	// find returns what may be its value, the likeliest first.
	find func(*page) []fact
}

// value returns a text as the property's field would give it, or "" if it cannot be such a value.
func (pr *property) value(p *page, text string) string {
	switch pr.kind {
	case "number":
		number, err := values.Number(text, decimalOf(text))
		if err != nil || strings.Trim(number, "0.") == "" || strings.HasPrefix(number, "-") {
			return ""
		}
		return number
	case "time":
		at, _, err := values.Time(text, time.Now())
		if err != nil {
			return ""
		}
		return at.Format(time.RFC3339)
	case "url":
		absolute, _ := p.Page.Absolute(text)
		return absolute
	case "text":
		// Its line breaks take the place of spaces, or stand where there were none.
		return strings.Join(strings.Fields(text), "")
	default:
		return strings.Join(strings.Fields(text), " ")
	}
}

// decimalOf settles the separator of a number that is written for machines, such as 31.500.
func decimalOf(text string) values.Decimal {
	if _, err := values.Number(text, values.AnyDecimal); err != nil && gjson.Valid(text) {
		return "."
	}
	return values.AnyDecimal
}

// read returns what a field gives on the page.
func (p *page) read(field learn.Field) string { return readIn(p.Scope, field) }

func readIn(scope *learn.Scope, field learn.Field) string {
	compiled, err := rules.CompileField(field.TOML(), time.Local)
	if err != nil {
		return ""
	}
	value, _ := compiled.Read(scope.Page, scope.Node)
	if spider.Blank(value) {
		return ""
	}
	return spider.TextOf(value)
}

// withValues returns a field with what it gives in some scopes.
func withValues(name string, field learn.Field, scopes []*learn.Scope) learn.NamedField {
	named := learn.NamedField{Name: name, Field: field, Tried: len(scopes)}
	for _, scope := range scopes {
		if value := readIn(scope, field); value != "" {
			named.Values = append(named.Values, value)
		}
	}
	return named
}

// A sighting is a property's value on one page.
type sighting struct {
	fact
	page  *page
	value string
}

func (pr *property) sightings(pages []*page) (seen []sighting) {
	for _, p := range pages {
		for _, own := range pr.find(p) {
			if value := pr.value(p, own.text); value != "" {
				seen = append(seen, sighting{own, p, value})
				break
			}
		}
	}
	return seen
}

// field returns a selector that gives the property's value on each page that shows one.
func (pr *property) field(pages []*page) (field learn.Field, found bool) {
	seen := pr.sightings(pages)
	if 2*len(seen) < len(pages) || len(seen) == 0 {
		return field, false
	}
	goal := &learn.Goal{Name: pr.name, Zone: time.Local}
	for _, field := range pr.guesses(goal, seen) {
		isWrong := func(s sighting) bool { return pr.value(s.page, s.page.read(field)) != s.value }
		if !slices.ContainsFunc(seen, isWrong) {
			return field, true
		}
	}
	var samples []learn.Sample
	for _, s := range seen {
		samples = append(samples, learn.Sample{Scope: s.page.Scope, Value: gjson.Result{Type: gjson.String, Str: s.value}})
	}
	field, found = goal.Find(samples, nil)
	if !found && len(samples) > 1 {
		// One page's value may have been mistaken.
		return goal.Find(samples[:1], scopesOf(pages))
	}
	return field, found
}

// guesses returns the selectors that the sightings themselves suggest.
func (pr *property) guesses(goal *learn.Goal, seen []sighting) (fields []learn.Field) {
	var scopes []*learn.Scope
	var elements []*html.Node
	for _, s := range seen {
		if s.field != (learn.Field{}) {
			fields = append(fields, s.field)
		} else if s.element != nil {
			scopes = append(scopes, s.page.Scope)
			elements = append(elements, s.element)
		}
	}
	if len(elements) > 0 {
		if field, found := goal.Locate(scopes, elements); found {
			fields = append(fields, field)
		}
	}
	for i := range fields {
		fields[i].Type = pr.kind
		if pr.kind == "number" {
			fields[i].Decimal = string(decimalOf(seen[0].text))
		}
	}
	return fields
}

func scopesOf(pages []*page) (scopes []*learn.Scope) {
	for _, p := range pages {
		scopes = append(scopes, p.Scope)
	}
	return scopes
}

// detailRule returns a rule for pages that are each about one thing, or nil if they show too little.
func detailRule(pages []*page) *Rule {
	if len(pages) == 0 {
		return nil
	}
	rule := &Rule{Name: "article"}
	properties := articleProperties
	if products := slices.DeleteFunc(slices.Clone(pages), func(p *page) bool { return !p.isProduct() }); 2*len(products) >= len(pages) {
		rule.Name = "product"
		properties = productProperties
	}
	scopes := scopesOf(pages)
	for _, pr := range properties {
		if field, found := pr.field(pages); found {
			rule.add(withValues(pr.name, field, scopes))
		}
	}
	rule.addStated(pages)
	rule.addLabelled(pages)
	if len(rule.Fields) < 2 {
		return nil
	}
	url := learn.NamedField{Name: "url", Field: learn.Field{Value: "{url}"}, Tried: len(pages)}
	for _, p := range pages {
		url.Values = append(url.Values, p.Page.URL)
	}
	// One page cannot show that a code differs from item to item, but then the spider has only that page.
	rule.add(url)
	return rule
}

// add keeps a field that gave something, unless the rule has its name, or has another field with the same values.
func (r *Rule) add(field learn.NamedField) {
	isTwin := func(other learn.NamedField) bool {
		return other.Name == field.Name || (field.Label != "" && slices.Equal(other.Values, field.Values))
	}
	if len(field.Values) > 0 && !slices.ContainsFunc(r.Fields, isTwin) {
		r.Fields = append(r.Fields, field)
	}
}
