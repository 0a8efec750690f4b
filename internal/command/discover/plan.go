package discover

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// A Plan is a spider. Its first rule reads the URL, and its last gives the items.
type Plan struct {
	URL   string
	Rules []*Rule
}

// A Rule is one page rule. Each of its fields has the values that it gave.
type Rule struct {
	Name    string
	Each    *learn.Field
	Fields  []learn.NamedField
	Follows []Follow
	// PageParameter is the part of the query that counts the pages, if no link leads on.
	PageParameter string
}

// A Follow has the number of links that it gave.
type Follow struct {
	learn.Field
	Page  string
	Count int
}

// keyNames are the fields that can identify an item, the best first.
var keyNames = lazyregexp.New(`(?i)^(sku|id|uuid|\w*_id|\w+Id|code|url|link)$`)

// key returns a field that had another value for each item, or "".
func (r *Rule) key() string {
	for _, field := range r.Fields {
		distinct := slices.Compact(slices.Sorted(slices.Values(field.Values)))
		if keyNames.MatchString(field.Name) && len(distinct) == field.Tried {
			return field.Name
		}
	}
	return ""
}

// QuoteURL writes a URL as a config's string, in which nothing is a variable or a template.
func QuoteURL(address string) string {
	return learn.Quote(strings.NewReplacer("{", "%7B", "}", "%7D").Replace(address))
}

// TOML returns the end of the spider's table, and the tables below it.
func (p *Plan) TOML(spider string) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if key := p.Rules[len(p.Rules)-1].key(); key != "" {
		add("%-30s # identifies an item from batch to batch", "key = ["+learn.Quote(key)+"]")
	}
	add("\n[spiders.%s.tasks]\nurls = [%s]\npage = %q", spider, QuoteURL(p.URL), p.Rules[0].Name)
	for _, rule := range p.Rules {
		header := fmt.Sprintf("spiders.%s.pages.%s", spider, rule.Name)
		if settings := rule.settings(); len(settings) > 0 {
			add("\n[%s]\n%s", header, strings.Join(settings, "\n"))
		}
		if len(rule.Fields) > 0 {
			add("\n[%s.fields]", header)
		}
		for _, field := range rule.Fields {
			add("%s = %s", strict.QuoteKey(field.Name), field.TOML())
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func (r *Rule) settings() (lines []string) {
	if r.Each != nil {
		lines = append(lines, "each = "+r.Each.TOML())
	}
	if r.PageParameter != "" {
		lines = append(lines, "paginate = { param = "+learn.Quote(r.PageParameter)+" }")
	}
	if len(r.Follows) == 0 {
		return lines
	}
	lines = append(lines, "follow = [")
	for _, follow := range r.Follows {
		keys := append(follow.Keys(), learn.Key{Name: "page", Value: learn.Quote(follow.Page)})
		lines = append(lines, "  "+learn.Inline(keys)+",")
	}
	return append(lines, "]")
}

// Lines says what was found, with a value of each field.
func (p *Plan) Lines() (lines []string) {
	for _, rule := range p.Rules {
		lines = append(lines, fmt.Sprintf("Page %q:", rule.Name))
		if rule.Each != nil {
			lines = append(lines, fmt.Sprintf("  %d rows", rule.Fields[0].Tried))
		}
		for _, follow := range rule.Follows {
			if follow.Page == rule.Name {
				lines = append(lines, "  a link to the next page")
			} else {
				lines = append(lines, fmt.Sprintf("  %d links to pages of %q", follow.Count, follow.Page))
			}
		}
		if rule.PageParameter != "" {
			lines = append(lines, fmt.Sprintf("  more pages, by the parameter %q", rule.PageParameter))
		}
		for _, field := range rule.Fields {
			lines = append(lines, fmt.Sprintf("  %-14s %.70q", field.Name, field.Values[0]))
		}
	}
	return append(lines, "")
}

var pageName = lazyregexp.New(`(?i)^(p|pn|pg|(cur(rent)?_?)?page_?(no|num(ber)?|index)?|current)$`)

// pageParameter returns the parameter of a URL that counts pages, or "".
func pageParameter(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	for pair := range strings.SplitSeq(parsed.RawQuery, "&") {
		// With a higher number, a short name such as p is as likely to be an id.
		if name, value, _ := strings.Cut(pair, "="); pageName.MatchString(name) && (value == "0" || value == "1") {
			return name
		}
	}
	return ""
}
