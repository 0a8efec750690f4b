package rules

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

type paginate struct {
	param string
	start int // of a request that lacks the parameter
	step  int
}

func compilePaginate(value strict.Value) *paginate {
	if !value.Exists() {
		return nil
	}
	t := value.Table()
	g := &paginate{param: t.Require("param").Text(""), step: t.Get("step").Int(1, 1, math.MaxInt32), start: 1}
	if g.step > 1 {
		g.start = 0 // it counts rows, not pages
	}
	g.start = t.Get("start").Int(g.start, 0, math.MaxInt32)
	return g
}

// next adds the following page. A page that is empty, or repeats the one before
// it or the first, ends the list and gives nothing.
func (g *paginate) next(p *reading) error {
	digest, empty := p.digest()
	earlier := strings.Fields(p.page.Task.State)
	if each := p.rule.each; empty && each != nil && p.rule.expect == nil && p.page.IsJSON() {
		if _, hasList := each.first(p, p.page.Root(), p.lookup()); !hasList {
			return fmt.Errorf("%w: there is no list at %s in %s; if that is how this API ends, set expect to what a good answer has",
				spider.ErrRetry, each.text, excerpt(p.page.Text()))
		}
	}
	if empty && len(earlier) == 0 {
		return nil // with its notes, which say why
	}
	if empty || slices.Contains(earlier, digest) {
		if p.result = (spider.Result{}); !empty && len(earlier) == 1 {
			p.note("paginate", "no second page", func() string {
				return fmt.Sprintf("it repeats the first; if there are more, is param = %q right?", g.param)
			})
		}
		return nil
	}

	from := p.page.Task
	task := spider.Task{
		URL: from.URL, Method: from.Method, Body: from.Body, Header: from.Header, Page: from.Page,
		Fields: from.Fields, Priority: from.Priority, State: digest,
	}
	if len(earlier) > 0 {
		task.State = earlier[0] + " " + digest
	}
	if err := g.advance(&task); err != nil {
		return fmt.Errorf("paginate: %w", err)
	}
	p.result.Tasks = append(p.result.Tasks, task)
	return nil
}

// digest covers what the page itself says: not fields from templates, which may
// hold its own URL, nor those that do not count as a change.
func (p *reading) digest() (digest string, empty bool) {
	result := &p.result
	hash, empty := xxh3.New(), len(result.Tasks) == 0
	addItem := func(item *spider.Item) {
		for _, f := range p.rule.fields {
			value := item.Fields.Get(f.name)
			if f.compare && f.query.value == nil && !f.query.fromPage && !spider.Blank(value) {
				_, _ = hash.WriteString(value.Raw)
				empty = empty && p.rule.each == nil && (f.kind == "bool" || f.fallback == spider.RawJSON(value.Raw))
			}
		}
	}
	for i := range result.Items {
		addItem(&result.Items[i])
	}
	for _, task := range result.Tasks {
		if _, _ = hash.WriteString(task.URL + task.Body); task.Partial != nil {
			addItem(task.Partial)
		}
	}
	return strconv.FormatUint(hash.Sum64(), 36), empty
}

// advance counts the parameter up where the request has it. One that it lacks
// goes into the body if there is one.
func (g *paginate) advance(task *spider.Task) (err error) {
	path, query, _ := strings.Cut(task.URL, "?")
	switch {
	case task.Body == "" || indexOfParam(strings.Split(query, "&"), g.param) >= 0:
		query, err = g.advanceForm(query)
		task.URL = path + "?" + query
	case task.Header["Content-Type"] == formType:
		task.Body, err = g.advanceForm(task.Body)
	default:
		current := gjson.Get(task.Body, g.param)
		next, err := g.after(spider.TextOf(current))
		if err != nil {
			return err
		}
		if current.Type == gjson.String {
			next = strconv.Quote(next)
		}
		task.Body, err = sjson.SetRaw(task.Body, g.param, next)
		return err
	}
	return err
}

func indexOfParam(pairs []string, param string) int {
	return slices.IndexFunc(pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		unescaped, _ := url.QueryUnescape(name)
		return unescaped == param
	})
}

// advanceForm leaves the other pairs byte for byte.
func (g *paginate) advanceForm(form string) (string, error) {
	pairs := strings.FieldsFunc(form, func(r rune) bool { return r == '&' })
	at := indexOfParam(pairs, g.param)
	if at < 0 {
		at, pairs = len(pairs), append(pairs, url.QueryEscape(g.param))
	}
	name, current, _ := strings.Cut(pairs[at], "=")
	next, err := g.after(current)
	pairs[at] = name + "=" + next
	return strings.Join(pairs, "&"), err
}

func (g *paginate) after(current string) (string, error) {
	if current == "" {
		return strconv.Itoa(g.start + g.step), nil
	}
	number, err := strconv.Atoi(current)
	if err != nil {
		return "", fmt.Errorf("%s is %q, not a whole number", g.param, current)
	}
	return strconv.Itoa(number + g.step), nil
}
