package spider

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/prune"
)

// A Skimmer parses only those parts of each page that its selectors need. Building the tree is
// most of a crawl's work, and selectors look at little of it.
//
// It drops the elements that earlier pages had no use for. If a selection then needs one
// that may be missing, it parses the whole page, so the answers are always those of the whole
// page. Use one Skimmer for each kind of page. The zero value is ready, and it is safe for concurrent use.
type Skimmer struct {
	marks atomic.Pointer[prune.Marks]
	// misses rises with each page that was parsed twice in vain, and falls with every other.
	misses atomic.Int64
}

const (
	// maxMarks keeps selectors that are built from page data from slowing every page.
	maxMarks = 64
	// Past tolerableMisses pages are parsed whole at once. A miss that taught nothing costs missCost.
	tolerableMisses = 16
	missCost        = 8
)

// firstMarks has the element that links are resolved by.
var firstMarks = new(prune.Marks).With(prune.NewMark("base", "", ""))

// Read calls read once or twice. Only the last call's selections count, so read
// must start afresh each time, and its nodes must not outlive it.
func (s *Skimmer) Read(page *Response, read func()) {
	if misses := s.misses.Load(); misses > 0 && s.misses.Add(-1) > tolerableMisses || page.tree != nil {
		read()
		return
	}
	s.marks.CompareAndSwap(nil, firstMarks)
	skim := &skim{marks: s.marks.Load()}
	page.skim = skim
	earlierErr := page.err
	read()
	page.skim = nil
	if skim.tree == nil {
		return
	}
	// Whoever reads the page next must not get the partial tree.
	page.forgetTree()
	if !skim.isShort {
		return
	}
	if !s.learn(skim.lacking) {
		s.misses.Add(missCost)
	}
	if page.err != nil && earlierErr == nil {
		// The error may be one of decoding, which must then be met again.
		page.err = nil
		page.charset = nil
	}
	read()
}

// learn reports whether later pages will have the marks.
func (s *Skimmer) learn(marks []prune.Mark) bool {
	for {
		known := s.marks.Load()
		more := known.With(marks...)
		if len(marks) == 0 || len(more.All()) > maxMarks {
			return false
		}
		if s.marks.CompareAndSwap(known, more) {
			return true
		}
	}
}

// A skim is one reading of a page by a Skimmer.
type skim struct {
	marks *prune.Marks
	// tree is nil until the page is parsed as HTML.
	tree *html.Node
	// isShort is set once a selection might differ on the whole page. Lacking are marks that would have prevented that.
	isShort bool
	lacking []prune.Mark
	// lastWhole is an element that is known to have all of its content.
	lastWhole *html.Node
}

var prunedSources = sync.Pool{New: func() any { return new([]byte) }}

func (r *Response) parsePruned(text []byte) *html.Node {
	buffer := prunedSources.Get().(*[]byte)
	defer prunedSources.Put(buffer)
	*buffer = prune.Source((*buffer)[:0], text, r.skim.marks)
	r.skim.tree = r.parseHTML(*buffer)
	return r.skim.tree
}

// forgetTree drops the tree and all that was worked out from it.
func (r *Response) forgetTree() {
	r.tree = nil
	r.order = nil
	r.lines = nil
	r.radios = nil
	r.places = nil
	r.base = nil
	r.steps = 0
}

// needWhole tells a Skimmer that a selection may depend on any part of the page.
func (r *Response) needWhole() {
	if r.skim != nil {
		r.skim.isShort = true
	}
}

// needContent tells a Skimmer that a selection depends on what a node holds.
func (r *Response) needContent(n *html.Node) {
	if r.skim != nil && n != nil && n != r.skim.lastWhole {
		r.skim.needContent(n)
	}
}

func (s *skim) needContent(n *html.Node) {
	top := n
	for ; top.Parent != nil; top = top.Parent {
		if top == s.lastWhole || !isRoot(top) && slices.ContainsFunc(s.marks.All(), func(m prune.Mark) bool { return m.IsOn(top) }) {
			s.lastWhole = top
			return
		}
	}
	// Markup in a text has a tree of its own, which is whole.
	if top != s.tree {
		return
	}
	// What is looked at after a miss may not be what the whole page would lead to.
	if !s.isShort && n.Type == html.ElementNode && !isRoot(n) {
		s.lacking = append(s.lacking, markOf(n))
	}
	s.isShort = true
}

func markOf(element *html.Node) prune.Mark {
	class, _ := attribute(element, "class")
	if first, _, _ := strings.Cut(class, " "); first != "" {
		return prune.NewMark(element.Data, "class", first)
	}
	return prune.NewMark(element.Data, "", "")
}

// needAll tells a Skimmer that a selection looks below root for elements that have a mark, or lie within one that has.
func (r *Response) needAll(root *html.Node, mark prune.Mark) {
	s := r.skim
	if s == nil {
		return
	}
	if root != s.tree || mark == (prune.Mark{}) || isOnRoots(root, mark) {
		r.needContent(root)
		return
	}
	if !slices.Contains(s.marks.All(), mark) {
		s.isShort = true
		s.lacking = append(s.lacking, mark)
	}
}

// isRoot reports whether an element is one of those that are never kept whole.
func isRoot(n *html.Node) bool {
	return n.DataAtom == atom.Html || n.DataAtom == atom.Head || n.DataAtom == atom.Body
}

func isOnRoots(document *html.Node, mark prune.Mark) bool {
	for root := range document.ChildNodes() {
		if mark.IsOn(root) {
			return true
		}
		for child := range root.ChildNodes() {
			if isRoot(child) && mark.IsOn(child) {
				return true
			}
		}
	}
	return false
}

// commonTags are too many on a page to be worth a mark, if there is a choice.
var commonTags = []string{"", "a", "div", "img", "li", "p", "span", "td", "tr", "ul"}

// narrowerMark chooses between the mark of an element and that of one within it.
func narrowerMark(outer, inner prune.Mark) prune.Mark {
	rank := func(m prune.Mark) int {
		switch {
		case m == prune.Mark{} || m.Tag == "html" || m.Tag == "head" || m.Tag == "body":
			return 0
		case m.Attribute == "" && slices.Contains(commonTags, m.Tag):
			return 1
		default:
			return 2
		}
	}
	if rank(outer) > rank(inner) {
		return outer
	}
	return inner
}
