// Package strict reads a TOML file value by value, and gathers every problem
// with its line: wrong types, unset variables, and keys that nobody asked for.
package strict

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// A Document is one file and the problems found in it so far.
type Document struct {
	// KeepVariables leaves ${NAME} as it is, for text that may not read the environment.
	KeepVariables bool

	file     string
	text     []byte
	offsets  map[string]int    // where each value starts in text, by its id
	tables   map[string]*Table // those that were read, by id
	problems []problem
	strings  []Expansion
}

type problem struct {
	line    int
	message string
}

// Error lists the problems of a file, one a line.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

// Parse returns the root table, or an *Error if the text is not TOML.
func Parse(file string, text []byte) (*Document, *Table, error) {
	d := &Document{
		file:    file,
		text:    bytes.TrimPrefix(text, []byte("\uFEFF")),
		offsets: map[string]int{},
		tables:  map[string]*Table{},
	}
	if !utf8.Valid(d.text) || bytes.IndexByte(d.text, 0) >= 0 {
		return nil, nil, &Error{[]string{file + ": the file is not UTF-8; save it as UTF-8"}}
	}
	root := map[string]any{}
	if err := toml.Unmarshal(d.text, &root); err != nil {
		d.problems = append(d.problems, d.syntaxProblem(err))
		return nil, nil, d.Err()
	}
	d.locate()
	return d, Value{document: d, raw: root}.Table(), nil
}

// syntaxProblem gives a parser's error its line, and a hint for the common slips.
func (d *Document) syntaxProblem(err error) problem {
	p := problem{line: 1, message: strings.TrimPrefix(err.Error(), "toml: ")}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		p.line, _ = syntax.Position()
		lines := strings.Split(string(d.text), "\n")
		switch line := lines[min(p.line, len(lines))-1]; {
		case strings.Contains(p.message, "escape"):
			p.message += `; write a regular expression or a Windows path in single quotes: '(\d+)'`
		case strings.ContainsAny(line, "“”‘’，＝："):
			p.message += "; the line has curly quotes or full-width punctuation"
		}
	}
	return p
}

// Err returns every problem as an *Error, or nil. Call it once, after reading.
func (d *Document) Err() error {
	for _, table := range d.tables {
		table.reportUnknown()
	}
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortFunc(d.problems, func(a, b problem) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.message, b.message)) })
	var lines []string
	for _, p := range slices.Compact(d.problems) {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", d.file, p.line, p.message))
	}
	return &Error{lines}
}
