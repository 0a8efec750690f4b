package spider

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// readableText puts a space at line breaks and around blocks, so that the
// cells 12 and 5 never read as 125.
func readableText(element *html.Node) string {
	if isCode(element) {
		return strings.TrimSpace(stringValue(element))
	}
	var text textCollector
	text.walk(element)
	return text.String()
}

// stringValue joins the text nodes under n as they are.
func stringValue(n *html.Node) string {
	if only := n.FirstChild; only != nil && only == n.LastChild && only.Type == html.TextNode {
		return only.Data
	}
	var text strings.Builder
	for d := n; d != nil; d = nextWithin(d, n) {
		if d.Type == html.TextNode {
			text.WriteString(d.Data)
		}
	}
	return text.String()
}

// A textCollector gathers text, with each run of white space collapsed to one
// space and none at either end.
type textCollector struct {
	strings.Builder
	spaceDue bool // a space goes before the next character
}

func (c *textCollector) walk(parent *html.Node) {
	for n := parent.FirstChild; n != nil; n = n.NextSibling {
		switch {
		case n.Type == html.TextNode:
			c.write(n.Data)
		case n.Type == html.ElementNode && !isCode(n):
			isBlock := breaksLine(n.DataAtom)
			c.spaceDue = c.spaceDue || isBlock
			c.walk(n)
			c.spaceDue = c.spaceDue || isBlock
		}
	}
}

func (c *textCollector) write(text string) {
	c.Grow(len(text))
	for _, r := range text {
		if unicode.IsSpace(r) {
			c.spaceDue = true
			continue
		}
		if c.spaceDue && c.Len() > 0 {
			c.WriteByte(' ')
		}
		c.spaceDue = false
		c.WriteRune(r)
	}
}

func isCode(n *html.Node) bool { return n.DataAtom == atom.Script || n.DataAtom == atom.Style }

// breaksLine reports whether a browser sets an element apart from the text around it.
func breaksLine(tag atom.Atom) bool {
	switch tag {
	case atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Br, atom.Caption, atom.Dd,
		atom.Details, atom.Div, atom.Dl, atom.Dt, atom.Fieldset, atom.Figcaption, atom.Figure,
		atom.Footer, atom.Form, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Header,
		atom.Hr, atom.Li, atom.Main, atom.Nav, atom.Ol, atom.Option, atom.P, atom.Pre, atom.Section,
		atom.Summary, atom.Table, atom.Td, atom.Th, atom.Title, atom.Tr, atom.Ul:
		return true
	default:
		return false
	}
}
