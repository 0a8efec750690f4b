package strict

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/recrawl/recrawl/spider"
)

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// A Style changes how TOML writes a table. Either function may be nil.
type Style struct {
	// Mask is applied to each string before it is quoted.
	Mask func(string) string
	// Comment gives the remark at the end of a value's line, or "".
	Comment func(Value) string
}

// TOML writes a table again under a header, with its keys in order and each
// ${NAME} unexpanded. It does not count as reading the table.
func (v Value) TOML(header ...string) string { return Style{}.TOML(v, header...) }

// TOML is Value.TOML in this style.
func (s Style) TOML(table Value, header ...string) string {
	var names []string
	for _, name := range header {
		names = append(names, quoteKey(name))
	}
	var text strings.Builder
	text.WriteString("[" + strings.Join(names, ".") + "]\n")
	for key, value := range table.Unread().Table().Rest() {
		if !value.IsTable() || len(value.Table().Keys()) == 0 {
			text.WriteString(s.line(quoteKey(key), value))
			continue
		}
		for inner, value := range value.Table().Rest() {
			text.WriteString(s.line(quoteKey(key)+"."+quoteKey(inner), value))
		}
	}
	return text.String()
}

func (s Style) line(key string, value Value) string {
	line := key + " = " + s.inline(value)
	if s.Comment != nil && s.Comment(value) != "" {
		line += "  # " + s.Comment(value)
	}
	return line + "\n"
}

// quoteKey puts a key in quotes if TOML needs them.
func quoteKey(key string) string {
	if bareKey.MatchString(key) {
		return key
	}
	return string(spider.AppendJSON(nil, key))
}

// inline writes a value as TOML on one line.
func (s Style) inline(v Value) string {
	var parts []string
	switch raw := v.raw.(type) {
	case string:
		if s.Mask != nil {
			raw = s.Mask(raw)
		}
		if strings.ContainsAny(raw, `"\`) && !strings.Contains(raw, "'") && !strings.ContainsFunc(raw, unicode.IsControl) {
			return "'" + raw + "'"
		}
		return string(spider.AppendJSON(nil, raw))
	case *object:
		for key, value := range v.Table().Rest() {
			parts = append(parts, quoteKey(key)+" = "+s.inline(value))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []*node:
		for _, element := range v.List() {
			parts = append(parts, s.inline(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case time.Time:
		return raw.Format(time.RFC3339Nano)
	default:
		return fmt.Sprint(raw)
	}
}
