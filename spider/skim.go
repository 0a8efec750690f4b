package spider

import (
	"slices"
	"sync/atomic"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A Skimmer parses only as much of each page as its CSS selectors need. Building
// the tree is most of a crawl's work, and what a page is about often ends long
// before its reviews, recommendations and footer.
//
// It parses the start of the page, and then the whole of it if any selection
// might have come out differently, so the answers are always those of the whole
// page. Use one Skimmer for each kind of page: it learns how far to go. The zero
// value is ready, and it is safe for concurrent use.
type Skimmer struct {
	// beyondMin is the length to try less minSkim, so that zero is a valid start.
	beyondMin atomic.Int64
}

// The length to try shrinks a little with each page that it was enough for and
// grows with each that it was not, which leaves about one page in fifty parsed twice.
const (
	minSkim       = 4 << 10
	skimShrinking = 200 // by one part in this many
	skimGrowth    = 4   // likewise
)

// Read calls read once or twice. Only the last call's selections count, so read
// must start afresh each time, and its nodes must not outlive it.
func (s *Skimmer) Read(page *Response, read func()) {
	length := minSkim + s.beyondMin.Load()
	if page.tree == nil {
		page.skimLength = int(length)
	}
	earlierErr := page.err
	read()
	page.skimLength = 0
	cut := page.cut
	if cut != nil {
		// Whoever reads the page next must not get the partial tree.
		page.cut = nil
		page.tree = nil
		page.order = nil
	}
	if cut == nil || !cut.tooShort {
		s.beyondMin.Store(max(0, length-length/skimShrinking-minSkim))
		return
	}
	s.beyondMin.Store(length + length/skimGrowth - minSkim)
	page.err = earlierErr
	page.base = nil
	read()
}

// A cut is where the tree of a page stops short.
type cut struct {
	// rest is the source that was not parsed.
	rest []byte
	// lowerRest is rest unescaped and in lower case. It is filled in on first use.
	lowerRest string
	// open holds the elements that the rest may add to, outermost first.
	open []*html.Node
	// tooShort is set once a selection might differ on the whole page.
	tooShort bool
}

// cutMark is the text of the comment that parseStart puts at the cut.
const cutMark = "recrawl-cut"

// parseStart parses the page up to the first block element after skimLength. It
// returns nil if there is none, or if less than a fifth of the page would be saved.
func (r *Response) parseStart(text []byte) *html.Node {
	if r.skimLength == 0 || r.skimLength > len(text)*4/5 {
		return nil
	}
	at := indexTag(text[r.skimLength:], "div", "section", "p", "li", "footer")
	if at < 0 {
		return nil
	}
	at += r.skimLength
	// Where the parser puts a comment and an element shows what state it is in.
	tree := r.parseHTML(slices.Concat(text[:at], []byte("<!--"+cutMark+"--><span>")))
	r.cut = &cut{rest: text[at:]}
	appendsOnly := r.cut.findOpen(tree)
	// Each of these tags can change what comes before it.
	r.cut.tooShort = !appendsOnly || indexTag(r.cut.rest, "html", "body", "frameset", "base", "selectedcontent") >= 0
	return tree
}

// findOpen lists the elements that are open at the cut, and removes parseStart's
// probe. It reports whether the rest can only be appended to the tree: inside a
// table or a formatting element, the parser may yet move what it has built.
func (c *cut) findOpen(tree *html.Node) bool {
	probe := tree
	for probe.LastChild != nil {
		probe = probe.LastChild
	}
	mark := probe.PrevSibling
	followsMark := mark != nil && mark.Type == html.CommentNode && mark.Data == cutMark
	if probe.DataAtom != atom.Span || !followsMark {
		return false
	}
	for element := probe.Parent; element != tree; element = element.Parent {
		switch element.DataAtom {
		case atom.Table, atom.Template, atom.Select, atom.A, atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I,
			atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
			return false
		default:
			c.open = append(c.open, element)
		}
	}
	slices.Reverse(c.open)
	mark.Parent.RemoveChild(probe)
	mark.Parent.RemoveChild(mark)
	return true
}

// needWhole tells a Skimmer that a selection depends on the rest of the page.
func (r *Response) needWhole() {
	if r.cut != nil {
		r.cut.tooShort = true
	}
}
