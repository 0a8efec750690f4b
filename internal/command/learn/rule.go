package learn

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// A Rule is a page rule that has been learnt.
type Rule struct {
	// Each is nil if the page is one item.
	Each   *Field
	Fields []NamedField
	// Missing names the fields for which nothing gives the examples' values.
	Missing []string
}

// A NamedField is one entry of a rule's fields, with what it gave beyond the examples.
type NamedField struct {
	Name string
	Field
	// Tried is how many other pages or rows there were, and Values are those that it gave there.
	Tried  int
	Values []string
}

// A Lesson is all that a rule is learnt from.
type Lesson struct {
	Examples []Example
	// Others are more pages of the same kind.
	Others []*Scope
	Zone   *time.Location
	// Each is the selector of the rule's rows, if the rule has one that may stay.
	Each *rules.Field
	// List says that the pages are lists, and Detail that they are not. Without either, the examples decide.
	List, Detail bool
}

// mostOthers bounds the rows on which candidates are compared.
const mostOthers = 60

// Learn finds a rule that gives the examples' items.
func (l *Lesson) Learn() Rule {
	goals := l.goals()
	isList := l.List || slices.ContainsFunc(l.Examples, func(e Example) bool { return len(e.Items) > 1 })
	if l.Each != nil {
		if rule := l.learnRows(goals, l.Each); len(rule.Fields) > 0 {
			return rule
		}
	}
	var detail Rule
	if !isList {
		detail = l.learnDetail(goals)
		if l.Detail || (len(detail.Missing) == 0 && !l.looksLikeList(goals)) {
			return detail
		}
	}
	list := Rule{Missing: l.names()}
	if each, found := goals.FindRows(l.Examples); found {
		if compiled, err := rules.CompileField(each.TOML(), l.Zone); err == nil {
			list = l.learnRows(goals, compiled)
			list.Each = &each
		}
	}
	if isList || len(list.Missing) == 0 {
		return list
	}
	return detail
}

func (l *Lesson) names() (names []string) {
	for _, example := range l.Examples {
		for _, item := range example.Items {
			for name := range item.All() {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

func (l *Lesson) goals() (goals Goals) {
	for _, name := range l.names() {
		goals = append(goals, &Goal{Name: name, Zone: l.Zone})
	}
	return goals
}

// looksLikeList reports whether each example's one item stands in one of several rows, and
// is not what its page is about.
func (l *Lesson) looksLikeList(goals Goals) bool {
	for _, example := range l.Examples {
		item := example.Items[0]
		row := goals.guessRow(example.Scope, item)
		if row == nil || row.held < countValues(goals, item) || row.isTooSmall(example.Scope, l.Zone) {
			return false
		}
		for _, goal := range goals {
			if goal.isOfThePage(example.Scope, item.Get(goal.Name), row) {
				return false
			}
		}
	}
	return true
}

func (r *rowGuess) isTooSmall(page *Scope, zone *time.Location) bool {
	if r.model != nil {
		// A single value may be in any repeated thing, such as a menu or a table of details.
		return r.count < 3 || (r.held == 1 && !hasLink(r.model) && countTexts(r.model) <= 2)
	}
	compiled, err := rules.CompileField(r.selector(page, zone)[0].TOML(), zone)
	return err != nil || len(page.Select(compiled)) < 2
}

// isOfThePage reports whether a value is in the page's title or main heading, or has a label of its own
// which the row's peers do not share.
func (g *Goal) isOfThePage(page *Scope, value gjson.Result, row *rowGuess) bool {
	if row.model == nil {
		return false
	}
	for _, found := range g.findFirst(page, value) {
		if found.node == nil || found.kind == inJSON {
			continue
		}
		element := found.element()
		isHeading := element.DataAtom == atom.Title || element.DataAtom == atom.H1
		isLong := len(spider.TextOf(value)) > 5
		if isHeading && isLong && !contains(row.model, element) {
			return true
		}
		if row.held == 1 && contains(row.model, element) && hasOwnLabel(page, found.node, row.model) {
			return true
		}
	}
	return false
}

func hasOwnLabel(page *Scope, value, row *html.Node) bool {
	for _, text := range textsBefore(value, row, 1) {
		label := collapse(text.Data)
		if cost, isLabel := labelCost(label, text, ""); isLabel && cost < 1.5 {
			return strings.Count(page.textOf(row.Parent), label) == 1
		}
	}
	return false
}

func (l *Lesson) learnDetail(goals Goals) Rule {
	var rows []Row
	for _, example := range l.Examples {
		rows = append(rows, Row{Scope: example.Scope, Item: example.Items[0]})
	}
	return goals.learnFields(rows, l.Others)
}

func (l *Lesson) learnRows(goals Goals, each *rules.Field) Rule {
	var rows []Row
	var others []*Scope
	for _, example := range l.Examples {
		scopes := example.Scope.Select(each)
		own := goals.Align(scopes, example.Items)
		rows = append(rows, own...)
		isExample := func(scope *Scope) bool {
			return slices.ContainsFunc(own, func(row Row) bool { return row.Scope == scope })
		}
		others = append(others, slices.DeleteFunc(scopes, isExample)...)
	}
	for _, page := range l.Others {
		others = append(others, page.Select(each)...)
	}
	return goals.learnFields(rows, Spread(others, mostOthers))
}

// Spread returns up to limit elements, evenly from all of a list.
func Spread[T any](all []T, limit int) []T {
	if len(all) <= limit {
		return all
	}
	some := make([]T, limit)
	for i := range some {
		some[i] = all[i*len(all)/limit]
	}
	return some
}

func (goals Goals) learnFields(rows []Row, others []*Scope) (rule Rule) {
	for _, goal := range goals {
		var samples []Sample
		// A blank example says nothing, so its scope is one of the others.
		unknown := slices.Clip(others)
		for _, row := range rows {
			if value := row.Item.Get(goal.Name); spider.Blank(value) {
				unknown = append(unknown, row.Scope)
			} else {
				samples = append(samples, Sample{row.Scope, value})
			}
		}
		field, found := goal.Find(samples, unknown)
		if !found {
			rule.Missing = append(rule.Missing, goal.Name)
			continue
		}
		rule.Fields = append(rule.Fields, NamedField{goal.Name, field, len(unknown), valuesIn(unknown, field, goal.Zone)})
	}
	return rule
}

func valuesIn(scopes []*Scope, field Field, zone *time.Location) (values []string) {
	compiled, err := rules.CompileField(field.TOML(), zone)
	if err != nil {
		return nil
	}
	for _, scope := range scopes {
		if value, _ := compiled.Read(scope.Page, scope.Node); !spider.Blank(value) {
			values = append(values, spider.TextOf(value))
		}
	}
	return values
}
