package strict

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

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
		return Quote(raw)
	case map[string]any:
		for key, value := range v.Table().Rest() {
			parts = append(parts, quoteKey(key)+" = "+value.inline())
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []any:
		for _, element := range v.List() {
			parts = append(parts, element.inline())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return fmt.Sprint(raw)
	}
}

// Quote writes a TOML string, in single quotes where that saves escapes.
func Quote(text string) string {
	needsEscape := strings.Contains(text, "'") || strings.ContainsFunc(text, unicode.IsControl)
	if strings.ContainsAny(text, `"\`) && !needsEscape {
		return "'" + text + "'"
	}
	// TOML, unlike JSON, takes no DEL as it is.
	return strings.ReplaceAll(string(spider.AppendJSON(nil, text)), "\x7f", `\u007f`)
}
