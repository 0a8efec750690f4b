package spider

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// ReadableText returns the text as a reader sees it: a line for each paragraph, row or <br>, a tab
// between cells, and no gap where inline markup ends. A JSON string is read as HTML if it has tags.
func (n Node) ReadableText() string {
	element := n.Element()
	if element == nil || (n.Tag() == "" && n.kind != pageNode) {
		text := n.Text()
		if value, isText := n.Value().(string); isText {
			text = value
		}
		if !strings.Contains(text, "</") && !strings.Contains(text, "<br") && !strings.Contains(text, "<p>") {
			return strings.TrimSpace(text)
		}
		var err error
		if element, err = html.Parse(strings.NewReader(text)); err != nil {
			return text
		}
	}
	var w readableWriter
	w.children(element, element.DataAtom == atom.Pre)
	return w.text.String()
}

// A readableWriter holds back white space until more text follows it.
type readableWriter struct {
	text strings.Builder
	gap  string
}

func (w *readableWriter) children(parent *html.Node, keepsSpace bool) {
	for child := range parent.ChildNodes() {
		if child.Type == html.TextNode {
			w.write(child.Data, keepsSpace)
		} else if child.Type == html.ElementNode && isShown(child) {
			w.element(child, keepsSpace)
		}
	}
}

func isShown(element *html.Node) bool {
	switch element.DataAtom {
	case atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Head, atom.Iframe, atom.Rp:
		return false
	}
	for _, attribute := range element.Attr {
		isHiddenStyle := attribute.Key == "style" && strings.Contains(strings.ReplaceAll(attribute.Val, " ", ""), "display:none")
		if attribute.Key == "hidden" || isHiddenStyle {
			return false
		}
	}
	return true
}

func (w *readableWriter) element(element *html.Node, keepsSpace bool) {
	switch element.DataAtom {
	case atom.Td, atom.Th:
		w.cell(element, keepsSpace)
	case atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Br, atom.Caption, atom.Center, atom.Dd, atom.Details, atom.Div,
		atom.Dl, atom.Dt, atom.Fieldset, atom.Figcaption, atom.Figure, atom.Footer, atom.Form, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5,
		atom.H6, atom.Header, atom.Hr, atom.Li, atom.Main, atom.Nav, atom.Ol, atom.Option, atom.P, atom.Pre, atom.Section, atom.Summary,
		atom.Table, atom.Tr, atom.Ul:
		w.endLine()
		w.children(element, keepsSpace || element.DataAtom == atom.Pre)
		w.endLine()
	default:
		w.children(element, keepsSpace)
	}
}

func (w *readableWriter) cell(cell *html.Node, keepsSpace bool) {
	// A cell that lays out a page holds a whole text, and not a value.
	const longestValue = 200
	var inner readableWriter
	inner.children(cell, keepsSpace)
	text := inner.text.String()
	isFirst := true
	for sibling := cell.PrevSibling; sibling != nil && isFirst; sibling = sibling.PrevSibling {
		isFirst = sibling.Type != html.ElementNode
	}
	if !isFirst {
		w.gap = strings.TrimRight(w.gap, " ") + "\t"
	}
	hasNeighbour := !isFirst || elementAfter(cell) != nil
	if hasNeighbour && len(text) <= longestValue && !strings.Contains(text, "\t") {
		text = strings.ReplaceAll(text, "\n", " ")
	}
	w.put(text)
}

func (w *readableWriter) endLine() { w.gap = "\n" }

func (w *readableWriter) put(text string) {
	if text == "" {
		return
	}
	if w.text.Len() > 0 {
		w.text.WriteString(w.gap)
	}
	w.gap = ""
	w.text.WriteString(text)
}

func (w *readableWriter) write(text string, keepsSpace bool) {
	if keepsSpace {
		trimmed := strings.TrimRight(text, " \t\n")
		w.put(trimmed)
		w.gap += text[len(trimmed):]
		return
	}
	space := func() {
		if w.gap == "" {
			w.gap = " "
		}
	}
	if strings.TrimLeftFunc(text, unicode.IsSpace) != text {
		space()
	}
	w.put(strings.Join(strings.Fields(text), " "))
	if strings.TrimRightFunc(text, unicode.IsSpace) != text {
		space()
	}
}
