package spider

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
)

// A line is the text between two block boundaries or line breaks, as a reader sees it.
type line struct {
	// text has one space for each run of white space, or wideGap for one that shows as wide.
	text   string
	pieces []piece
}

// A piece is the part of a line that one text node gives.
type piece struct {
	node       *html.Node
	start, end int
}

// wideGap stands for several no-break spaces, or an ideographic one, with which pages set things apart.
const wideGap = '\t'

// linesOf returns the lines under an element, which it works out once for the page.
func (r *Response) linesOf(element *html.Node) []line {
	lines, known := r.lines[element]
	if known {
		return lines
	}
	var splitter lineSplitter
	splitter.walk(element)
	splitter.endLine()
	if r.lines == nil {
		r.lines = map[*html.Node][]line{}
	}
	r.lines[element] = splitter.lines
	return splitter.lines
}

// A lineSplitter gathers the lines that are not blank.
type lineSplitter struct {
	lines  []line
	text   []byte
	pieces []piece
	// spaceDue says that white space precedes the next character, and width is how wide it shows.
	spaceDue bool
	width    int
}

func (s *lineSplitter) walk(parent *html.Node) {
	for n := parent.FirstChild; n != nil; n = n.NextSibling {
		switch {
		case n.Type == html.TextNode:
			s.write(n)
		case n.Type != html.ElementNode || isCode(n):
		case breaksLine(n.DataAtom):
			s.endLine()
			s.walk(n)
			s.endLine()
		default:
			s.walk(n)
		}
	}
}

func (s *lineSplitter) write(node *html.Node) {
	start := -1
	for _, r := range node.Data {
		if unicode.IsSpace(r) {
			s.spaceDue = true
			s.width += widthOfSpace(r)
			continue
		}
		s.writeGap()
		if start < 0 {
			start = len(s.text)
		}
		s.text = utf8.AppendRune(s.text, r)
	}
	if start >= 0 {
		s.pieces = append(s.pieces, piece{node: node, start: start, end: len(s.text)})
	}
}

// widthOfSpace is 0 for the white space that a browser collapses.
func widthOfSpace(r rune) int {
	switch {
	case r < utf8.RuneSelf:
		return 0
	case r == '\u3000' || r == '\u2003':
		return 2
	default:
		return 1
	}
}

func (s *lineSplitter) writeGap() {
	switch {
	case !s.spaceDue || len(s.text) == 0:
	case s.width >= 2:
		s.text = append(s.text, wideGap)
	default:
		s.text = append(s.text, ' ')
	}
	s.spaceDue = false
	s.width = 0
}

func (s *lineSplitter) endLine() {
	if len(s.pieces) > 0 {
		s.lines = append(s.lines, line{text: string(s.text), pieces: s.pieces})
	}
	s.text = s.text[:0]
	s.pieces = nil
}

// pieceAt returns the index of the first piece that ends after an offset.
func (l *line) pieceAt(offset int) int {
	return sort.Search(len(l.pieces), func(i int) bool { return l.pieces[i].end > offset })
}

// startsPiece reports whether a piece starts at an offset.
func (l *line) startsPiece(offset int) bool {
	at := l.pieceAt(offset)
	return at < len(l.pieces) && l.pieces[at].start == offset
}

// endsPiece reports whether a piece ends at an offset.
func (l *line) endsPiece(offset int) bool { return l.pieces[l.pieceAt(offset-1)].end == offset }

// elementAt returns the element whose own text has the character at an offset.
func (l *line) elementAt(offset int) *html.Node { return l.pieces[l.pieceAt(offset)].node.Parent }

// slice returns a part of the line with plain spaces.
func (l *line) slice(start, end int) string {
	return strings.ReplaceAll(l.text[start:end], string(wideGap), " ")
}
