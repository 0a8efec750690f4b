// Package strict reads TOML files value by value, and gathers every problem with its
// file and line: wrong types, unset variables, and keys that nobody asked for.
package strict

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/recrawl/recrawl/internal/base/template"
)

// A Document is one reading of a file, or of a value taken Apart, and what it has found so far.
type Document struct {
	// KeepVariables leaves ${NAME} as it is, for text that may not read the environment.
	KeepVariables bool
	// Scope is what its templates fall back on.
	Scope template.Scope

	tables       map[string]*Table // those that were read, by id
	problems     []Problem
	strings      []Expansion
	placeholders []Placeholder
}

// A file is where nodes come from.
type file struct{ path, dir string }

// A Problem is one fault.
type Problem struct {
	Origin     Origin
	Path, Text string
	// UnknownKey says that the table at Path has a key that nobody asked for.
	UnknownKey bool
}

func (p Problem) String() string {
	return p.Origin.String() + ": " + strings.TrimPrefix(p.Path+": "+p.Text, ": ")
}

// Compare orders problems as they stand in their files.
func (p Problem) Compare(other Problem) int {
	return cmp.Or(cmp.Compare(p.Origin.File, other.Origin.File), cmp.Compare(p.Origin.Line, other.Origin.Line),
		cmp.Compare(p.Path+": "+p.Text, other.Path+": "+other.Text))
}

// Error lists problems, one a line.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

// Parse returns the root table, or an *Error if the text is not TOML.
func Parse(path string, text []byte) (*Document, *Table, error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, nil, &Error{[]string{path + ": the file is not UTF-8; save it as UTF-8"}}
	}
	decoded := map[string]any{}
	if err := toml.Unmarshal(text, &decoded); err != nil {
		return nil, nil, &Error{[]string{syntaxProblem(path, text, err).String()}}
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, &Error{[]string{fmt.Sprintf("%s: %v", path, err)}}
	}
	root := locate(&file{path: path, dir: dir}, text).build(decoded, "", nil, nil)
	d := &Document{tables: map[string]*Table{}}
	return d, Value{document: d, at: root, raw: root.raw}.Table(), nil
}

// syntaxProblem gives a parser's error its line, and a hint for the common slips.
func syntaxProblem(path string, text []byte, err error) Problem {
	p := Problem{Origin: Origin{File: path, Line: 1}, Text: strings.TrimPrefix(err.Error(), "toml: ")}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		p.Origin.Line, _ = syntax.Position()
		lines := strings.Split(string(text), "\n")
		switch line := lines[min(p.Origin.Line, len(lines))-1]; {
		case strings.Contains(p.Text, "escape"):
			p.Text += `; write a regular expression or a Windows path in single quotes: '(\d+)'`
		case strings.ContainsAny(line, "“”‘’，＝："):
			p.Text += "; the line has curly quotes or full-width punctuation"
		}
	}
	return p
}

// Apart returns the value in a document of its own, which gathers what reading it finds.
func (v Value) Apart() (*Document, Value) {
	v.document = &Document{KeepVariables: v.document.KeepVariables, Scope: v.document.Scope, tables: map[string]*Table{}}
	return v.document, v
}

// Unread returns the value in a document of its own, where reading leaves no mark on this one.
func (v Value) Unread() Value {
	_, apart := v.Apart()
	return apart
}

// Problems returns every problem in order. Call it after reading.
func (d *Document) Problems() []Problem {
	for _, table := range d.tables {
		table.reportUnknown()
	}
	slices.SortFunc(d.problems, Problem.Compare)
	d.problems = slices.CompactFunc(d.problems, func(a, b Problem) bool { return a.Compare(b) == 0 })
	return d.problems
}

// Err returns every problem as an *Error, or nil. Call it after reading.
func (d *Document) Err() error {
	var lines []string
	for _, p := range d.Problems() {
		lines = append(lines, p.String())
	}
	if len(lines) == 0 {
		return nil
	}
	return &Error{lines}
}

// Asked returns the keys that readers have asked each table for by name, by the table's Path.
func (d *Document) Asked() map[string][]string {
	asked := map[string][]string{}
	for _, table := range d.tables {
		asked[table.Path] = table.asked
	}
	return asked
}
