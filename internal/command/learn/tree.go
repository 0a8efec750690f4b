package learn

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func attr(element *html.Node, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Key == name {
			return strings.TrimSpace(attribute.Val)
		}
	}
	return ""
}

func classesOf(element *html.Node) []string { return strings.Fields(attr(element, "class")) }

func isElement(n *html.Node) bool { return n != nil && n.Type == html.ElementNode }

func isCode(n *html.Node) bool { return n.DataAtom == atom.Script || n.DataAtom == atom.Style }

func isFilledText(n *html.Node) bool {
	return n.Type == html.TextNode && strings.TrimSpace(n.Data) != ""
}

func contains(outer, n *html.Node) bool {
	for n != nil && n != outer {
		n = n.Parent
	}
	return n != nil
}

// ancestors lists the elements around one, nearest first. Root is left out, and so is all above it.
func ancestors(element, root *html.Node) (around []*html.Node) {
	if element == root {
		return nil
	}
	for n := element.Parent; isElement(n) && n != root; n = n.Parent {
		around = append(around, n)
	}
	return around
}

func childElements(parent *html.Node) (children []*html.Node) {
	for child := range parent.ChildNodes() {
		if isElement(child) {
			children = append(children, child)
		}
	}
	return children
}

// elementBefore returns the nearest earlier sibling that is an element, or nil.
func elementBefore(n *html.Node) *html.Node {
	n = n.PrevSibling
	for n != nil && !isElement(n) {
		n = n.PrevSibling
	}
	return n
}

// elementAfter returns the nearest later sibling that is an element, or nil.
func elementAfter(n *html.Node) *html.Node {
	n = n.NextSibling
	for n != nil && !isElement(n) {
		n = n.NextSibling
	}
	return n
}

// position counts from 1 among the siblings with the same tag, of which there are total.
func position(element *html.Node) (at, total int) {
	for sibling := range element.Parent.ChildNodes() {
		if isElement(sibling) && sibling.Data == element.Data {
			total++
		}
		if sibling == element {
			at = total
		}
	}
	return at, total
}

// textsBefore lists up to limit text nodes that a reader meets before a node, nearest first.
func textsBefore(n, root *html.Node, limit int) (texts []*html.Node) {
	for n != root && n != nil && len(texts) < limit {
		if n.PrevSibling == nil {
			n = n.Parent
			continue
		}
		n = n.PrevSibling
		for n.LastChild != nil && !isCode(n) {
			n = n.LastChild
		}
		if isFilledText(n) {
			texts = append(texts, n)
		}
	}
	return texts
}

// countTexts counts the text nodes under an element that are not blank.
func countTexts(element *html.Node) (count int) {
	for n := range element.Descendants() {
		if isFilledText(n) {
			count++
		}
	}
	return count
}

// collapse leaves one space for each run of white space, and none at the ends.
func collapse(text string) string { return strings.Join(strings.Fields(text), " ") }
