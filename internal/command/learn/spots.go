package learn

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/spider"
)

// A spot is a place in a scope that holds a text.
type spot struct {
	kind spotKind
	text string // with white space collapsed
	// node is the element, or the text node. It is nil for the URL and in a JSON scope.
	node *html.Node
	// attribute names the attribute that holds the text, or the JSON that does.
	attribute string
	// path leads to a JSON value.
	path *jsonStep
}

type spotKind int

const (
	inElement spotKind = iota
	inTextNode
	inAttribute
	inJSON
	inURL
)

// element returns the element that the spot is, or is in.
func (p *spot) element() *html.Node {
	if p.kind == inTextNode {
		return p.node.Parent
	}
	return p.node
}

// shortText is the most bytes of an element's text that is searched for a part of it.
const shortText = 400

// allSpots lists the scope's spots, but for long elements and the data in scripts.
func (s *Scope) allSpots() []spot {
	if s.spots != nil {
		return s.spots
	}
	s.spots = []spot{}
	if s.isJSON() {
		s.spots = appendJSONSpots(s.spots, spot{kind: inJSON}, s.json())
	} else if root := s.root(); root != nil {
		s.addSpots(root)
	}
	if s.isPage() {
		s.spots = append(s.spots, spot{kind: inURL, text: s.Page.URL})
	}
	return s.spots
}

// json returns the value of a JSON scope.
func (s *Scope) json() gjson.Result {
	if s.isPage() {
		return gjson.Parse(s.Page.Text())
	}
	return gjson.ParseBytes(spider.AppendJSON(nil, s.Node.Value()))
}

// addSpots adds the spots of a subtree, and returns about how long its text is.
func (s *Scope) addSpots(n *html.Node) (length int) {
	for _, attribute := range n.Attr {
		if attribute.Key != "class" && attribute.Key != "style" && attribute.Val != "" && isElement(n) {
			s.spots = append(s.spots, spot{kind: inAttribute, text: collapse(attribute.Val), node: n, attribute: attribute.Key})
		}
	}
	if isCode(n) {
		return 0
	}
	texts := len(s.spots)
	for child := range n.ChildNodes() {
		if isFilledText(child) {
			text := collapse(child.Data)
			length += len(text)
			s.spots = append(s.spots, spot{kind: inTextNode, text: text, node: child})
		} else if isElement(child) {
			length += s.addSpots(child)
		}
	}
	if length > 0 && length <= shortText && isElement(n) {
		// An element goes before what it holds, since it makes the simpler rule.
		s.spots = slices.Insert(s.spots, texts, spot{kind: inElement, text: s.textOf(n), node: n})
	}
	return length
}

// spotsFor lists the spots that may hold a text: all short ones, and those of the long
// elements and the scripts in which its start appears.
func (s *Scope) spotsFor(text string) []spot {
	spots := slices.Clip(s.allSpots())
	root := s.root()
	if root == nil {
		return spots
	}
	if len(text) > shortText/2 {
		spots = append(spots, s.longElements(text)...)
	}
	clue := plainWord.FindString(text)
	for _, p := range s.allSpots() {
		if p.kind == inAttribute && strings.ContainsAny(p.text[:min(1, len(p.text))], "{[") && strings.Contains(p.text, clue) {
			spots = appendJSONSpots(spots, spot{kind: inJSON, node: p.node, attribute: p.attribute}, gjson.Parse(attr(p.node, p.attribute)))
		}
	}
	for n := range root.Descendants() {
		if n.DataAtom == atom.Script && n.FirstChild != nil && strings.Contains(n.FirstChild.Data, clue) {
			spots = append(spots, s.scriptSpots(n)...)
		}
	}
	return spots
}

// plainWord matches what JSON writes without escapes.
var plainWord = lazyregexp.New(`[A-Za-z0-9]+`)

// longElements returns the elements around the text nodes with which a long text starts.
func (s *Scope) longElements(text string) (spots []spot) {
	const maxStarts = 20
	starts := 0
	for _, p := range s.allSpots() {
		if p.kind != inTextNode || !strings.HasPrefix(text, p.text) || starts == maxStarts {
			continue
		}
		starts++
		for n := p.node.Parent; isElement(n) && n != s.root().Parent; n = n.Parent {
			own := s.textOf(n)
			if len(own) > len(text)+shortText {
				break
			}
			spots = append(spots, spot{kind: inElement, text: own, node: n})
		}
	}
	return spots
}

func (s *Scope) scriptSpots(script *html.Node) []spot {
	spots, known := s.scripts[script]
	if known {
		return spots
	}
	for _, literal := range s.Node.At(script).Literals() {
		spots = appendJSONSpots(spots, spot{kind: inJSON, node: script}, gjson.Parse(string(literal)))
	}
	if s.scripts == nil {
		s.scripts = map[*html.Node][]spot{}
	}
	s.scripts[script] = spots
	return spots
}
