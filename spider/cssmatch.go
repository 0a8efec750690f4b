package spider

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// A matcher reports whether an element matches a CSS selector.
type matcher func(c matchContext, element *html.Node) bool

// A matchContext is what a match depends on besides the element.
type matchContext struct {
	page  *Response
	scope *html.Node // where the selection starts
	// outside is the nearest ancestor that combinators may not reach. As in Scrapy,
	// "div p" within an element needs the div to be within it too.
	outside *html.Node
	anchor  *html.Node // the element that :has is being tried on
}

func allOf(conditions []matcher) matcher {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return func(c matchContext, n *html.Node) bool {
		return !slices.ContainsFunc(conditions, func(match matcher) bool { return !match(c, n) })
	}
}

func anyOf(alternatives []matcher) matcher {
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	return func(c matchContext, n *html.Node) bool {
		return slices.ContainsFunc(alternatives, func(match matcher) bool { return match(c, n) })
	}
}

func not(match matcher) matcher {
	return func(c matchContext, n *html.Node) bool { return !match(c, n) }
}

// inWholePage lets a matcher see the ancestors of the scope.
func inWholePage(match matcher) matcher {
	return func(c matchContext, n *html.Node) bool {
		c.outside = nil
		return match(c, n)
	}
}

// combine joins two matchers by a combinator: a space, >, + or ~.
func combine(left matcher, combinator string, right matcher) matcher {
	amongSiblings := combinator == "+" || combinator == "~"
	step := parentElement
	if amongSiblings {
		step = previousElement
	}
	repeats := combinator == " " || combinator == "~"
	return func(c matchContext, n *html.Node) bool {
		if !right(c, n) {
			return false
		}
		if amongSiblings {
			c.page.needContent(n.Parent)
		}
		for other := step(n); other != nil && other != c.outside && c.page.spend(1); other = step(other) {
			if left(c, other) {
				return true
			}
			if !repeats {
				break
			}
		}
		return false
	}
}

func parentElement(n *html.Node) *html.Node {
	if n.Parent == nil || n.Parent.Type != html.ElementNode {
		return nil
	}
	return n.Parent
}

func previousElement(n *html.Node) *html.Node {
	n = n.PrevSibling
	for n != nil && n.Type != html.ElementNode {
		n = n.PrevSibling
	}
	return n
}

func isAnchor(c matchContext, n *html.Node) bool { return n == c.anchor }

// has is :has for one relative selector, which starts with the combinator.
func has(combinator string, relative matcher) matcher {
	amongSiblings := combinator == "+" || combinator == "~"
	return func(c matchContext, anchor *html.Node) bool {
		c.anchor = anchor
		first, holder := anchor.FirstChild, anchor
		if amongSiblings {
			first = anchor.NextSibling
			holder = anchor.Parent
		}
		c.page.needContent(holder)
		for n := first; n != nil && c.page.spend(1); n = nextWithin(n, holder) {
			if n.Type == html.ElementNode && relative(c, n) {
				return true
			}
		}
		return false
	}
}

// hasTag ignores case. Only SVG has names that the parser does not put in lower case.
func hasTag(name string) matcher {
	name = lowerASCII(name)
	if name == "*" {
		return func(matchContext, *html.Node) bool { return true }
	}
	return func(_ matchContext, n *html.Node) bool {
		return n.Data == name || (n.Namespace == "svg" && strings.EqualFold(n.Data, name))
	}
}

// hasClassOrID matches a class if the sign is a dot, and otherwise an id.
func hasClassOrID(sign, name string) matcher {
	test := attributeTest{name: "id", operator: "=", value: name}
	if sign == "." {
		test = attributeTest{name: "class", operator: "~=", value: name}
	}
	withCase := test.matcher()
	test.flag = "i"
	withoutCase := test.matcher()
	return func(c matchContext, n *html.Node) bool {
		if c.page.quirks {
			return withoutCase(c, n)
		}
		return withCase(c, n)
	}
}

// An attributeTest is a selector such as [name^=value i].
type attributeTest struct {
	name, operator, value, flag string
	anyNamespace                bool
}

// caselessAttributes are those whose values selectors compare without case on
// HTML elements, as the HTML standard lists them.
var caselessAttributes = strings.Fields(`accept accept-charset align alink axis bgcolor charset checked clear codetype color
	compact declare defer dir direction disabled enctype face frame hreflang http-equiv lang language link media method
	multiple nohref noresize noshade nowrap readonly rel rev rules scope scrolling selected shape target text type valign
	valuetype vlink`)

func (t attributeTest) matcher() matcher {
	caselessInHTML := t.flag == "" && slices.Contains(caselessAttributes, t.name)
	lowerValue := lowerASCII(t.value)
	return func(_ matchContext, n *html.Node) bool {
		for i := range n.Attr {
			attr := &n.Attr[i]
			isWanted := isNamed(attr, t.name) || (t.anyNamespace && attr.Key == t.name)
			if !isWanted {
				continue
			}
			if t.flag == "i" || (caselessInHTML && n.Namespace == "") {
				return compareValue(lowerASCII(attr.Val), t.operator, lowerValue)
			}
			return compareValue(attr.Val, t.operator, t.value)
		}
		return false
	}
}

// isNamed compares an attribute's whole name, such as xlink:href, without case.
func isNamed(attr *html.Attribute, name string) bool {
	// In XML, Namespace is the whole name (see xml.go).
	if attr.Namespace == "" || strings.EqualFold(attr.Namespace, attr.Key) {
		return len(attr.Key) == len(name) && strings.EqualFold(attr.Key, name)
	}
	return strings.EqualFold(attr.Namespace+":"+attr.Key, name)
}

func compareValue(value, operator, wanted string) bool {
	switch operator {
	case "=":
		return value == wanted
	case "~=":
		return strings.Contains(value, wanted) && slices.Contains(strings.FieldsFunc(value, isHTMLSpace), wanted)
	case "|=":
		return value == wanted || strings.HasPrefix(value, wanted+"-")
	case "^=":
		return wanted != "" && strings.HasPrefix(value, wanted)
	case "$=":
		return wanted != "" && strings.HasSuffix(value, wanted)
	case "*=":
		return wanted != "" && strings.Contains(value, wanted)
	default:
		return true
	}
}

func isHTMLSpace(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' || r == '\f' }

// lowerASCII leaves other letters as they are, as CSS does where it ignores case.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r | lowerCaseBit
		}
		return r
	}, text)
}
