package strict

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
)

// A node is one value of a file. Nodes never change, so spiders can share those that they inherit.
type node struct {
	raw  any // an *object, a []*node, or what the TOML decoder gives for any other value
	file *file
	line int
	// parent and key say where the value stands in its file. Key is a string or an index.
	parent *node
	key    any
}

// An object is the members of a table, in order.
type object struct {
	keys    []string
	members map[string]*node
}

// An Origin is the place where a value is written.
type Origin struct {
	// File is the path that messages show, and Dir the absolute path of its folder.
	File, Dir string
	Line      int
	// Keys lead to the value from the top of that file. An array's index is an int, and all else a string.
	Keys []any
}

func (o Origin) String() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// Origin says where the value is written or, if it is not set, its nearest parent. For a
// table that Merge made of several, it gives the one that was laid over the others.
func (v Value) Origin() Origin {
	origin := Origin{File: v.at.file.path, Dir: v.at.file.dir, Line: v.at.line}
	for n := v.at; n.parent != nil; n = n.parent {
		origin.Keys = append(origin.Keys, n.key)
	}
	slices.Reverse(origin.Keys)
	return origin
}

// Line is the line of the value's Origin.
func (v Value) Line() int { return v.at.line }

// Dir is the absolute folder of the file that states the value. Relative paths start there.
func (v Value) Dir() string { return v.at.file.dir }

// Absolute resolves a path that the value gave.
func (v Value) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.Dir(), path)
}

// build makes the node of a decoded value, and of all within it.
func (l *locator) build(raw any, id string, parent *node, key any) *node {
	n := &node{raw: raw, file: l.file, line: l.line(id), parent: parent, key: key}
	switch raw := raw.(type) {
	case map[string]any:
		table := &object{members: make(map[string]*node, len(raw))}
		offsets := make(map[string]int, len(raw))
		for key, member := range raw {
			memberID := childID(id, key)
			offsets[key] = l.offset(memberID)
			table.members[key] = l.build(member, memberID, n, key)
		}
		table.keys = slices.SortedFunc(maps.Keys(raw), func(a, b string) int { return cmp.Compare(offsets[a], offsets[b]) })
		n.raw = table
	case []any:
		elements := make([]*node, len(raw))
		for i, element := range raw {
			elements[i] = l.build(element, childID(id, strconv.Itoa(i)), n, i)
		}
		n.raw = elements
	}
	return n
}

// Rivals returns the groups of keys of which a table may have only one. Path leads to the
// table from the values that are merged.
type Rivals func(path []string) [][]string

// Merge lays the value over an inherited one. Tables merge key by key, with the inherited keys
// first, and all else is replaced. A key also replaces its inherited rivals.
func (v Value) Merge(inherited Value, rivals Rivals) Value {
	switch {
	case !inherited.Exists():
		return v
	case !v.Exists():
		v.at = inherited.at
	default:
		v.at = merge(inherited.at, v.at, nil, rivals)
	}
	v.raw = v.at.raw
	return v
}

func merge(under, over *node, path []string, rivals Rivals) *node {
	inherited, inheritedIsTable := under.raw.(*object)
	own, ownIsTable := over.raw.(*object)
	if !inheritedIsTable || !ownIsTable {
		return over
	}
	table := &object{members: maps.Clone(own.members)}
	groups := rivals(path)
	for _, key := range inherited.keys {
		switch {
		case own.members[key] != nil:
			table.members[key] = merge(inherited.members[key], own.members[key], append(slices.Clip(path), key), rivals)
		case own.hasRival(key, groups):
			continue
		default:
			table.members[key] = inherited.members[key]
		}
		table.keys = append(table.keys, key)
	}
	for _, key := range own.keys {
		if inherited.members[key] == nil {
			table.keys = append(table.keys, key)
		}
	}
	merged := *over
	merged.raw = table
	return &merged
}

func (o *object) hasRival(key string, groups [][]string) bool {
	isSet := func(other string) bool { return o.members[other] != nil }
	return slices.ContainsFunc(groups, func(group []string) bool { return slices.Contains(group, key) && slices.ContainsFunc(group, isSet) })
}

// Without returns a table without one of its keys.
func (v Value) Without(key string) Value {
	table, ok := v.raw.(*object)
	if !ok || table.members[key] == nil {
		return v
	}
	smaller := &object{members: maps.Clone(table.members)}
	smaller.keys = slices.DeleteFunc(slices.Clone(table.keys), func(other string) bool { return other == key })
	delete(smaller.members, key)
	copied := *v.at
	copied.raw = smaller
	v.at = &copied
	v.raw = smaller
	return v
}
