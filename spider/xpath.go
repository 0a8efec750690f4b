package spider

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/antchfx/xpath"
	"golang.org/x/net/html"
)

// CompileXPath compiles an XPath 1.0 expression, which may use Scrapy's
// has-class(). Texts and attributes are trimmed, and blank text nodes are no
// match. A string, number or boolean result is one match.
func CompileXPath(expression string) (Selector, error) {
	source := hasClass.ReplaceAllString(expression, `contains(concat(" ", normalize-space(@class), " "), " ${1}${2} ")`)
	source = sortGroups(source)
	if err := checkXPath(source); err != nil {
		return nil, fmt.Errorf("bad XPath %q: %w", expression, err)
	}
	path := parseXPath(source)
	pool := newXPathPool(source)
	return func(from Node, yield func(Node) bool) {
		matches, err := evaluate(path, pool, from.tree())
		if err != nil {
			from.page.fail(fmt.Errorf("XPath %q: %w", expression, err))
			return
		}
		for _, match := range matches {
			if !yield(match) {
				return
			}
		}
	}, nil
}

// An xpathPool has compiled copies of one expression, since each keeps state while it runs.
type xpathPool struct{ pool sync.Pool }

func newXPathPool(source string) *xpathPool {
	return &xpathPool{sync.Pool{New: func() any { return xpath.MustCompile(source) }}}
}

func (p *xpathPool) get() *xpath.Expr { return p.pool.Get().(*xpath.Expr) }

func (p *xpathPool) put(compiled *xpath.Expr) { p.pool.Put(compiled) }

var hasClass = regexp.MustCompile(`has-class\(\s*(?:"([^"']+)"|'([^"']+)')\s*\)`)

// parenthesis matches a string, an opening parenthesis with the name before it, or
// a closing one with the start of a predicate after it.
var parenthesis = regexp.MustCompile(`"[^"]*"|'[^']*'|(?:[\w-]+\s*)?\(|\)(?:\s*\[)?`)

// sortGroups makes a predicate count in document order, as in (//div/p)[2]. The
// library sorts only unions, so each such group is united with an empty node-set.
func sortGroups(source string) string {
	var isGroup []bool // for each open parenthesis, whether it is not a function's
	return parenthesis.ReplaceAllStringFunc(source, func(token string) string {
		if name, opens := strings.CutSuffix(token, "("); opens {
			isGroup = append(isGroup, slices.Contains([]string{"", "and", "or", "div", "mod"}, strings.TrimSpace(name)))
			return token
		}
		if token[0] != ')' || len(isGroup) == 0 {
			return token
		}
		closesGroup := isGroup[len(isGroup)-1]
		isGroup = isGroup[:len(isGroup)-1]
		if closesGroup && strings.HasSuffix(token, "[") {
			return " | self::node()[false()]" + token
		}
		return token
	})
}

// checkXPath finds the faults of an expression, including some that the library accepts.
func checkXPath(source string) (err error) {
	defer recoverInto(&err)
	if !balanced(source) {
		return errors.New("a bracket or quote is not closed")
	}
	if _, err := xpath.Compile(source); err != nil {
		return err
	}
	// The library stops at the first token that it cannot use.
	if _, err := xpath.Compile("(" + source + ")"); err != nil {
		return errors.New("there is text after the end of the expression")
	}
	return nil
}

// recoverInto, when deferred, turns a panic into an error. The library panics on some inputs.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// evaluate runs an expression from an element, and returns its result as matches. Path may be nil.
func evaluate(path *xpathPath, pool *xpathPool, scope Node) (matches Nodes, err error) {
	defer recoverInto(&err)
	start := navigator{page: scope.page, node: scope.element, attr: -1, xml: scope.kind == xmlNode}
	if path != nil {
		found := path.walk(start)
		if path.isCounted {
			return Nodes{scope.withText(strconv.Itoa(len(found)))}, nil
		}
		return nodeSetMatches(found, scope), nil
	}
	compiled := pool.get()
	switch result := compiled.Evaluate(&start).(type) {
	case *xpath.NodeIterator:
		var found []navigator
		for result.MoveNext() {
			found = append(found, *result.Current().(*navigator))
		}
		matches = nodeSetMatches(found, scope)
	case string:
		if text := strings.TrimSpace(result); text != "" {
			matches = Nodes{scope.withText(text)}
		}
	case float64:
		if !math.IsNaN(result) && !math.IsInf(result, 0) {
			matches = Nodes{scope.withText(strconv.FormatFloat(result, 'f', -1, 64))}
		}
	case bool:
		matches = Nodes{{page: scope.page, kind: jsonNode, value: strconv.FormatBool(result)}}
	}
	pool.put(compiled)
	return matches, nil
}

// nodeSetMatches gives elements as they are, and all other nodes as texts.
func nodeSetMatches(found []navigator, scope Node) (matches Nodes) {
	for _, at := range scope.page.inDocumentOrder(found) {
		isAttribute := at.attr >= 0
		if !isAttribute && (at.node.Type == html.ElementNode || at.node.Type == html.DocumentNode) {
			scope.page.needContent(at.node)
			matches = append(matches, scope.withElement(at.node))
			continue
		}
		if text := strings.TrimSpace(at.Value()); text != "" || isAttribute {
			at.MoveToParent()
			matches = append(matches, scope.withElement(at.node).withText(text))
		}
	}
	return matches
}

// inDocumentOrder sorts and deduplicates, which the library does not do for
// unions, reverse axes and nested matches.
func (r *Response) inDocumentOrder(found []navigator) []navigator {
	if len(found) < 2 {
		return found
	}
	if _, numbered := r.order[found[0].node]; !numbered {
		if r.order == nil {
			r.order = map[*html.Node]int{}
		}
		top := found[0]
		top.MoveToRoot()
		for n := top.node; n != nil; n = nextWithin(n, top.node) {
			r.order[n] = len(r.order)
		}
	}
	slices.SortFunc(found, func(a, b navigator) int {
		return cmp.Or(cmp.Compare(r.order[a.node], r.order[b.node]), cmp.Compare(a.attr, b.attr))
	})
	return slices.Compact(found)
}
