package strict

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// TOML writes a table again under a header, with its keys in order and each
// ${NAME} unexpanded. It does not count as reading the table.
func (v Value) TOML(header ...string) string {
	var names []string
	for _, name := range header {
		names = append(names, quoteKey(name))
	}
	text := "[" + strings.Join(names, ".") + "]\n"
	for key, value := range v.Unread().Table().Rest() {
		if !value.IsTable() || len(value.Table().Keys()) == 0 {
			text += quoteKey(key) + " = " + value.inline() + "\n"
			continue
		}
		for inner, value := range value.Table().Rest() {
			text += quoteKey(key) + "." + quoteKey(inner) + " = " + value.inline() + "\n"
		}
	}
	return text
}

// quoteKey puts a key in quotes if TOML needs them.
func quoteKey(key string) string {
	if bareKey.MatchString(key) {
		return key
	}
	return string(spider.AppendJSON(nil, key))
}

// inline writes a value as TOML on one line.
func (v Value) inline() string {
	var parts []string
	switch raw := v.raw.(type) {
	case string:
		if strings.ContainsAny(raw, `"\`) && !strings.ContainsAny(raw, "'\r\n") {
			return "'" + raw + "'"
		}
		return string(spider.AppendJSON(nil, raw))
	case *object:
		for key, value := range v.Table().Rest() {
			parts = append(parts, quoteKey(key)+" = "+value.inline())
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []*node:
		for _, element := range v.List() {
			parts = append(parts, element.inline())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return fmt.Sprint(raw)
	}
}
