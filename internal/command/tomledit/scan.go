// Package tomledit changes single values of a TOML file, and keeps its comments and layout.
package tomledit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A Path leads to a value from the top of a file. An array's index is an int, and all else a string.
type Path []any

// sharedWith is how many steps two paths have in common.
func (p Path) sharedWith(other Path) (steps int) {
	for steps < min(len(p), len(other)) && p[steps] == other[steps] {
		steps++
	}
	return steps
}

func (p Path) startsWith(prefix Path) bool { return p.sharedWith(prefix) == len(prefix) }

func (p Path) with(step any) Path { return append(slices.Clip(p), step) }

// A holder is a place where entries are written: the top of the file, a [section] or an inline table.
type holder struct {
	path     Path
	isInline bool
	// opened is the offset after its header or its brace, and end that after its last value.
	opened, end int
}

// An entry is a key with its value, or an element of an array.
type entry struct {
	path Path
	// in is nil for an element.
	in *holder
	// start is where its dotted key starts, and lastKey where the last part of that does.
	start, lastKey       int
	valueStart, valueEnd int
}

// A layout says where everything in a file stands.
type layout struct {
	text    string
	holders []*holder
	entries []entry
}

func scan(text string) (*layout, error) {
	l := &layout{text: text, holders: []*holder{{}}}
	section := l.holders[0]
	arrayLengths := map[string]int{}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			section = l.scanHeader(node, arrayLengths)
		case unstable.KeyValue:
			section.end = l.scanEntry(node, section)
		default:
		}
	}
	return l, parser.Error()
}

func (l *layout) scanHeader(header *unstable.Node, arrayLengths map[string]int) *holder {
	section := &holder{}
	for keys := header.Key(); keys.Next(); {
		section.path = section.path.with(string(keys.Node().Data))
		name := fmt.Sprintf("%q", section.path)
		if keys.IsLast() && header.Kind == unstable.ArrayTable {
			arrayLengths[name]++
		}
		if length := arrayLengths[name]; length > 0 {
			section.path = section.path.with(length - 1)
		}
		section.opened = int(keys.Node().Raw.Offset + keys.Node().Raw.Length)
	}
	section.end = section.opened
	l.holders = append(l.holders, section)
	return section
}

// scanEntry returns the offset after the entry's value.
func (l *layout) scanEntry(node *unstable.Node, in *holder) int {
	e := entry{path: in.path, in: in, start: -1}
	for keys := node.Key(); keys.Next(); {
		e.path = e.path.with(string(keys.Node().Data))
		e.lastKey = int(keys.Node().Raw.Offset)
		e.valueStart = e.lastKey + int(keys.Node().Raw.Length)
		if e.start < 0 {
			e.start = e.lastKey
		}
	}
	return l.scanValue(e, node.Value())
}

var (
	// filler matches what may stand before a value or a closing bracket.
	filler = regexp.MustCompile(`^(?:[\s,=]|#.*)*`)
	scalar = regexp.MustCompile(`^(?s:"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*')|^[^,\]}#\r\n]*[^,\]}#\s]`)
)

func (l *layout) skipFiller(at int) int { return at + len(filler.FindString(l.text[at:])) }

// scanValue adds an entry whose value is the next thing after its valueStart, and returns the offset after it.
func (l *layout) scanValue(e entry, value *unstable.Node) int {
	e.valueStart = l.skipFiller(e.valueStart)
	at := e.valueStart + 1
	switch value.Kind {
	case unstable.InlineTable:
		table := &holder{path: e.path, isInline: true, opened: at}
		l.holders = append(l.holders, table)
		for children := value.Children(); children.Next(); {
			at = l.scanEntry(children.Node(), table)
		}
		table.end = at
		e.valueEnd = l.skipFiller(at) + 1
	case unstable.Array:
		children := value.Children()
		for i := 0; children.Next(); i++ {
			at = l.scanValue(entry{path: e.path.with(i), valueStart: at}, children.Node())
		}
		e.valueEnd = l.skipFiller(at) + 1
	default:
		e.valueEnd = e.valueStart + len(scalar.FindString(l.text[e.valueStart:]))
	}
	l.entries = append(l.entries, e)
	return e.valueEnd
}

func (l *layout) find(path Path) (e entry, found bool) {
	at := slices.IndexFunc(l.entries, func(e entry) bool { return slices.Equal(e.path, path) })
	if at < 0 {
		return e, false
	}
	return l.entries[at], true
}

func (l *layout) startOfLine(at int) int { return strings.LastIndexByte(l.text[:at], '\n') + 1 }

// endOfLine returns the offset of the line break after an offset, or of the end of the text.
func (l *layout) endOfLine(at int) int {
	if length := strings.IndexAny(l.text[at:], "\r\n"); length >= 0 {
		return at + length
	}
	return len(l.text)
}

func (l *layout) newline() string {
	if strings.Contains(l.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (l *layout) splice(start, end int, text string) string {
	return l.text[:start] + text + l.text[end:]
}
