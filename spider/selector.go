package spider

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// A Selector finds matches from a node, in document order, until yield returns
// false. It is safe for concurrent use.
type Selector func(from Node, yield func(Node) bool)

// First returns the first match. A JSON array is one match.
func (s Selector) First(from Node) (first Node, found bool) {
	s(from, func(n Node) bool {
		first = n
		found = true
		return false
	})
	return first, found
}

// All returns every match. A JSON array stands for its elements.
func (s Selector) All(from Node) (all Nodes) {
	s(from, func(n Node) bool {
		if n.kind != jsonNode || !strings.HasPrefix(n.value, "[") {
			all = append(all, n)
			return true
		}
		gjson.Parse(n.value).ForEach(func(_, element gjson.Result) bool {
			all = append(all, Node{page: n.page, kind: jsonNode, value: element.Raw})
			return true
		})
		return true
	})
	return all
}

// Then returns a selector that applies next to each match of s.
func (s Selector) Then(next Selector) Selector {
	return func(from Node, yield func(Node) bool) {
		more := true
		s(from, func(outer Node) bool {
			next(outer, func(inner Node) bool {
				more = yield(inner)
				return more
			})
			return more
		})
	}
}

// Doubt returns why the selector gives no match where the page may have a value,
// as in a script that cannot be parsed. It returns nil if there is no such reason.
func (s Selector) Doubt(from Node) error {
	from.page.doubt = nil
	if _, found := s.First(from); found {
		return nil
	}
	return from.page.doubt
}

// CompileJSON compiles a gjson path. A null is no match. In JavaScript the path
// is applied to each outermost object and array, and there is no match if they
// give different values or the value is an expression.
func CompileJSON(path string) (Selector, error) {
	switch {
	case strings.TrimSpace(path) == "":
		return nil, errors.New(`the JSON path is empty; "@this" is the whole value`)
	case jsonPathSyntax.MatchString(path):
		return nil, fmt.Errorf(`%q looks like JSONPath; write a gjson path such as "data.items.0.name" or "data.items.#.name"`, path)
	case !balanced(path):
		return nil, fmt.Errorf("the JSON path %q has an unclosed bracket or quote", path)
	}
	return func(from Node, yield func(Node) bool) {
		if value := from.jsonAt(path); value != "" {
			yield(Node{page: from.page, kind: jsonNode, value: value})
		}
	}, nil
}

// jsonPathSyntax matches $.a, a[0] and a[*], which are JSONPath and not gjson.
var jsonPathSyntax = regexp.MustCompile(`^\$($|[.\[])|\w\[(\d+|\*)\]`)

// CompileRe compiles a regular expression. Each match gives its first group,
// or the whole match if there is no group.
func CompileRe(pattern string) (Selector, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	group := min(re.NumSubexp(), 1)
	return func(from Node, yield func(Node) bool) {
		text := from.Text()
		// Most callers stop at the first match, so the others are sought only on demand.
		first := re.FindStringSubmatch(text)
		if first == nil || !yield(from.withText(first[group])) {
			return
		}
		for _, match := range re.FindAllStringSubmatch(text, -1)[1:] {
			if !yield(from.withText(match[group])) {
				return
			}
		}
	}, nil
}

// maxCachedSelectors keeps selectors built from page data from filling memory.
const maxCachedSelectors = 4096

var (
	selectorCache   sync.Map // from language and source to Selector
	cachedSelectors atomic.Int32
)

// selectAll returns every match of a selector, which it compiles once for all pages.
// A bad selector fails the page.
func (n Node) selectAll(language, source string, compile func(string) (Selector, error)) Nodes {
	if n.page == nil {
		return nil
	}
	key := [2]string{language, source}
	if selector, ok := selectorCache.Load(key); ok {
		return selector.(Selector).All(n)
	}
	selector, err := compile(source)
	if err != nil {
		n.page.fail(err)
		return nil
	}
	if cachedSelectors.Load() < maxCachedSelectors {
		cachedSelectors.Add(1)
		selectorCache.Store(key, selector)
	}
	return selector.All(n)
}

// maxSteps bounds the nodes that the selectors of one page may visit in their searches, to some seconds.
const maxSteps = 100_000_000

var errTooManySteps = errors.New("its selectors take too many steps on this page; make them narrower")

// spend counts steps, and reports whether the page has any left.
func (r *Response) spend(steps int) bool {
	r.steps += steps
	if r.steps > maxSteps {
		r.fail(errTooManySteps)
	}
	return r.steps <= maxSteps
}
