package spider

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// Pairs returns the labels and values in an element, such as a table of specifications.
// A label has no colon, a value is text or null, and of labels that repeat the first counts.
func (n Node) Pairs() Fields {
	text := newLabelledText(n)
	var pairs Builder
	seen := map[string]bool{}
	// taken holds the elements that are values, whose text is no label.
	taken := map[*html.Node]bool{}
	for i := range text.lines {
		l := &text.lines[i]
		for start := 0; start < len(l.text) && !isTaken(l.elementAt(start), taken); {
			at, isLabel := text.labelAt(i, start)
			if !isLabel {
				break
			}
			values, end := text.valuesOf(at)
			for _, value := range values {
				taken[value.element] = true
			}
			name := labelName(l.slice(at.start, at.end))
			isHeading := len(values) == 0 && !at.hasColon
			if name != "" && !seen[name] && !isHeading {
				seen[name] = true
				pairs.Add(name, joinValues(values))
			}
			start = len(l.text) - len(strings.TrimLeft(l.text[end:], " \t|;；"))
		}
	}
	return pairs.Fields()
}

func isTaken(n *html.Node, taken map[*html.Node]bool) bool {
	for n != nil && !taken[n] {
		n = n.Parent
	}
	return n != nil
}

// maxLabelLength is in bytes. Longer text before a colon is a sentence.
const maxLabelLength = 90

// labelAt returns the label that starts at an offset of a line, if there is one.
func (t labelledText) labelAt(line, start int) (at label, found bool) {
	l := &t.lines[line]
	at = label{line: line, start: start, end: len(l.text)}
	holder := t.holderOf(at)
	last, _ := utf8.DecodeLastRuneInString(l.text)
	at.hasColon = strings.ContainsRune(colons, last)
	colon := strings.IndexAny(l.text[start:], colons)
	hasInnerColon := colon > 0 && start+colon+utf8.RuneLen(last) < len(l.text)
	switch {
	case holder != nil && (holder.DataAtom == atom.Dt || holder.DataAtom == atom.Th):
		return at, true
	case holder != nil && holder.DataAtom == atom.Td && !hasInnerColon:
		return at, isLabelCell(holder)
	case colon > 0 && colon <= maxLabelLength && !isInTimeOrURL(l.text, start+colon):
		at.end = start + colon + lengthOfColon(l.text[start+colon:])
		at.hasColon = true
		return at, true
	case holder != nil:
		siblings := slices.DeleteFunc(childElements(holder.Parent), func(n *html.Node) bool { return !hasText(n) })
		isHeading := len(holder.Data) == 2 && holder.Data[0] == 'h' && holder.Parent == t.scope.element
		if len(siblings) == 2 && siblings[0] == holder && !isHeading && !holdsBlock(siblings[1]) {
			return at, len(l.text) <= maxLabelLength
		}
	}
	// What is left is a label in an element of its own, as in <li><span>Size</span><b>M</b></li>.
	first := l.pieces[l.pieceAt(start)]
	at.end = first.end
	isApart := first.end < len(l.text) && !contains(first.node.Parent, l.elementAt(first.end))
	return at, isApart && first.start == start && first.end-start <= maxLabelLength && first.node.Parent.DataAtom != atom.A
}

// holdsBlock reports whether an element has a table or a list, which makes the text before it a heading.
func holdsBlock(element *html.Node) bool {
	for n := element; n != nil; n = nextWithin(n, element) {
		if n.DataAtom == atom.Tr || n.DataAtom == atom.Dt || n.DataAtom == atom.Li {
			return true
		}
	}
	return false
}

// isLabelCell reports whether a td stands where a row of labels and values has a label.
func isLabelCell(cell *html.Node) bool {
	cells := slices.DeleteFunc(childElements(cell.Parent), isColonCell)
	column := slices.Index(cells, cell)
	return column == 0 || (column%2 == 0 && len(cells)%2 == 0)
}

func isInTimeOrURL(text string, colon int) bool {
	isDigit := func(at int) bool { return at < len(text) && text[at] >= '0' && text[at] <= '9' }
	isClock := isDigit(colon-1) && isDigit(colon+1) && isDigit(colon+2) && !isDigit(colon+3)
	return isClock || strings.HasPrefix(text[colon:], "://")
}

// paddedHan matches the spaces with which a short Chinese label is stretched.
var paddedHan = lazyregexp.New(`^\p{Han}(?: \p{Han})+$`)

func labelName(text string) string {
	name := strings.TrimRight(text, colons+" ")
	if paddedHan.MatchString(name) {
		return strings.ReplaceAll(name, " ", "")
	}
	return name
}

// joinValues returns nil if the values have no text.
func joinValues(values Nodes) any {
	texts := slices.DeleteFunc(values.Texts(), func(text string) bool { return text == "" })
	if len(texts) == 0 {
		return nil
	}
	return strings.Join(texts, ", ")
}
