package spider

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// CompileCSS compiles a CSS selector, which may end in ::text (each of the
// element's own text nodes that is not blank), ::attr(name) or ::html. After a
// space, as in "div ::text", those apply to the element and all below it.
func CompileCSS(selector string) (Selector, error) {
	var parts []cssPart
	for _, source := range splitGroup(selector) {
		part, err := compileCSSPart(source)
		if err != nil {
			return nil, fmt.Errorf("bad CSS selector %q: %w", selector, err)
		}
		parts = append(parts, part)
	}
	return func(from Node, yield func(Node) bool) {
		scope := from.tree()
		root := scope.element
		for n := root; n != nil; n = nextWithin(n, root) {
			if n.Type != html.ElementNode && n.Type != html.TextNode {
				continue
			}
			yieldedElement := false
			for i := range parts {
				part := &parts[i]
				if (n.Type == html.TextNode) != (part.take == "text") || yieldedElement && part.take == "" {
					continue
				}
				match, ok := part.read(scope, n)
				if !ok {
					continue
				}
				if !yield(match) {
					return
				}
				if n.Type == html.TextNode {
					break
				}
				yieldedElement = yieldedElement || part.take == ""
			}
		}
	}, nil
}

// A cssPart is one of the selectors between commas.
type cssPart struct {
	elements cascadia.Sel // nil stands for the scope itself
	below    bool         // also take from the descendants of those
	take     string       // "", "text", "attr" or "html"
	attr     string
}

var (
	pseudoElement = regexp.MustCompile(`(?s)^(.*?)(\s+\*?)?::(?:(text|html)|(attr)\(\s*["']?([^"'()\s]+)["']?\s*\))$`)
	containsText  = regexp.MustCompile(`:contains\(\s*(?:"([^"\\]*)"|'([^'\\]*)'|([^"'()\s\\]+))\s*\)`)
)

func compileCSSPart(source string) (part cssPart, err error) {
	source = strings.TrimSpace(source)
	if strings.HasPrefix(source, "/") || strings.HasPrefix(source, "./") {
		return part, fmt.Errorf("it looks like XPath; write { xpath = %q }", source)
	}
	if match := pseudoElement.FindStringSubmatch(source); match != nil {
		source, part.below, part.take, part.attr = match[1], match[2] != "", match[3]+match[4], match[5]
		if strings.TrimRight(source, ">+~") != source {
			source, part.below = source+" *", false
		}
		if source == "" {
			part.below = true
			return part, nil
		}
	}
	part.elements, err = cascadia.Parse(containsText.ReplaceAllStringFunc(source, caseSensitiveContains))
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

func splitGroup(selector string) (parts []string) {
	start := 0
	scanOutside(selector, func(i int) {
		if selector[i] == ',' {
			parts, start = append(parts, selector[start:i]), i+1
		}
	})
	return append(parts, selector[start:])
}

func (p *cssPart) read(scope Node, n *html.Node) (Node, bool) {
	switch p.take {
	case "text":
		if !p.covers(scope.element, n.Parent) {
			return Node{}, false
		}
		text := strings.TrimSpace(n.Data)
		return scope.at(n.Parent).Holding(text), text != ""
	case "attr":
		value, ok := attribute(n, p.attr)
		return scope.at(n).Holding(value), ok && p.covers(scope.element, n)
	}
	if !p.covers(scope.element, n) {
		return Node{}, false
	}
	if p.take == "html" {
		return scope.at(n).Holding(scope.at(n).HTML()), true
	}
	return scope.at(n), true
}

func (p *cssPart) covers(root, n *html.Node) bool {
	if p.elements == nil {
		return true
	}
	for !p.matches(root, n) {
		if !p.below || n == root {
			return false
		}
		n = n.Parent
	}
	return true
}

// matches hides the ancestors of root from a second look at each match: in
// Scrapy "div p" within an element needs the div to be within it too. The
// stand-in parent keeps :nth-child working on root.
func (p *cssPart) matches(root, n *html.Node) bool {
	parent := root.Parent
	if parent == nil {
		return p.elements.Match(n)
	}
	if !p.elements.Match(n) {
		return false
	}
	root.Parent = &html.Node{Type: html.ElementNode, FirstChild: parent.FirstChild, LastChild: parent.LastChild}
	defer func() { root.Parent = parent }()
	return p.elements.Match(n)
}
