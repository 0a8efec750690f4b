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
	var parts cssParts
	for _, source := range splitGroup(selector) {
		part, err := compileCSSPart(source)
		if err != nil {
			return nil, fmt.Errorf("bad CSS selector %q: %w", selector, err)
		}
		parts = append(parts, part)
	}
	return func(from Node, yield func(Node) bool) {
		scope := from.tree()
		root, cut := scope.element, scope.page.cut
		// Only a walk over the whole page can meet the open elements, or the cut.
		var open []*html.Node
		reachesCut := cut != nil && root == scope.page.tree
		if reachesCut {
			open = cut.open
		}
		for n := root; n != nil; n = nextWithin(n, root) {
			if len(open) > 0 && n == open[0] {
				open = open[1:]
				cut.tooShort = cut.tooShort || parts.any(func(p *cssPart) bool { return p.looksInside || p.covers(root, n) })
			}
			if (n.Type == html.ElementNode || n.Type == html.TextNode) && !parts.yieldAt(scope, n, yield) {
				reachesCut = false
				break
			}
		}
		if cut != nil && !cut.tooShort {
			cut.tooShort = parts.any(func(p *cssPart) bool { return p.looksAtLater || reachesCut && p.mayBeIn(cut.rest) })
		}
	}, nil
}

type cssParts []cssPart

func (parts cssParts) any(test func(*cssPart) bool) bool {
	for i := range parts {
		if test(&parts[i]) {
			return true
		}
	}
	return false
}

// yieldAt yields a node once however many parts match it, and reports whether to go on.
func (parts cssParts) yieldAt(scope Node, n *html.Node, yield func(Node) bool) bool {
	yielded := false
	for i := range parts {
		part := &parts[i]
		isNode := part.take == "" || part.take == "text"
		if (n.Type == html.TextNode) != (part.take == "text") || yielded && isNode {
			continue
		}
		if match, ok := part.read(scope, n); ok {
			if yielded = yielded || isNode; !yield(match) {
				return false
			}
		}
	}
	return true
}

// A cssPart is one of the selectors between commas.
type cssPart struct {
	elements cascadia.Sel // nil stands for the scope itself
	below    bool         // also take from the descendants of those
	take     string       // "", "text", "attr" or "html"
	attr     string
	footprint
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
	part.footprint = footprintOf(source)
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
