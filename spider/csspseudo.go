package spider

import (
	"strconv"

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
func isEmpty(_ matchContext, n *html.Node) bool {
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

func isChecked(_ matchContext, n *html.Node) bool {
	if n.DataAtom == atom.Option {
		return isShownOption(n)
	}
	kind, _ := attribute(n, "type")
	kind = lowerASCII(kind)
	return n.DataAtom == atom.Input && hasAttribute(n, "checked") && (kind == "checkbox" || kind == "radio")
}

// isShownOption reports whether an option is selected once the page has loaded. A
// drop-down list selects its last option that says so, or else its first enabled one.
func isShownOption(option *html.Node) bool {
	list := option.Parent
	for list != nil && list.DataAtom != atom.Select {
		list = list.Parent
	}
	if list == nil || hasAttribute(list, "multiple") {
		return hasAttribute(option, "selected")
	}
	size, _ := attribute(list, "size")
	rows, _ := strconv.Atoi(size) // A list without a valid size is a drop-down.
	var shown *html.Node
	for n := list; n != nil; n = nextWithin(n, list) {
		if n.DataAtom != atom.Option {
			continue
		}
		isDefault := shown == nil && rows <= 1 && !isDisabledOption(n)
		if isDefault || hasAttribute(n, "selected") {
			shown = n
		}
	}
	return shown == option
}

func isDisabledOption(option *html.Node) bool {
	return hasAttribute(option, "disabled") || (option.Parent.DataAtom == atom.Optgroup && hasAttribute(option.Parent, "disabled"))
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
