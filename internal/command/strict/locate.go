package strict

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A value's id is the keys and array indexes that lead to it, each after an
// idSeparator. Unlike a dotted path, it is clear even where a key holds a dot.
const idSeparator = "\x00"

func childID(parent, key string) string { return parent + idSeparator + key }

func parentID(id string) string { return id[:strings.LastIndex(id, idSeparator)] }

// A locator knows where the values of a file stand.
type locator struct {
	file     *file
	offsets  map[string]int // where each value starts, by its id
	newlines []int
}

// locate finds where each key and array element starts.
func locate(f *file, text []byte) *locator {
	l := &locator{file: f, offsets: map[string]int{}}
	for offset, char := range text {
		if char == '\n' {
			l.newlines = append(l.newlines, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(text)
	tableID := ""
	arrayLengths := map[string]int{}
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			tableID = l.locateHeader(node, arrayLengths)
		default:
			l.locateIn(tableID, node)
		}
	}
	return l
}

// line returns the line of a value's offset.
func (l *locator) line(id string) int {
	before, _ := slices.BinarySearch(l.newlines, l.offset(id))
	return before + 1
}

// locateHeader returns the id of the table that a [header] or [[header]] opens.
// It counts the elements of each array of tables in arrayLengths.
func (l *locator) locateHeader(header *unstable.Node, arrayLengths map[string]int) (id string) {
	keys := header.Key()
	for keys.Next() {
		id = l.mark(id, string(keys.Node().Data), keys.Node())
		if keys.IsLast() && header.Kind == unstable.ArrayTable {
			arrayLengths[id]++
		}
		// The name of an array of tables stands for its last element so far.
		if length := arrayLengths[id]; length > 0 {
			id = l.mark(id, strconv.Itoa(length-1), keys.Node())
		}
	}
	return id
}

// locateIn finds the keys and elements within a node, whose own id is given.
func (l *locator) locateIn(id string, node *unstable.Node) {
	switch node.Kind {
	case unstable.KeyValue:
		for keys := node.Key(); keys.Next(); {
			id = l.mark(id, string(keys.Node().Data), keys.Node())
		}
		l.locateIn(id, node.Value())
	case unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			l.locateIn(id, children.Node())
		}
	case unstable.Array:
		children := node.Children()
		for i := 0; children.Next(); i++ {
			elementID := l.mark(id, strconv.Itoa(i), children.Node())
			l.locateIn(elementID, children.Node())
		}
	default:
	}
}

// mark notes where a key or element first stands, and returns its id.
func (l *locator) mark(parent, key string, at *unstable.Node) (id string) {
	id = childID(parent, key)
	if _, seen := l.offsets[id]; !seen && at.Raw.Length > 0 {
		l.offsets[id] = int(at.Raw.Offset)
	}
	return id
}

// offset returns where a value starts, or else its nearest parent that is in the file.
func (l *locator) offset(id string) int {
	for ; id != ""; id = parentID(id) {
		if offset, ok := l.offsets[id]; ok {
			return offset
		}
	}
	return 0
}
