package strict

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
)

// A Table remembers which keys were asked for. The others are reported.
type Table struct {
	Value
	values map[string]any
	asked  []string
}

// Get returns the value of a key, which may not exist.
func (t *Table) Get(key string) Value {
	if !slices.Contains(t.asked, key) {
		t.asked = append(t.asked, key)
	}
	return t.child(key, strings.TrimPrefix(t.Path+"."+key, "."), t.values[key])
}

// Require is Get for a key that must exist.
func (t *Table) Require(key string) Value {
	value := t.Get(key)
	if !value.Exists() {
		t.Errorf("%s is missing", key)
	}
	return value
}

// Keys returns the keys in the order of the file.
func (t *Table) Keys() []string {
	return slices.SortedFunc(maps.Keys(t.values), func(a, b string) int {
		return cmp.Compare(t.document.offset(childID(t.id, a)), t.document.offset(childID(t.id, b)))
	})
}

// Rest yields the keys that have not been asked for, in the order of the file.
func (t *Table) Rest() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, key := range t.Keys() {
			if !slices.Contains(t.asked, key) && !yield(key, t.Get(key)) {
				return
			}
		}
	}
}

// OneOf returns the one of the keys that is set, or "". Several are a problem.
func (t *Table) OneOf(keys ...string) (set string) {
	for _, key := range keys {
		value := t.Get(key)
		if !value.Exists() {
			continue
		}
		if set == "" {
			set = key
		} else {
			value.Errorf("it cannot stand beside %s", set)
		}
	}
	return set
}

// reportUnknown notes a problem for each key that nobody asked for.
func (t *Table) reportUnknown() {
	known := slices.Clone(t.asked)
	for key, value := range t.Rest() {
		value.Path = t.Path
		value.Errorf("unknown key %q; %s", key, Suggest(key, known))
	}
}
