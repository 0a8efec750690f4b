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

const (
	maxXMLDepth = 512
	// sniffBytes is how far into a document its root element is sought.
	sniffBytes = 2048
	// maxJoinedText bounds the text node that more text is joined to, since each join copies it.
	maxJoinedText = 64 << 10
)

// firstTag captures the root element's name, after any declarations and comments.
var firstTag = regexp.MustCompile(`(?s)^(?:\s|<\?.*?\?>|<!--.*?-->|<![^>]*>)*<([\w:.-]+)`)

// looksLikeXML goes by the root element, since feeds are often served as HTML
// and XHTML as XML.
func looksLikeXML(text []byte, contentType string) bool {
	start := bytes.TrimSpace(text[:min(len(text), sniffBytes)])
	const doctype = "<!doctype"
	hasDoctype := len(start) >= len(doctype) && bytes.EqualFold(start[:len(doctype)], []byte(doctype))
	if hasDoctype && !strings.Contains(contentType, "xml") {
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

// parseXML is lenient, as feeds need. With an error it returns the tree so far.
func parseXML(text []byte) (*html.Node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Strict = false
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }

	root := &html.Node{Type: html.DocumentNode}
	tree := xmlBuilder{root: root, parent: root}
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return root, fmt.Errorf("parse XML: %w", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if tree.depth == maxXMLDepth {
				return root, fmt.Errorf("parse XML: more than %d open elements", maxXMLDepth)
			}
			tree.open(xmlElement(token))
		case xml.EndElement:
			tree.close(token.Name)
		case xml.CharData:
			tree.addText(token)
		case xml.Comment:
			tree.parent.AppendChild(&html.Node{Type: html.CommentNode, Data: string(token)})
		}
	}
	if tree.parent != root {
		return root, fmt.Errorf("parse XML: <%s> is never closed", tree.parent.Namespace)
	}
	return root, nil
}

// An xmlBuilder makes a tree of tokens.
type xmlBuilder struct {
	root   *html.Node
	parent *html.Node // the innermost open element, or root
	depth  int        // how many elements are open
}

func (b *xmlBuilder) open(element *html.Node) {
	b.parent.AppendChild(element)
	b.parent = element
	b.depth++
}

// close also closes what was left open inside the element, such as <br>. It
// ignores a name that is not open.
func (b *xmlBuilder) close(name xml.Name) {
	depth := b.depth
	for element := b.parent; element != b.root; element = element.Parent {
		depth--
		if element.Namespace == qualified(name) {
			b.parent = element.Parent
			b.depth = depth
			return
		}
	}
}

// addText joins adjacent texts, as around CDATA, and drops text outside the root element.
func (b *xmlBuilder) addText(text []byte) {
	last := b.parent.LastChild
	if last != nil && last.Type == html.TextNode && len(last.Data) < maxJoinedText {
		last.Data += string(text)
	} else if b.parent != b.root {
		b.parent.AppendChild(&html.Node{Type: html.TextNode, Data: string(text)})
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
