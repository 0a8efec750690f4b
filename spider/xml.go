package spider

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

// XML is held in the same tree as HTML, so that one CSS and one XPath engine
// read both. CSS compares lower-case names, so Data and Key hold those, and
// Namespace holds the name as written, for XPath.

const maxXMLDepth = 512

var firstTag = regexp.MustCompile(`(?s)^(?:\s|<\?.*?\?>|<!--.*?-->|<![^>]*>)*<([\w:.-]+)`)

// looksLikeXML goes by the root element, since feeds are often served as HTML
// and XHTML as XML.
func looksLikeXML(text []byte, contentType string) bool {
	start := bytes.TrimSpace(text[:min(len(text), 2048)])
	if len(start) >= 9 && bytes.EqualFold(start[:9], []byte("<!doctype")) && !strings.Contains(contentType, "xml") {
		return false
	}
	root := firstTag.FindSubmatch(start)
	if root == nil {
		return false
	}
	switch strings.ToLower(string(root[1])) {
	case "html":
		return false
	case "rss", "feed", "rdf:rdf", "urlset", "sitemapindex":
		return true
	}
	return bytes.HasPrefix(start, []byte("<?xml")) || strings.Contains(contentType, "xml")
}

func parseXML(text []byte) (*html.Node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Strict = false
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }

	root := &html.Node{Type: html.DocumentNode}
	parent, depth := root, 0
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			if parent != root {
				return root, fmt.Errorf("parse XML: <%s> is never closed", parent.Namespace)
			}
			return root, nil
		}
		if err != nil {
			return root, fmt.Errorf("parse XML: %w", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > maxXMLDepth {
				return root, fmt.Errorf("parse XML: more than %d open elements", maxXMLDepth)
			}
			element := xmlElement(token)
			parent.AppendChild(element)
			parent = element
		case xml.EndElement:
			// An end tag also closes what was left open inside it, such as <br>.
			for open, closed := parent, 1; open != root; open, closed = open.Parent, closed+1 {
				if open.Namespace == qualified(token.Name) {
					parent, depth = open.Parent, depth-closed
					break
				}
			}
		case xml.CharData:
			if last := parent.LastChild; last != nil && last.Type == html.TextNode && len(last.Data) < 1<<16 {
				last.Data += string(token)
			} else if parent != root {
				parent.AppendChild(&html.Node{Type: html.TextNode, Data: string(token)})
			}
		case xml.Comment:
			parent.AppendChild(&html.Node{Type: html.CommentNode, Data: string(token)})
		}
	}
}

func xmlElement(start xml.StartElement) *html.Node {
	name := qualified(start.Name)
	element := &html.Node{Type: html.ElementNode, Data: strings.ToLower(name), Namespace: name}
	for _, attr := range start.Attr {
		name := qualified(attr.Name)
		element.Attr = append(element.Attr, html.Attribute{Key: strings.ToLower(name), Namespace: name, Val: attr.Value})
	}
	return element
}

func qualified(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

func renderXML(out *strings.Builder, n *html.Node) {
	switch n.Type {
	case html.TextNode:
		out.WriteString(html.EscapeString(n.Data))
		return
	case html.ElementNode:
		out.WriteString("<" + n.Namespace)
		for _, attr := range n.Attr {
			out.WriteString(" " + attr.Namespace + `="` + html.EscapeString(attr.Val) + `"`)
		}
		out.WriteString(">")
		defer out.WriteString("</" + n.Namespace + ">")
	default:
	}
	for child := range n.ChildNodes() {
		renderXML(out, child)
	}
}
