package spider

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// CompileLabel compiles a selector for the value that stands with a label: the next
// cell, the dd, or the rest of the line. A colon, spacing and letter case make no
// difference. Text that only may be the label counts if nothing surely is.
func CompileLabel(label string) (Selector, error) {
	wanted := []rune(strings.TrimRight(strings.ToLower(strings.Join(strings.Fields(label), "")), colons))
	if len(wanted) == 0 {
		return nil, errors.New("the label is empty")
	}
	return func(from Node, yield func(Node) bool) {
		text := newLabelledText(from)
		for _, label := range text.find(wanted) {
			values, _ := text.valuesOf(label)
			for _, value := range values {
				if !yield(value) {
					return
				}
			}
		}
	}, nil
}

const colons = ":：﹕︰"

// A labelledText is the lines of a scope, in which labels are looked up.
type labelledText struct {
	scope Node
	lines []line
}

func newLabelledText(from Node) labelledText {
	scope := from.tree()
	// Whether a text is a label may depend on the scope's siblings, and on the other rows of its table.
	around := cmp.Or(scope.element.Parent, scope.element)
	for around.Parent != nil && slices.Contains([]atom.Atom{atom.Tr, atom.Tbody, atom.Thead, atom.Tfoot}, around.DataAtom) {
		around = around.Parent
	}
	from.page.needContent(around)
	return labelledText{scope: scope, lines: from.page.linesOf(scope.element)}
}

// A label is a part of a line. Its end is after its colon, if it has one.
type label struct {
	line       int
	start, end int
	hasColon   bool
}

// A likelihood is how surely a text is a label, and not a part of something else.
type likelihood int

const (
	notLabel likelihood = iota
	maybeLabel
	surelyLabel
)

// find returns the likeliest places at which the wanted text is a label.
func (t labelledText) find(wanted []rune) (found []label) {
	best := maybeLabel
	for i := range t.lines {
		l := &t.lines[i]
		for start, r := range l.text {
			if unicode.ToLower(r) != wanted[0] {
				continue
			}
			length, matches := matchLabel(l.text[start:], wanted)
			if !matches {
				continue
			}
			colon := lengthOfColon(l.text[start+length:])
			at := label{line: i, start: start, end: start + length + colon, hasColon: colon > 0}
			likely := t.likelihoodOf(at)
			if likely > best {
				best = likely
				found = nil
			}
			if likely == best {
				found = append(found, at)
			}
		}
	}
	return found
}

// matchLabel returns the length of the start of text that is the wanted one but for spaces and case.
func matchLabel(text string, wanted []rune) (length int, matches bool) {
	for at, r := range text {
		if r == ' ' || r == wideGap {
			continue
		}
		if unicode.ToLower(r) != wanted[0] {
			return 0, false
		}
		wanted = wanted[1:]
		if len(wanted) == 0 {
			return at + utf8.RuneLen(r), true
		}
	}
	return 0, false
}

// lengthOfColon measures the colon that opens a text, with any space before it. It is 0 if there is none.
func lengthOfColon(text string) int {
	rest := strings.TrimLeft(text, " \t")
	r, size := utf8.DecodeRuneInString(rest)
	if !strings.ContainsRune(colons, r) {
		return 0
	}
	return len(text) - len(rest) + size
}

func (t labelledText) likelihoodOf(at label) likelihood {
	l := &t.lines[at.line]
	if at.hasColon {
		if within(l.elementAt(at.start), t.scope.element, atom.Title) {
			return maybeLabel
		}
		return likelihoodAfter(l, at.start)
	}
	if !l.startsPiece(at.start) || !l.endsPiece(at.end) {
		return notLabel
	}
	element := l.elementAt(at.start)
	isLink := within(element, t.scope.element, atom.A, atom.Option, atom.Button, atom.Title)
	var holder atom.Atom
	if whole := t.holderOf(at); whole != nil {
		holder = whole.DataAtom
	}
	switch {
	case holder == atom.Th, holder == atom.Dt, holder == atom.Td && !isLink:
		return surelyLabel
	case isLink && holder != atom.Td:
		return notLabel
	default:
		return maybeLabel
	}
}

// likelihoodAfter judges a text that ends in a colon by what stands before it, so that
// "List price:" is not taken for "price".
func likelihoodAfter(l *line, start int) likelihood {
	before := strings.TrimRight(l.text[:start], " ")
	last, _ := utf8.DecodeLastRuneInString(before)
	spaced := len(before) < start
	first, _ := utf8.DecodeRuneInString(l.text[start:])
	followsPair := strings.ContainsAny(before, colons)
	switch {
	case before == "":
		return surelyLabel
	case (last == '-' || last == '_' || last == '/') && !spaced:
		return notLabel
	case !unicode.IsLetter(last) && !unicode.IsDigit(last):
		return surelyLabel
	case l.startsPiece(start) && followsPair:
		return surelyLabel
	case l.startsPiece(start) && !alike(l.elementAt(start), l.elementAt(len(before)-1)):
		return maybeLabel
	case spaced && unicode.Is(unicode.Han, first) && followsPair:
		return surelyLabel
	case spaced && unicode.IsDigit(last), unicode.IsDigit(last) && unicode.Is(unicode.Han, first):
		return maybeLabel
	case spaced && unicode.Is(unicode.Han, first):
		return maybeLabel
	default:
		return notLabel
	}
}

// holderOf returns the outermost element that has nothing but the label, or nil if the
// label shares its line. It goes no higher than a cell or a dt.
func (t labelledText) holderOf(at label) (holder *html.Node) {
	l := &t.lines[at.line]
	if at.start > 0 || at.end < len(l.text) {
		return nil
	}
	for n := l.elementAt(0); n != nil && n != t.scope.element.Parent; n = n.Parent {
		if t.reaches(n, at.line-1, -1) || t.reaches(n, at.line+1, 0) {
			break
		}
		if contains(n, l.pieces[len(l.pieces)-1].node) {
			holder = n
		}
		if isCell(n) || n.DataAtom == atom.Dt {
			break
		}
	}
	return holder
}

// reaches reports whether an element holds the first piece (0) or the last piece (-1) of a line.
func (t labelledText) reaches(element *html.Node, line, piece int) bool {
	if line < 0 || line >= len(t.lines) {
		return false
	}
	pieces := t.lines[line].pieces
	return contains(element, pieces[(piece+len(pieces))%len(pieces)].node)
}

func contains(outer, n *html.Node) bool {
	for n != nil && n != outer {
		n = n.Parent
	}
	return n != nil
}

// within reports whether n, or an ancestor below the scope, has one of the tags.
func within(n, scope *html.Node, tags ...atom.Atom) bool {
	for ; n != nil && n != scope; n = n.Parent {
		if slices.Contains(tags, n.DataAtom) {
			return true
		}
	}
	return false
}

// alike reports whether two elements have the same tag and class.
func alike(a, b *html.Node) bool {
	classOfA, _ := attribute(a, "class")
	classOfB, _ := attribute(b, "class")
	return a.Data == b.Data && classOfA == classOfB
}

func isCell(n *html.Node) bool { return n.DataAtom == atom.Td || n.DataAtom == atom.Th }
