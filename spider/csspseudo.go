package spider

import (
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// pseudoClasses are those that cascadia lacks, or matches otherwise than a browser.
var pseudoClasses = map[string]matcher{"empty": isEmpty, "scope": isScope, "checked": isChecked}

// pseudoClassDefinitions are more of those, which other selectors can express.
var pseudoClassDefinitions = map[string]string{
	"link":     ":any-link",
	"any-link": "a[*|href], area[href]",
	"required": ":is(input:not([type=hidden], [type=range], [type=color], [type=submit], [type=image], [type=reset], [type=button]), " +
		"select, textarea)[required]",
	"optional": ":is(button, input, select, textarea):not(:required)",
	"enabled":  ":is(button, input, select, textarea, fieldset, optgroup, option):not(:disabled)",
	"disabled": ":is(button, input, select, textarea, fieldset, optgroup, option)[disabled], optgroup[disabled] > option, " +
		"select[disabled] :is(optgroup, option), :is(button, input, select, textarea, fieldset, optgroup, option)" +
		":is(fieldset[disabled] > *, fieldset[disabled] > :not(legend:first-of-type) *)",
}

// isEmpty counts white space as content, but not comments.
func isEmpty(c matchContext, n *html.Node) bool {
	c.page.needContent(n)
	for child := range n.ChildNodes() {
		if child.Type == html.ElementNode || child.Type == html.TextNode {
			return false
		}
	}
	return true
}

// isScope matches the root element when a selection starts at the page.
func isScope(c matchContext, n *html.Node) bool {
	return n == c.scope || (c.scope.Type == html.DocumentNode && n.Parent == c.scope)
}

func hasAttribute(n *html.Node, name string) bool {
	_, found := attribute(n, name)
	return found
}

func isChecked(c matchContext, n *html.Node) bool {
	c.page.needWhole()
	if n.DataAtom == atom.Option {
		return isSelected(n)
	}
	return c.page.isChecked(n)
}

// hasLanguage goes by the nearest lang attribute.
func hasLanguage(wanted string) matcher {
	wanted = lowerASCII(wanted)
	return func(_ matchContext, n *html.Node) bool {
		for ; n != nil; n = n.Parent {
			if language, found := attribute(n, "lang"); found {
				return compareValue(lowerASCII(language), "|=", wanted)
			}
		}
		return false
	}
}
