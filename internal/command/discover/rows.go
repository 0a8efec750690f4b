package discover

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// columns returns the headings of a table's columns.
func (p *page) columns(table *html.Node) []string {
	rows := p.Node.At(table).CSS("tr")
	if len(rows) == 0 || len(rows[0].CSS("td")) > 0 {
		return nil
	}
	return rows[0].CSS("th").Texts()
}

// readRows gives a rule the list's own rows as items, and reports whether that worked.
func (p *page) readRows(l *list, rule *Rule) bool {
	example := learn.Example{Scope: p.Scope}
	for i := range min(len(l.rows), detailPages) {
		example.Items = append(example.Items, p.rowValues(l, i))
	}
	lesson := learn.Lesson{Examples: []learn.Example{example}, List: true, Zone: time.Local}
	learnt := lesson.Learn()
	if learnt.Each == nil {
		return false
	}
	rule.Each = learnt.Each
	rows := rowsOf(p.Scope, *rule.Each)
	for _, field := range learnt.Fields {
		rule.add(withValues(field.Name, field.Field, rows))
	}
	return len(rule.Fields) > 0
}

func rowsOf(page *learn.Scope, each learn.Field) []*learn.Scope {
	compiled, err := rules.CompileField(each.TOML(), time.Local)
	if err != nil {
		return nil
	}
	return page.Select(compiled)
}

// rowValues returns what one row shows: its cells under their headings, or else a title, a price and a date.
func (p *page) rowValues(l *list, index int) (item spider.Fields) {
	row := l.rows[index]
	node := p.Node.At(row)
	if l.links != nil {
		item = item.With("url", l.links[index])
	}
	if row.DataAtom == atom.Tr {
		columns := p.columns(row.Parent.Parent)
		if cells := node.CSS(":scope > td, :scope > th"); len(cells) == len(columns) {
			for i, column := range columns {
				item = item.With(plainName(column), cells[i].Text())
			}
			return item.Without("")
		}
	}
	titles := node.CSS("h2, h3, h4, a").Texts()
	if len(titles) > 0 {
		item = item.With("title", slices.MaxFunc(titles, func(a, b string) int { return len(a) - len(b) }))
	}
	price := property{kind: "number"}
	for _, shown := range p.shownPrices() {
		if value := price.value(p, shown.text); value != "" && contains(row, shown.element) {
			item = item.With("price", value)
			break
		}
	}
	date := property{kind: "time"}
	if value := date.value(p, learn.FindTime(node.Text())); value != "" {
		item = item.With("date", value[:len(time.DateOnly)])
	}
	return item
}

// planJSON takes the largest list of objects in an API's answer as rows, or else the answer as one item.
func planJSON(address string, response *spider.Response) *Plan {
	scope := learn.PageScope(response)
	answer := gjson.Parse(response.Text())
	rule := &Rule{Name: "item"}
	scopes := []*learn.Scope{scope}
	model := answer
	if path, rows := largestArray(answer, "@this", 0); rows.Exists() && 2*len(rows.Raw) > len(answer.Raw) || isPaged(answer) && rows.Exists() {
		rule = &Rule{Name: "list", Each: &learn.Field{JSON: path}, PageParameter: pageParameter(address)}
		scopes = rowsOf(scope, *rule.Each)
		model = rows.Get("0")
	}
	addJSONFields(rule, model, "", "", scopes)
	if len(rule.Fields) == 0 {
		return nil
	}
	for _, path := range nextPaths {
		// A bare cursor is no URL.
		if strings.ContainsAny(answer.Get(path).Str, "/?") && rule.Each != nil {
			rule.Follows = []Follow{{Field: learn.Field{JSON: path, FromPage: true}, Page: rule.Name, Count: 1}}
			rule.PageParameter = ""
			break
		}
	}
	return &Plan{URL: address, Rules: []*Rule{rule}}
}

// nextPaths are where APIs put the URL of their next page.
var nextPaths = []string{"next", "next_page_url", "next_url", "nextUrl", "links.next", "links.next.href", "_links.next.href", "paging.next"}

func isPaged(answer gjson.Result) bool {
	return slices.ContainsFunc(nextPaths, func(path string) bool { return answer.Get(path).Exists() })
}

// largestArray returns the longest text among a value's lists of objects, and its path.
func largestArray(value gjson.Result, path string, depth int) (bestPath string, best gjson.Result) {
	const deepest = 5
	if value.IsArray() && value.Get("0").IsObject() {
		return path, value
	}
	if !value.IsObject() || depth == deepest {
		return "", best
	}
	for key, inner := range spider.Fields(value.Raw).All() {
		innerPath := gjson.Escape(key)
		if depth > 0 {
			innerPath = path + "." + innerPath
		}
		if ownPath, own := largestArray(inner, innerPath, depth+1); len(own.Raw) > len(best.Raw) {
			bestPath = ownPath
			best = own
		}
	}
	return bestPath, best
}

// addJSONFields adds a field for each value of an object, and of the objects right inside it.
func addJSONFields(rule *Rule, object gjson.Result, path, prefix string, scopes []*learn.Scope) {
	if !object.IsObject() {
		return
	}
	for key, value := range spider.Fields(object.Raw).All() {
		name := prefix + plainName(key)
		switch {
		case plainName(key) == "" || len(rule.Fields) >= 2*mostFields:
		case value.IsObject() && path == "":
			addJSONFields(rule, value, gjson.Escape(key)+".", fmt.Sprint(name, "_"), scopes)
		default:
			rule.add(withValues(name, learn.Field{JSON: path + gjson.Escape(key)}, scopes))
		}
	}
}
