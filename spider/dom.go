package spider

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// sealTemplates takes the content of each <template> out of the tree, as a browser
// does. It stays as one raw node, which is part of the markup and of nothing else.
func sealTemplates(tree *html.Node) error {
	for n := tree; n != nil; n = nextWithin(n, tree) {
		if n.DataAtom != atom.Template || n.Namespace != "" {
			continue
		}
		var markup strings.Builder
		for n.FirstChild != nil {
			if err := html.Render(&markup, n.FirstChild); err != nil {
				return err
			}
			n.RemoveChild(n.FirstChild)
		}
		n.AppendChild(&html.Node{Type: html.RawNode, Data: markup.String()})
	}
	return nil
}

// inQuirksMode reports whether a page's doctype is missing or one of the old ones.
func inQuirksMode(tree *html.Node) bool {
	doctype := tree.FirstChild
	for doctype != nil && doctype.Type != html.DoctypeNode {
		doctype = doctype.NextSibling
	}
	if doctype == nil {
		return true
	}
	if len(doctype.Attr) == 0 {
		return doctype.Data != "html"
	}
	// The parser knows the old doctypes, and shows its mode only by what it builds:
	// in quirks mode a table does not end a paragraph.
	var source strings.Builder
	if err := html.Render(&source, doctype); err != nil {
		return true
	}
	probe, err := html.Parse(strings.NewReader(source.String() + "<p><table>"))
	if err != nil {
		return true
	}
	body := probe.LastChild.LastChild
	return body.LastChild.DataAtom == atom.P
}
