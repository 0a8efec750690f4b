package spider

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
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
type Skimmer struct{ beyondMin atomic.Int64 }

// The length to try shrinks a little with each page that it was enough for and
// grows with each that it was not, which leaves about one page in fifty parsed twice.
const (
	minSkim       = 4 << 10
	skimShrinking = 200 // by one part in this many
	skimGrowth    = 4
)

// Read calls read once or twice. Only the last call's selections count, so read
// must start afresh each time, and its nodes must not outlive it.
func (s *Skimmer) Read(page *Response, read func()) {
	length := minSkim + s.beyondMin.Load()
	if page.tree == nil {
		page.skimLength = int(length)
	}
	earlier := page.err
	read()
	cut := page.cut
	if page.skimLength = 0; cut != nil {
		page.cut, page.tree, page.order = nil, nil, nil
	}
	if cut == nil || !cut.tooShort {
		s.beyondMin.Store(max(0, length-length/skimShrinking-minSkim))
		return
	}
	s.beyondMin.Store(length + length/skimGrowth - minSkim)
	page.err, page.base = earlier, nil
	read()
}

// A cut is where the tree of a page stops short.
type cut struct {
	rest []byte
	// open holds the elements that the rest may add to, outermost first.
	open     []*html.Node
	tooShort bool
}

const cutMark = "recrawl-cut"

// parseStart returns nil if the page is not worth cutting.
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
	r.cut.tooShort = !r.cut.findOpen(tree) || indexTag(r.cut.rest, "html", "body", "frameset", "base", "selectedcontent") >= 0
	return tree
}

// findOpen reports whether what follows can only be appended to the tree. Inside
// a table or a formatting element, the parser may yet move what it has built.
func (c *cut) findOpen(tree *html.Node) bool {
	probe := tree
	for probe.LastChild != nil {
		probe = probe.LastChild
	}
	mark := probe.PrevSibling
	if probe.DataAtom != atom.Span || mark == nil || mark.Type != html.CommentNode || mark.Data != cutMark {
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

// A footprint is what the source of an element must hold for a selector to match it.
type footprint struct {
	tag   string
	words []string // class names and ids
	// looksAtLater siblings, or looksInside an ancestor that may still be open.
	looksAtLater, looksInside bool
}

var (
	laterSiblings = regexp.MustCompile(`(?i):(?:nth-last|last|only)-|\\|/\*`)
	insideElement = regexp.MustCompile(`(?i):(?:has|matches|contains|empty|disabled|enabled)`)
	simpleName    = regexp.MustCompile(`(?:^|[.#])[A-Za-z0-9_-]+(?:$|[^\x00-\x7f])?`)
	// The parser makes these up where the source has no such start tag.
	impliedTags = []string{"html", "head", "body", "tbody", "tr", "colgroup", "p", "br", "img"}
)

func footprintOf(selector string) footprint {
	f := footprint{looksAtLater: laterSiblings.MatchString(selector), looksInside: insideElement.MatchString(selector)}
	// Keep the last compound selector, with a colon for whatever is in brackets.
	var last []byte
	previous := -1
	scanOutside(selector, func(i int) {
		if i != previous+1 {
			last = append(last, ':')
		}
		if last, previous = append(last, selector[i]), i; strings.IndexByte(" \t\n\r\f>+~", selector[i]) >= 0 {
			last = last[:0]
		}
	})
	for _, name := range simpleName.FindAllString(string(last), -1) {
		switch tag := strings.ToLower(name); {
		case nonASCII.MatchString(name):
		case name[0] == '.' || name[0] == '#':
			f.words = append(f.words, name[1:])
		case !slices.Contains(impliedTags, tag):
			f.tag = tag
		}
	}
	return f
}

func (f *footprint) mayBeIn(source []byte) bool {
	if f.tag != "" && indexTag(source, f.tag) < 0 {
		return false
	}
	for _, word := range f.words {
		if !bytes.Contains(source, []byte(word)) && !hasEscaped(source, word) {
			return false
		}
	}
	return true
}

// hasEscaped finds a word that is spelled with character references.
func hasEscaped(source []byte, word string) bool {
	mayBe := bytes.Contains(source, []byte("&#")) || strings.Contains(word, "_") || strings.Contains(word, "fj")
	return mayBe && strings.Contains(html.UnescapeString(string(source)), word)
}

// indexTag returns where the first start tag of one of the names is, or -1.
func indexTag(source []byte, names ...string) int {
	for from := 0; ; {
		at := bytes.IndexByte(source[from:], '<')
		if at < 0 {
			return -1
		}
		from += at + 1
		for _, name := range names {
			if end := from + len(name); end < len(source) && source[from]|0x20 == name[0] &&
				bytes.EqualFold(source[from:end], []byte(name)) && strings.IndexByte(" \t\n\r\f/>", source[end]) >= 0 {
				return from - 1
			}
		}
	}
}
