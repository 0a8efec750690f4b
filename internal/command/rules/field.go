package rules

import (
	"strings"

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

// A field is one entry of `fields` or `carry`.
type field struct {
	name  string
	query *query
	list  bool // it takes every match, not only the first
	// fields make each match an object.
	fields []*field

	kind    string // the config's type; "" is as "string"
	decimal values.Decimal
	layout  *values.Layout

	required bool
	fallback any // the config's default as RawJSON, or nil
	compare  bool
}

func fieldNames(fields []*field) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

// includedField returns a field that copies the task's field of that name, or else the var.
func includedField(name string, scope template.Scope) *field {
	return &field{name: name, compare: true, query: &query{value: template.Placeholder(name).Within(scope), text: "include"}}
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
		f.query = r.compileQuery(each, true)
		f.query.fromPage = f.query.fromPage || startsAtPage(t)
		f.list = true
		f.fields = r.compileFields(t.Require("fields"))
	} else {
		f.query = r.compileQuery(value, true)
		f.list = t.Get("all").Bool(false)
		f.kind = t.Get("type").Choice("string", "string", "int", "number", "url", "time", "bool", "text", "file")
		if t.Get("fields").Exists() {
			t.Get("fields").Errorf("it needs each beside it")
		}
	}
	f.compileFormat(t)
	f.required = t.Get("required").Bool(false)
	f.compare = t.Get("compare").Bool(true)
	if fallback := t.Get("default"); fallback.Exists() {
		f.fallback = spider.RawJSON(fallback.FilledJSON())
		if f.required {
			fallback.Errorf("it cannot stand beside required")
		}
	}
	return f
}

// compileFormat reads the keys that say how a number or a time is written.
func (f *field) compileFormat(t *strict.Table) {
	f.decimal = values.Decimal(t.Get("decimal").Choice("", ".", ","))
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
}

// readFields reads fields from a scope. Prefix goes before their names in notes.
// Missing names the first required field that has no value.
func (p *pageParser) readFields(fields []*field, scope spider.Node, prefix string) (record spider.Fields, missing string) {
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
		blank := value == nil || value == "" || value == emptyList
		if blank && f.fallback != nil {
			value = f.fallback
		} else if blank && f.required && missing == "" {
			missing = f.name
		}
		built.Add(f.name, value)
	}
	return built.Fields(), missing
}

const emptyList = spider.RawJSON("[]")

// read returns nil, a string, a bool or RawJSON. Label is the field's name in notes.
func (f *field) read(p *pageParser, scope spider.Node, lookup template.Lookup, label string) any {
	if f.list {
		return f.readList(p, scope, lookup, label)
	}
	match, found := f.query.first(p, scope, lookup)
	if !found {
		if f.kind == "bool" {
			return false
		}
		f.noteNoMatch(p, scope, lookup, label)
		return nil
	}
	p.matched = p.matched || !f.query.isTemplate()
	p.lastMatch = match
	value := f.convert(p, match, label)
	if f.fallback != nil {
		return value
	}
	if value == "" || (value == nil && match.Text() == "") {
		p.note(label, Empty, func() string { return f.query.text + " matched, but has no text" })
	}
	return value
}

// readList returns a JSON array. It leaves out an object that lacks a required field.
func (f *field) readList(p *pageParser, scope spider.Node, lookup template.Lookup, label string) spider.RawJSON {
	list := []byte("[")
	lacked := ""
	for _, match := range f.query.all(p, scope, lookup) {
		p.matched = p.matched || !f.query.isTemplate()
		var element any
		if f.fields == nil {
			element = f.convert(p, match, label)
		} else {
			object, missing := p.readFields(f.fields, match, label+".")
			if missing != "" {
				lacked = missing
				continue
			}
			element = object
		}
		list = spider.AppendJSON(list, element)
		list = append(list, ',')
	}
	if len(list) > len("[") {
		list[len(list)-1] = ']' // in place of the last comma
		return spider.RawJSON(list)
	}
	if lacked == "" {
		f.noteNoMatch(p, scope, lookup, label)
	} else if f.fallback == nil {
		p.note(label, Empty, func() string {
			return f.query.text + " matched, but each match lacks a required field, such as " + lacked
		})
	}
	return emptyList
}

// noteNoMatch says why the field found nothing, unless it has a default for that.
func (f *field) noteNoMatch(p *pageParser, scope spider.Node, lookup template.Lookup, label string) {
	if f.fallback != nil {
		return
	}
	p.missed = p.missed || !f.query.isTemplate()
	p.note(label, Empty, func() string {
		why := f.query.whyNothing(p, scope, lookup)
		if before, isElsewhere := strings.CutSuffix(why, elsewhereHint); isElsewhere && strings.Contains(label, ".carry.") {
			return before + ` in the link; for what is around it, write xpath = "ancestor::li[1]//…"`
		}
		return why
	})
}
