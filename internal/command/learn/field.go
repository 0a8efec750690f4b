// Package learn finds the selectors that give known values, and that are likeliest to
// hold on a site's other pages. It is the one search behind `learn`, `repair` and `init`.
//
// A value is first looked for on its page (spots.go). Each place where it stands suggests
// candidates, with a cost for how brittle they look (steps.go, paths.go, json.go, parts.go).
// These are run as real rules on the pages, and the cheapest that fits wins (search.go).
// The package makes no request.
package learn

import (
	"cmp"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// A Field is a selector and how its match is read, in the config's own keys.
type Field struct {
	CSS, XPath, Label, Pairs, JSON, Value, Re string
	Type, Decimal, Layout                     string
	All, FromPage                             bool
}

// Keys returns the keys that are set, each with its value as TOML.
func (f Field) Keys() (keys []Key) {
	for _, key := range []Key{
		{"css", f.CSS}, {"xpath", f.XPath}, {"label", f.Label}, {"pairs", f.Pairs},
		{"json", f.JSON}, {"value", f.Value}, {"re", f.Re},
		{"type", f.Type}, {"decimal", f.Decimal}, {"layout", f.Layout},
	} {
		if key.Value != "" {
			keys = append(keys, Key{key.Name, Quote(key.Value)})
		}
	}
	if f.All {
		keys = append(keys, Key{"all", "true"})
	}
	if f.FromPage {
		keys = append(keys, Key{"from", `"page"`})
	}
	return keys
}

// A Key is one entry of a TOML table.
type Key struct{ Name, Value string }

// TOML returns the field as a config's value: a string for plain CSS, or else an inline table.
func (f Field) TOML() string { return Inline(f.Keys()) }

// Inline writes a selector's keys as a config's value.
func Inline(keys []Key) string {
	if len(keys) == 1 && keys[0].Name == "css" {
		return keys[0].Value
	}
	entries := make([]string, len(keys))
	for i, key := range keys {
		entries[i] = key.Name + " = " + key.Value
	}
	return "{ " + strings.Join(entries, ", ") + " }"
}

// Quote writes a text from a page as a TOML string in which the config expands no variable.
func Quote(text string) string { return strict.Quote(strings.ReplaceAll(text, "${", "$${")) }

// Selector returns the field without the keys that say how its match is read.
func (f Field) Selector() Field {
	f = f.reading(Field{})
	f.All = false
	return f
}

// reading returns the field with the keys of another that say how a match is read.
func (f Field) reading(other Field) Field {
	f.Re = cmp.Or(other.Re, f.Re)
	f.Type = other.Type
	f.Decimal = other.Decimal
	f.Layout = other.Layout
	return f
}
