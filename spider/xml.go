package spider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	// doctypeBytes is how much of a document is enough to tell most HTML at once.
	doctypeBytes = 64
	// maxJoinedText bounds the text node that more text is joined to, since each join copies it.
	maxJoinedText = 64 << 10
)

// firstTag captures the root element's name, after any declarations and comments.
var firstTag = regexp.MustCompile(`(?s)^(?:\s|<\?.*?\?>|<!--.*?-->|<![^>]*>)*<([\w:.-]+)`)

// feedStart matches the root element of a feed or a sitemap, and captures the declaration before it.
var feedStart = regexp.MustCompile(`(?s)(<\?xml\s[^>]*>(?:\s|<\?.*?\?>|<!--.*?-->|<![^>]*>)*)?` +
	`<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]`)

var htmlStart = regexp.MustCompile(`(?i)<(?:!doctype\s+html|html|head|body)[\s>]`)

func isFeedRoot(name string) bool {
	return slices.Contains([]string{"rss", "feed", "rdf:rdf", "urlset", "sitemapindex"}, strings.ToLower(name))
}

// withoutLeadingJunk drops what a server printed before a feed, such as a warning
// from PHP. It leaves alone HTML and JSON that quote a feed, and XML that wraps one.
func withoutLeadingJunk(text []byte) []byte {
	start := text[:min(len(text), sniffBytes)]
	if htmlStart.Match(start[:min(len(start), doctypeBytes)]) {
		return text
	}
	at := feedStart.FindSubmatchIndex(start)
	if at == nil {
		return text
	}
	junk := bytes.TrimSpace(start[:at[0]])
	hasDeclaration := at[2] >= 0
	isQuoted := opensLiteral(string(junk)) || htmlStart.Match(junk) || bytes.HasPrefix(junk, []byte("<?xml"))
	if isQuoted || (!hasDeclaration && bytes.ContainsRune(junk, '<')) {
		return text
	}
	return text[at[0]:]
}

// looksLikeXML goes by the root element, since feeds are often served as HTML
// and XHTML as XML.
func looksLikeXML(text []byte, contentType string) bool {
	text = withoutLeadingJunk(text)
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
	name := string(root[1])
	if strings.EqualFold(name, "html") {
		return false
	}
	return isFeedRoot(name) || bytes.HasPrefix(start, []byte("<?xml")) || strings.Contains(contentType, "xml")
}

// parseXML is lenient, as feeds need: a flaw harms only the element that it is in.
// A document that is cut off is an error, which comes with the tree so far.
func parseXML(text []byte) (*html.Node, error) {
	root := &html.Node{Type: html.DocumentNode}
	source := withoutControls(lineNormalizer.Replace(string(withoutLeadingJunk(text))))
	reader := xmlReader{xmlBuilder: xmlBuilder{root: root, parent: root}, rest: source, missing: map[string]bool{}}
	for reader.rest != "" {
		reader.next()
		if reader.depth > maxXMLDepth {
			return root, fmt.Errorf("parse XML: more than %d open elements", maxXMLDepth)
		}
	}
	return root, reader.checkEnd()
}

// checkEnd returns an error if the document ended too soon.
func (b *xmlBuilder) checkEnd() error {
	last := b.root.LastChild
	if last != nil && last.Type != html.ElementNode {
		last = previousElement(last)
	}
	if last == nil {
		return errors.New("parse XML: the document ends before its first element")
	}
	if b.depth == 0 {
		return nil
	}
	// Servers also print junk after a whole feed.
	for n := previousElement(last); n != nil && !isFeedRoot(last.Data); n = previousElement(n) {
		if isFeedRoot(n.Data) {
			return nil
		}
	}
	return fmt.Errorf("parse XML: <%s> is never closed", b.parent.Namespace)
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
func (b *xmlBuilder) close(name string) {
	element := b.parent
	for element != b.root && element.Namespace != name {
		element = element.Parent
	}
	if element == b.root {
		return
	}
	for b.parent != element {
		endUnclosed(b.parent)
		b.parent = b.parent.Parent
		b.depth--
	}
	b.parent = element.Parent
	b.depth--
}

// endUnclosed moves out of an element without an end tag what was meant to follow it.
func endUnclosed(element *html.Node) {
	for n := firstFollower(element); n != nil; {
		next := n.NextSibling
		element.RemoveChild(n)
		element.Parent.AppendChild(n)
		n = next
	}
}

// firstFollower returns the first child that is not part of an unclosed element, or
// nil. An entry ends where the next one starts, and any other element at the next tag.
func firstFollower(element *html.Node) *html.Node {
	var firstElement *html.Node
	for child := range element.ChildNodes() {
		if child.Type != html.ElementNode {
			continue
		}
		if child.Data == element.Data {
			return child
		}
		firstElement = cmp.Or(firstElement, child)
	}
	previous := previousElement(element)
	repeatsEntry := previous != nil && previous.Data == element.Data && previous.FirstChild != previous.LastChild
	if repeatsEntry || slices.Contains([]string{"channel", "item", "entry", "url", "sitemap"}, element.Data) {
		return nil
	}
	return firstElement
}

// addText joins adjacent texts, as around CDATA, and drops text outside the root element.
func (b *xmlBuilder) addText(text string) {
	last := b.parent.LastChild
	if last != nil && last.Type == html.TextNode && len(last.Data) < maxJoinedText {
		last.Data += text
	} else if b.parent != b.root && text != "" {
		b.parent.AppendChild(&html.Node{Type: html.TextNode, Data: text})
	}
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
