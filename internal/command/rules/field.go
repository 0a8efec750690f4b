package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

// The Problem of a note that these rules make.
const (
	Empty      = "empty"
	Unreadable = "unreadable"
)

type field struct {
	name  string
	query *query
	list  bool
	// fields make each match an object.
	fields []*field

	kind         string
	decimalComma bool
	layout       *values.Layout

	required bool
	fallback any
	compare  bool
}

func fieldNames(fields []*field) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

func includedField(name string) *field {
	return &field{name: name, compare: true, query: &query{value: template.Placeholder(name), text: "include"}}
}

func (r *Rules) compileFields(value strict.Value) (fields []*field) {
	for name, value := range value.Table().Rest() {
		fields = append(fields, r.compileField(name, value))
	}
	return fields
}

func (r *Rules) compileField(name string, value strict.Value) *field {
	f := &field{name: name, compare: true}
	if !value.IsTable() {
		f.query = r.compileQuery(value, true)
		return f
	}
	t := value.Table()
	if each := t.Get("each"); each.Exists() {
		f.query, f.list, f.fields = r.compileQuery(each, true), true, r.compileFields(t.Require("fields"))
		f.query.fromPage = f.query.fromPage || t.Get("from").Choice("", "page") == "page"
	} else {
		f.query, f.list = r.compileQuery(value, true), t.Get("all").Bool(false)
		f.kind = t.Get("type").Choice("string", "string", "int", "number", "url", "time", "bool")
		if t.Get("fields").Exists() {
			t.Get("fields").Errorf("it needs each beside it")
		}
	}
	f.decimalComma = t.Get("decimal").Choice(".", ".", ",") == ","
	if decimal := t.Get("decimal"); decimal.Exists() && f.kind != "number" && f.kind != "int" {
		decimal.Errorf(`it needs type = "number" beside it`)
	}
	if source := t.Get("layout"); source.Exists() {
		if layout, err := values.ParseLayout(source.Text("")); source.Check(err) {
			f.layout = &layout
		}
		if f.kind != "time" {
			source.Errorf(`it needs type = "time" beside it`)
		}
	}
	f.required, f.compare = t.Get("required").Bool(false), t.Get("compare").Bool(true)
	if fallback := t.Get("default"); fallback.Exists() {
		if f.fallback = spider.RawJSON(fallback.JSON()); f.required {
			fallback.Errorf("it cannot stand beside required")
		}
	}
	return f
}

// record reads fields from a scope. Missing names the first required one that has
// no value.
func (p *reading) record(fields []*field, scope spider.Node, prefix string) (record spider.Fields, missing string) {
	var built spider.Builder
	base := p.lookup()
	// A template may also read the fields before it.
	lookup := func(name string) gjson.Result {
		if value := base(name); value.Exists() {
			return value
		}
		return built.Fields().Get(name)
	}
	for _, f := range fields {
		value := f.read(p, scope, lookup, prefix+f.name)
		if blank := value == nil || value == "" || value == emptyList; blank && f.fallback != nil {
			value = f.fallback
		} else if blank && f.required && missing == "" {
			missing = f.name
		}
		built.Add(f.name, value)
	}
	return built.Fields(), missing
}

const emptyList = spider.RawJSON("[]")

// read returns nil, a string, a bool or RawJSON.
func (f *field) read(p *reading, scope spider.Node, lookup template.Lookup, label string) any {
	nothing := func() {
		if f.fallback == nil {
			p.note(label, Empty, func() string {
				why := f.query.whyNothing(p, scope, lookup)
				if before, isElsewhere := strings.CutSuffix(why, elsewhereHint); isElsewhere && strings.Contains(label, ".carry.") {
					return before + ` in the link; for what is around it, write xpath = "ancestor::li[1]//…"`
				}
				return why
			})
		}
	}
	if !f.list {
		match, found := f.query.first(p, scope, lookup)
		if !found && f.kind == "bool" {
			return false
		} else if !found {
			nothing()
			return nil
		}
		value := f.convert(p, match, label)
		if f.fallback == nil && (value == "" || value == nil && match.Text() == "") {
			p.note(label, Empty, func() string { return f.query.text + " matched, but has no text" })
		}
		return value
	}

	list := []byte("[")
	for _, match := range f.query.all(p, scope, lookup) {
		var element any
		if f.fields == nil {
			element = f.convert(p, match, label)
		} else if record, missing := p.record(f.fields, match, label+"."); missing == "" {
			element = record
		} else {
			continue
		}
		list = append(spider.AppendJSON(list, element), ',')
	}
	if len(list) == 1 {
		nothing()
		return emptyList
	}
	return spider.RawJSON(append(list[:len(list)-1], ']'))
}

var (
	errNotURL       = errors.New("it is not a URL")
	errRaisedDigits = errors.New(`its last digits are raised, and may be cents or a footnote; join the parts yourself, as xpath = "concat(span, '.', sup)"`)
)

func hasRaisedDigits(match spider.Node, text string) bool {
	if match.Tag() == "" {
		return false
	}
	raised := match.CSS("* > sup, * > small")
	if len(raised) == 0 {
		return false
	}
	digits := raised[len(raised)-1].Text()
	at := strings.LastIndex(text, digits)
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	return digits != "" && at > 0 && isDigit(digits[0]) && isDigit(text[at-1])
}

// isTrue is true for any element or text, and follows what APIs mean by a value.
func isTrue(match spider.Node) bool {
	return !match.IsJSON() || !slices.Contains([]string{"", "false", "0", "0.0", "[]", "{}"}, strings.ToLower(match.Text()))
}

func (f *field) convert(p *reading, match spider.Node, label string) any {
	value := match.Value()
	text, isText := value.(string)
	if raw, isRaw := value.(spider.RawJSON); isRaw && raw != "null" {
		text = string(raw)
	}
	var err error
	switch f.kind {
	case "bool":
		return isTrue(match)
	case "url":
		if text = match.Href(); match.Attr("href") == "" && match.Attr("src") != "" {
			text = match.Attr("src")
		}
	case "", "string":
		// One bad character is the site's cut in the middle of one. More are garble.
		if strings.Count(text, "\uFFFD") > 1 {
			p.note(label, Unreadable, func() string {
				return fmt.Sprintf("%q is not %s, which the page was read as; set the spider's encoding to the right one", excerpt(text), p.page.Charset())
			})
			return nil
		}
		return value
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}

	switch f.kind {
	case "int", "number":
		read := values.Number
		if f.kind == "int" {
			read = values.Int
		}
		var number string
		number, err = read(text, f.decimalComma && isText)
		if value = spider.RawJSON(number); err == nil && hasRaisedDigits(match, text) {
			err = errRaisedDigits
		}
	case "url":
		var ok bool
		if value, ok = p.page.Absolute(text); !ok {
			err = errNotURL
		}
	case "time":
		value, err = f.readTime(p, text)
	}
	if err != nil {
		p.note(label, Unreadable, func() string { return fmt.Sprintf("%q cannot be read as type %s: %v", excerpt(text), f.kind, err) })
		return nil
	}
	return value
}

func (f *field) readTime(p *reading, text string) (string, error) {
	read := values.Time
	if f.layout != nil {
		read = f.layout.Time
	}
	at, relative, err := read(text, time.Now().In(p.zone))
	p.result.Transient = p.result.Transient || relative
	return at.Format(time.RFC3339Nano), err
}
