// Package strict reads a TOML file value by value, and gathers every problem
// with its line: wrong types, unset variables, and keys that nobody asked for.
package strict

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A Document is one file and the problems found in it so far.
type Document struct {
	// KeepVariables leaves ${NAME} as it is, for text that may not read the environment.
	KeepVariables bool

	file     string
	text     []byte
	offsets  map[string]int // of each value, by its id
	tables   map[string]*Table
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
	d := &Document{file: file, text: bytes.TrimPrefix(text, []byte("\uFEFF")), offsets: map[string]int{}, tables: map[string]*Table{}}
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

// locate finds where each key and array element starts.
func (d *Document) locate() {
	var parser unstable.Parser
	parser.Reset(d.text)
	table, elements := "", map[string]int{}
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = ""
			for keys := node.Key(); keys.Next(); {
				table = d.mark(table, string(keys.Node().Data), keys.Node())
				if keys.IsLast() && node.Kind == unstable.ArrayTable {
					elements[table]++
				}
				if count := elements[table]; count > 0 {
					table = d.mark(table, strconv.Itoa(count-1), keys.Node())
				}
			}
		default:
			d.locateIn(table, node)
		}
	}
}

func (d *Document) locateIn(id string, node *unstable.Node) {
	switch node.Kind {
	case unstable.KeyValue:
		for keys := node.Key(); keys.Next(); {
			id = d.mark(id, string(keys.Node().Data), keys.Node())
		}
		d.locateIn(id, node.Value())
	case unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			d.locateIn(id, children.Node())
		}
	case unstable.Array:
		for i, children := 0, node.Children(); children.Next(); i++ {
			d.locateIn(d.mark(id, strconv.Itoa(i), children.Node()), children.Node())
		}
	default:
	}
}

func (d *Document) mark(parent, key string, at *unstable.Node) (id string) {
	id = parent + "\x00" + key
	if _, seen := d.offsets[id]; !seen && at.Raw.Length > 0 {
		d.offsets[id] = int(at.Raw.Offset)
	}
	return id
}

// offset falls back to the nearest parent that is in the file.
func (d *Document) offset(id string) int {
	for ; id != ""; id = id[:strings.LastIndexByte(id, 0)] {
		if offset, ok := d.offsets[id]; ok {
			return offset
		}
	}
	return 0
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

// Suggest names the option nearest to a word, or else all of them.
func Suggest(word string, options []string) string {
	best, least := "", 1+max(1, utf8.RuneCountInString(word)/3)
	for _, option := range options {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(option))
		if sortedRunes(word) == sortedRunes(option) {
			distance = min(distance, 1)
		}
		if distance < least && word != "" {
			best, least = option, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(options) == 0:
		return "there are none"
	default:
		return "choose from " + strings.Join(options, ", ")
	}
}

func sortedRunes(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
