package spider

import (
	"strings"

	"github.com/antchfx/xpath"
	"golang.org/x/net/html"
)

// A navigator shows our tree to the XPath engine. Unlike htmlquery's, it reads
// XML too, and its root is the page's wherever it starts, as in Scrapy.
type navigator struct {
	page *Response
	node *html.Node
	attr int // index into node.Attr, or -1 on the node itself
	xml  bool
}

// bytesPerStep is how much text is gathered in about the time of a move.
const bytesPerStep = 4

// mustSpend ends the evaluation by a panic, which is the only way to stop the library.
func (n *navigator) mustSpend(steps int) {
	if !n.page.spend(steps) {
		panic(errTooManySteps)
	}
}

func (n *navigator) NodeType() xpath.NodeType {
	switch {
	case n.attr >= 0:
		return xpath.AttributeNode
	case n.node.Type == html.ElementNode:
		return xpath.ElementNode
	case n.node.Type == html.TextNode:
		return xpath.TextNode
	case n.node.Type == html.DocumentNode:
		return xpath.RootNode
	default:
		return xpath.CommentNode
	}
}

// name returns the name with its prefix. In XML, Namespace holds it as written (see xml.go).
func (n *navigator) name() string {
	switch {
	case n.attr >= 0 && n.xml:
		return n.node.Attr[n.attr].Namespace
	case n.attr >= 0:
		return n.node.Attr[n.attr].Key
	case n.node.Type != html.ElementNode:
		return ""
	case n.xml:
		return n.node.Namespace
	default:
		return n.node.Data
	}
}

func (n *navigator) LocalName() string {
	name := n.name()
	return name[strings.IndexByte(name, ':')+1:]
}

func (n *navigator) Prefix() string {
	name := n.name()
	return name[:max(strings.IndexByte(name, ':'), 0)]
}

// NamespaceURL serves namespace-uri().
func (n *navigator) NamespaceURL() string {
	declaration := strings.TrimSuffix("xmlns:"+n.Prefix(), ":")
	for element := n.node; element != nil; element = element.Parent {
		if uri, ok := attribute(element, declaration); ok {
			return uri
		}
	}
	return ""
}

func (n *navigator) Value() string {
	switch {
	case n.attr >= 0:
		return n.node.Attr[n.attr].Val
	case n.node.Type == html.TextNode || n.node.Type == html.CommentNode:
		return n.node.Data
	default:
		n.page.needContent(n.node)
		value := stringValue(n.node)
		n.mustSpend(len(value) / bytesPerStep)
		return value
	}
}

func (n *navigator) Copy() xpath.NodeNavigator {
	copied := *n
	return &copied
}

func (n *navigator) MoveToRoot() {
	n.attr = -1
	for n.node.Parent != nil {
		n.node = n.node.Parent
	}
}

func (n *navigator) MoveToParent() bool {
	if n.attr >= 0 {
		n.attr = -1
		return true
	}
	return n.moveTo(n.node.Parent)
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.attr+1 >= len(n.node.Attr) {
		return false
	}
	n.attr++
	return true
}

func (n *navigator) MoveToChild() bool {
	n.page.needContent(n.node)
	child := n.node.FirstChild
	if child != nil && child.Type == html.DoctypeNode {
		child = child.NextSibling
	}
	return n.moveTo(child)
}

func (n *navigator) MoveToFirst() bool {
	n.page.needContent(n.node.Parent)
	return n.node.PrevSibling != nil && n.moveTo(n.node.Parent.FirstChild)
}

func (n *navigator) MoveToNext() bool {
	n.page.needContent(n.node.Parent)
	return n.moveTo(n.node.NextSibling)
}

func (n *navigator) MoveToPrevious() bool {
	n.page.needContent(n.node.Parent)
	return n.moveTo(n.node.PrevSibling)
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	target, ok := other.(*navigator)
	if ok {
		*n = *target
	}
	return ok
}

// moveTo reports false, and stays, if there is no such node or the navigator is on an attribute.
func (n *navigator) moveTo(node *html.Node) bool {
	// A raw node is the content of a <template>.
	if node == nil || node.Type == html.RawNode || n.attr >= 0 {
		return false
	}
	n.mustSpend(1)
	n.node = node
	return true
}
