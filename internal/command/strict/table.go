package strict

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A Table remembers which keys were read. The others are reported.
type Table struct {
	Value
	object
	// asked are the keys that were asked for by name, and read holds those that Rest gave too.
	asked []string
	read  map[string]bool
}

// Get returns the value of a key, which may not exist.
func (t *Table) Get(key string) Value {
	if !slices.Contains(t.asked, key) {
		t.asked = append(t.asked, key)
	}
	return t.take(key)
}

func (t *Table) take(key string) Value {
	t.read[key] = true
	return t.child(key, strings.TrimPrefix(t.Path+"."+key, "."), t.members[key])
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
func (t *Table) Keys() []string { return slices.Clone(t.keys) }

// Rest yields the keys that have not been asked for, in the order of the file.
func (t *Table) Rest() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, key := range t.keys {
			if !t.read[key] && !yield(key, t.take(key)) {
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
	for key, value := range t.Rest() {
		text := fmt.Sprintf("unknown key %q; %s", key, Suggest(key, t.asked))
		t.document.problems = append(t.document.problems, Problem{Origin: value.Origin(), Path: t.Path, Text: text, UnknownKey: true})
	}
}
