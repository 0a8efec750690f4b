package spider

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// valuesOf returns what stands with a label: one value, several for a dt with several dd, or
// none. If the value is in the label's line, end is where the rest of that line starts.
func (t labelledText) valuesOf(at label) (values Nodes, end int) {
	l := &t.lines[at.line]
	if at.end < len(l.text) {
		return t.restOfLine(at)
	}
	holder := t.holderOf(at)
	switch {
	case holder != nil && isCell(holder):
		return t.elements(valueCell(holder)), at.end
	case holder != nil && holder.DataAtom == atom.Dt:
		return t.elements(definitionsOf(holder)...), at.end
	default:
		return t.nextLine(at, holder), at.end
	}
}

// elements makes each element a match. It goes down to the innermost one that has all of the text, such as a link.
func (t labelledText) elements(elements ...*html.Node) (values Nodes) {
	for _, element := range elements {
		if element == nil {
			continue
		}
		for inner := onlyFilledChild(element); inner != nil && element.DataAtom != atom.A; inner = onlyFilledChild(element) {
			element = inner
		}
		values = append(values, t.scope.withElement(element))
	}
	return values
}

// onlyFilledChild returns the child element that has all of an element's text, or nil.
func onlyFilledChild(element *html.Node) (only *html.Node) {
	for child := range element.ChildNodes() {
		if !hasText(child) {
			continue
		}
		if only != nil || child.Type != html.ElementNode {
			return nil
		}
		only = child
	}
	return only
}

func hasText(n *html.Node) bool {
	if n.Type == html.TextNode {
		return strings.TrimSpace(n.Data) != ""
	}
	if isCode(n) {
		return false
	}
	for child := range n.ChildNodes() {
		if hasText(child) {
			return true
		}
	}
	return false
}

var (
	// inlineLabel matches a later label within a text. After a plain space only a Chinese one
	// is taken for such, since "Star Wars: A New Hope" is one value.
	inlineLabel = lazyregexp.New(`[ \t|；;]+(?:\p{Han}{2,8}|(?:\p{Han}[ \t]+){1,3}\p{Han}) ?[:：]|` +
		`(?:\t|\|) ?\p{L}[\p{L} ./#-]{0,24}[:：](?:[^/]|$)`)
	// openingLabel matches a label at the start of a text.
	openingLabel = lazyregexp.New(`^\p{L}[\p{L}\d \t./#()（）&'-]{0,30}?[:：](?:[^/]|$)`)
)

// restOfLine returns the text from a label up to the next one.
func (t labelledText) restOfLine(at label) (values Nodes, end int) {
	l := &t.lines[at.line]
	start := len(l.text) - len(strings.TrimLeft(l.text[at.end:], " \t"))
	end = len(l.text)
	for i := l.pieceAt(start); i < len(l.pieces); i++ {
		if p := l.pieces[i]; p.start >= start && startsLabel(l, p, at, p.start == start) {
			end = p.start
			break
		}
	}
	if next := inlineLabel.FindStringIndex(l.text[at.end:end]); next != nil {
		end = max(start, at.end+next[0])
	}
	stop := end
	if end < len(l.text) {
		stop = start + len(strings.TrimRight(l.text[start:end], " \t|,;，；·•"))
	}
	if stop == start {
		return nil, end
	}
	text := l.slice(start, stop)
	for n := l.elementAt(start); !contains(n, l.elementAt(at.start)); n = n.Parent {
		if readableText(n) == text {
			return t.elements(n), end
		}
	}
	return Nodes{t.scope.withElement(l.elementAt(start)).withText(text)}, end
}

// startsLabel reports whether a piece after a label opens another one.
func startsLabel(l *line, p piece, earlier label, isFirst bool) bool {
	element := p.node.Parent
	labelElement := l.elementAt(earlier.start)
	if opening := openingLabel.FindString(l.text[p.start:]); opening != "" {
		colon := p.start + strings.IndexAny(opening, colons)
		afterColon := colon + lengthOfColon(l.text[colon:])
		isOnlyLabel := afterColon >= p.end && colon <= p.end+1
		isLink := element.DataAtom == atom.A
		if isOnlyLabel || (afterColon < p.end && !isFirst && !isLink) {
			return true
		}
	}
	if earlier.hasColon || isFirst || element == labelElement {
		return false
	}
	// Labels without a colon are known by their markup, if the value's differs.
	valueElement := l.elementAt(earlier.end)
	return alike(element, labelElement) && !alike(valueElement, labelElement)
}

// nextLine returns the value of a label that ends its line: the next block, or the next line of its own.
func (t labelledText) nextLine(at label, holder *html.Node) Nodes {
	if at.line+1 == len(t.lines) {
		return nil
	}
	own := &t.lines[at.line]
	next := &t.lines[at.line+1]
	labelElement := own.elementAt(at.start)
	if at.hasColon && openingLabel.MatchString(next.text) && alike(next.elementAt(0), labelElement) {
		return nil
	}
	parent := labelElement
	if holder != nil {
		parent = holder.Parent
	}
	for parent != t.scope.element && parent.Parent != nil && !breaksLine(parent.DataAtom) {
		parent = parent.Parent
	}
	if !contains(parent, next.pieces[0].node) {
		return nil
	}
	// The value's own element is the outermost that holds the whole line, and not the label.
	var value *html.Node
	for n := next.elementAt(0); !contains(n, labelElement); n = n.Parent {
		if contains(n, next.pieces[len(next.pieces)-1].node) {
			value = n
		}
	}
	if value == nil {
		return Nodes{t.scope.withElement(next.elementAt(0)).withText(next.slice(0, len(next.text)))}
	}
	return t.elements(value)
}

// valueCell returns the cell after a label's cell, or the one below it if its row is a header. It may return nil.
func valueCell(cell *html.Node) *html.Node {
	cells := childElements(cell.Parent)
	column := slices.Index(cells, cell)
	if isHeaderRow(cells) {
		below := childElements(nextRow(cell.Parent))
		if len(below) != len(cells) {
			return nil
		}
		return below[column]
	}
	later := slices.DeleteFunc(cells[column+1:], isColonCell)
	if len(later) == 0 {
		return nil
	}
	// Blank cells before the row's last are spacers. Any other blank one is an empty value.
	if !slices.ContainsFunc(later[:len(later)-1], hasText) {
		return later[len(later)-1]
	}
	return later[0]
}

func isColonCell(cell *html.Node) bool {
	text := readableText(cell)
	return text != "" && strings.Trim(text, colons) == ""
}

func isHeaderRow(cells []*html.Node) bool {
	isData := func(cell *html.Node) bool { return cell.DataAtom != atom.Th }
	return cells[0].Parent.Parent.DataAtom == atom.Thead || !slices.ContainsFunc(cells, isData)
}

// nextRow returns the table's row after this one, or nil.
func nextRow(row *html.Node) *html.Node {
	if next := elementAfter(row); next != nil {
		return next
	}
	if rows := childElements(elementAfter(row.Parent)); len(rows) > 0 {
		return rows[0]
	}
	return nil
}

// definitionsOf returns the dd elements that follow a dt.
func definitionsOf(term *html.Node) (definitions []*html.Node) {
	for n := elementAfter(term); n != nil && n.DataAtom == atom.Dd; n = elementAfter(n) {
		definitions = append(definitions, n)
	}
	return definitions
}

func elementAfter(n *html.Node) *html.Node {
	n = n.NextSibling
	for n != nil && n.Type != html.ElementNode {
		n = n.NextSibling
	}
	return n
}

// childElements takes nil for an element without children.
func childElements(parent *html.Node) (children []*html.Node) {
	if parent == nil {
		return nil
	}
	for child := range parent.ChildNodes() {
		if child.Type == html.ElementNode && !isCode(child) {
			children = append(children, child)
		}
	}
	return children
}
