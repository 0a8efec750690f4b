package rules

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A Field is one field on its own, with which a rule can be tried before it is in a config.
type Field struct {
	rules *Rules
	field *field
}

// CompileField reads a field's value as the config spells it, such as `{ css = "h1" }`.
func CompileField(value string, zone *time.Location) (*Field, error) {
	document, root, err := strict.Parse("field", []byte("field = "+value))
	if err != nil {
		return nil, err
	}
	r := &Rules{zone: zone}
	return &Field{rules: r, field: r.compileField("field", root.Get("field"))}, document.Err()
}

func (f *Field) parser(page *spider.Response) *pageParser {
	return &pageParser{Rules: f.rules, page: page, silent: true}
}

// Read returns the field's value in a scope, and the match that gave it, if it is no list.
func (f *Field) Read(page *spider.Response, scope spider.Node) (value gjson.Result, match spider.Node) {
	p := f.parser(page)
	read := f.field.read(p, scope, p.lookup(), f.field.name)
	return gjson.ParseBytes(spider.AppendJSON(nil, read)), p.lastMatch
}

// Matches returns all that the field's selector matches in a scope.
func (f *Field) Matches(page *spider.Response, scope spider.Node) spider.Nodes {
	p := f.parser(page)
	return f.field.query.all(p, scope, p.lookup())
}
