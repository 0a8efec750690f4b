package spider

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/base/prune"
)

// CompileCSS compiles a CSS selector, which may end in ::text (each of the
// element's own text nodes that is not blank), ::attr(name) or ::html. After a
// space, as in "div ::text", those apply to the element and all below it.
func CompileCSS(selector string) (Selector, error) {
	var parts cssParts
	for _, source := range splitGroup(selector) {
		part, err := compileCSSPart(source)
		if err != nil {
			return nil, fmt.Errorf("bad CSS selector %q: %w", selector, err)
		}
		parts = append(parts, part)
	}
	return parts.find, nil
}

// cssParts is a selector list, such as "h1, h2".
type cssParts []cssPart

// find is the list's Selector.
func (parts cssParts) find(from Node, yield func(Node) bool) {
	scope := from.tree()
	root := scope.element
	for i := range parts {
		scope.page.needAll(root, parts[i].mark)
	}
	for n := root; n != nil; n = nextWithin(n, root) {
		isContent := n.Type == html.ElementNode || n.Type == html.TextNode
		if isContent && !parts.yieldAt(scope, n, yield) {
			return
		}
	}
}

// yieldAt yields a node once however many parts match it, and reports whether to go on.
func (parts cssParts) yieldAt(scope Node, n *html.Node, yield func(Node) bool) bool {
	isText := n.Type == html.TextNode
	yieldedNode := false
	for i := range parts {
		part := &parts[i]
		wantsText := part.pseudo == "text"
		if isText != wantsText {
			continue
		}
		// An attribute or the markup is a match apart from the node itself.
		givesNode := wantsText || part.pseudo == ""
		if givesNode && yieldedNode {
			continue
		}
		match, ok := part.read(scope, n)
		if !ok {
			continue
		}
		yieldedNode = yieldedNode || givesNode
		if !yield(match) {
			return false
		}
	}
	return true
}

// A cssPart is one of the selectors between commas.
type cssPart struct {
	elements    matcher // nil stands for the scope itself
	descendants bool    // the pseudo-element also applies to all below those elements
	pseudo      string  // the pseudo-element: "", "text", "attr" or "html"
	attr        string  // the name in ::attr(name)
	// mark is on each element that it matches, or on an ancestor of that.
	mark prune.Mark
}

var (
	// pseudoElement captures the selector, the space after it, text or html, attr, and the attribute's name.
	pseudoElement = regexp.MustCompile(`(?s)^(.*?)(\s+\*?)?::(?:(text|html)|(attr)\(\s*["']?([^"'()\s]+)["']?\s*\))$`)
	// containsText captures the argument of :contains, in double, single or no quotes.
	containsText = regexp.MustCompile(`:contains\(\s*(?:"([^"\\]*)"|'([^'\\]*)'|([^"'()\s\\]+))\s*\)`)
)

func compileCSSPart(source string) (part cssPart, err error) {
	source = strings.TrimSpace(source)
	if strings.HasPrefix(source, "/") || strings.HasPrefix(source, "./") {
		return part, fmt.Errorf("it looks like XPath; write { xpath = %q }", source)
	}
	if match := pseudoElement.FindStringSubmatch(source); match != nil {
		source = match[1]
		part.descendants = match[2] != ""
		part.pseudo = match[3] + match[4]
		part.attr = match[5]
		if endsInCombinator := strings.TrimRight(source, ">+~") != source; endsInCombinator {
			// "div > ::text" means "div > *::text".
			source += " *"
			part.descendants = false
		}
		if source == "" {
			part.descendants = true
			return part, nil
		}
	}
	part.elements, part.mark, err = parseCSS(containsText.ReplaceAllStringFunc(source, caseSensitiveContains))
	if err != nil && strings.Contains(source, "::") {
		err = fmt.Errorf("%w; a selector may end in ::text, ::attr(name) or ::html", err)
	}
	return part, err
}

// caseSensitiveContains rewrites :contains, which ignores case in cascadia.
func caseSensitiveContains(call string) string {
	match := containsText.FindStringSubmatch(call)
	pattern := "(?:"
	for _, r := range match[1] + match[2] + match[3] {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			pattern += string(r)
		} else {
			pattern += fmt.Sprintf(`\x{%x}`, r)
		}
	}
	return ":matches(" + pattern + "))"
}

// splitGroup splits a selector list at its commas.
func splitGroup(selector string) (parts []string) {
	start := 0
	scanOutside(selector, func(i int) {
		if selector[i] == ',' {
			parts = append(parts, selector[start:i])
			start = i + 1
		}
	})
	return append(parts, selector[start:])
}

// read returns the match that the part makes of a node, if any.
func (p *cssPart) read(scope Node, n *html.Node) (Node, bool) {
	switch p.pseudo {
	case "text":
		if !p.covers(scope, n.Parent) {
			return Node{}, false
		}
		text := strings.TrimSpace(n.Data)
		return scope.withElement(n.Parent).withText(text), text != ""
	case "attr":
		value, ok := attribute(n, p.attr)
		return scope.withElement(n).withText(value), ok && p.covers(scope, n)
	}
	if !p.covers(scope, n) {
		return Node{}, false
	}
	if p.pseudo == "html" {
		return scope.withElement(n).withText(scope.withElement(n).HTML()), true
	}
	return scope.withElement(n), true
}

// covers reports whether the part applies to n: n matches, or the part takes in
// descendants and an ancestor of n within the scope matches.
func (p *cssPart) covers(scope Node, n *html.Node) bool {
	if p.elements == nil {
		return true
	}
	root := scope.element
	context := matchContext{page: scope.page, scope: root, outside: root.Parent}
	for n.Type != html.ElementNode || !p.elements(context, n) {
		if !p.descendants || n == root {
			return false
		}
		n = n.Parent
	}
	return true
}
