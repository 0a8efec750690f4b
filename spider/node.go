package spider

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
)

type nodeKind uint8

const (
	pageNode nodeKind = iota + 1 // the whole page, which may not be parsed yet
	htmlNode                     // element is in an HTML tree
	xmlNode                      // element is in an XML tree
	jsonNode                     // value is JSON
	textNode                     // value is plain text
)

// A Node is one match of a selector: an element, a JSON value or a text.
type Node struct {
	page    *Response
	kind    nodeKind
	element *html.Node
	value   string
	// owner is the element that a text was taken from.
	owner     *html.Node
	ownerKind nodeKind
}

// Nodes are matches in document order.
type Nodes []Node

// Text returns the first match's text, or "" if there is none.
func (ns Nodes) Text() string {
	if len(ns) == 0 {
		return ""
	}
	return ns[0].Text()
}

// Texts returns the text of each match.
func (ns Nodes) Texts() []string {
	texts := make([]string, len(ns))
	for i, n := range ns {
		texts[i] = n.Text()
	}
	return texts
}

// CSS selects within the node, and may match the node itself.
func (n Node) CSS(selector string) Nodes { return n.selectAll("css", selector, CompileCSS) }

// XPath selects from the node. A path that starts with / starts at the page.
func (n Node) XPath(expression string) Nodes { return n.selectAll("xpath", expression, CompileXPath) }

// JSON selects from the JSON or JavaScript that the node is or holds.
func (n Node) JSON(path string) Nodes { return n.selectAll("json", path, CompileJSON) }

// Re selects from the node's text.
func (n Node) Re(pattern string) Nodes { return n.selectAll("re", pattern, CompileRe) }

// Text returns an element's text as it reads: with descendants, without
// scripts and styles, white space collapsed. For the page it returns the source.
func (n Node) Text() string {
	switch n.kind {
	case pageNode:
		return n.page.Text()
	case htmlNode, xmlNode:
		return readableText(n.element)
	case jsonNode:
		return TextOf(gjson.Parse(n.value))
	default:
		return n.value
	}
}

// Value returns a JSON match with its own type, and any other as its text. It
// suits NewFields.
func (n Node) Value() any {
	if n.kind != jsonNode {
		return n.Text()
	}
	value := gjson.Parse(n.value)
	if value.Type == gjson.String || !json.Valid([]byte(n.value)) {
		return TextOf(value)
	}
	if value.Type == gjson.JSON {
		value = gjson.Get(n.value, "@ugly")
	}
	return RawJSON(value.Raw)
}

// Attr returns an element's attribute, trimmed, or "" if it has none.
func (n Node) Attr(name string) string {
	value, _ := attribute(n.element, name)
	return value
}

// Tag returns an element's name in lower case, or "" for any other node.
func (n Node) Tag() string {
	if n.element == nil || n.element.Type != html.ElementNode {
		return ""
	}
	return n.element.Data
}

// HTML returns an element's markup, or the text of any other node.
func (n Node) HTML() string {
	var out strings.Builder
	switch n.kind {
	case htmlNode:
		n.page.fail(html.Render(&out, n.element))
	case xmlNode:
		renderXML(&out, n.element)
	default:
		return n.Text()
	}
	return out.String()
}

// Href returns what the node stands for as a link, unresolved: an element's
// href, else its text. An <a> without href stands for nothing.
func (n Node) Href() string {
	href, hasHref := attribute(n.element, "href")
	if hasHref || (n.kind == htmlNode && n.Tag() == "a") {
		return href
	}
	return n.Text()
}

// Link resolves Href. It reports false unless that gives an http or https URL.
func (n Node) Link() (string, bool) {
	href := n.Href()
	if strings.TrimSpace(href) == "" {
		return "", false
	}
	return n.page.Resolve(href)
}

// Element returns the node in the page's tree: the element, or the document for the page. It
// returns nil for a text or a JSON value. The tree must not be changed.
func (n Node) Element() *html.Node {
	if n.kind == pageNode {
		n = n.tree()
	}
	if n.element != nil {
		n.page.needWhole()
	}
	return n.element
}

// At returns the node for another element of n's tree.
func (n Node) At(element *html.Node) Node { return n.tree().withElement(element) }

// Literals returns the outermost objects and arrays of the JSON or JavaScript that the node holds.
func (n Node) Literals() (literals []RawJSON) {
	for _, literal := range n.page.script(n.source()).literals {
		literals = append(literals, RawJSON(withoutExpressions(literal)))
	}
	return literals
}

// IsJSON reports whether the node is a JSON value.
func (n Node) IsJSON() bool { return n.kind == jsonNode }

// HoldsJSON reports whether the node is JSON or its text starts like JSON.
func (n Node) HoldsJSON() bool {
	if n.kind == pageNode {
		return n.page.IsJSON()
	}
	return n.kind == jsonNode || opensLiteral(n.source())
}

// HoldsLiteral reports whether the node's text is JSON or JavaScript with an object
// or an array in it.
func (n Node) HoldsLiteral() bool { return len(n.page.script(n.source()).literals) > 0 }

// tree returns the node as an element. Text is parsed as HTML, which is how
// APIs and feeds carry markup.
func (n Node) tree() Node {
	switch n.kind {
	case htmlNode, xmlNode:
		return n
	case pageNode:
		tree := n.page.document()
		if n.page.isXML {
			return Node{page: n.page, kind: xmlNode, element: tree}
		}
		return Node{page: n.page, kind: htmlNode, element: tree}
	default:
		return Node{page: n.page, kind: htmlNode, element: n.page.parseHTML([]byte(n.Text()))}
	}
}

// withElement returns a node for another element of n's tree.
func (n Node) withElement(element *html.Node) Node {
	return Node{page: n.page, kind: n.kind, element: element}
}

// withText returns a text node that remembers the element that it was taken from.
func (n Node) withText(text string) Node {
	from := n.Owner()
	return Node{page: n.page, kind: textNode, value: text, owner: from.element, ownerKind: from.kind}
}

// HoldingJSON returns a node of the same page that is this value.
func (n Node) HoldingJSON(value RawJSON) Node {
	return Node{page: n.page, kind: jsonNode, value: string(value)}
}

// Owner returns the element that a text or attribute was taken from, or else n.
func (n Node) Owner() Node {
	if n.owner == nil {
		return n
	}
	n.page.needContent(n.owner)
	return Node{page: n.page, kind: n.ownerKind, element: n.owner}
}

// attribute returns an attribute's trimmed value, and whether it is set. The element may be nil.
func attribute(element *html.Node, name string) (string, bool) {
	if element != nil {
		for _, attr := range element.Attr {
			if strings.EqualFold(attr.Key, name) || (attr.Namespace != "" && isNamed(&attr, name)) {
				return strings.TrimSpace(attr.Val), true
			}
		}
	}
	return "", false
}

// nextWithin returns the node after n in document order, or nil at the end of
// the subtree of root.
func nextWithin(n, root *html.Node) *html.Node {
	if n.FirstChild != nil {
		return n.FirstChild
	}
	for ; n != root; n = n.Parent {
		if n.NextSibling != nil {
			return n.NextSibling
		}
	}
	return nil
}
