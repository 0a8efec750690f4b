package spider

import (
	"slices"

	"github.com/antchfx/xpath"
	"golang.org/x/net/html"
)

// walk returns the nodes that the path selects, in any order.
func (p *xpathPath) walk(start navigator) []navigator {
	if p.isAbsolute {
		start.MoveToRoot()
	}
	found := []navigator{start}
	for i := range p.steps {
		found = p.steps[i].from(found)
	}
	for i := range p.ofAll {
		found = p.ofAll[i].filter(start.page.inDocumentOrder(found))
	}
	return found
}

// An xpathWalk applies one step to each node of the step before.
type xpathWalk struct {
	*xpathStep
	found []navigator
	// seen has the nodes that earlier ones have led to. It is nil if there is only one to start from.
	seen map[*html.Node]bool
	// hasPositions says that what is selected depends on where the search starts.
	hasPositions bool
	candidates   []navigator
}

func (s *xpathStep) from(contexts []navigator) []navigator {
	w := xpathWalk{xpathStep: s}
	w.hasPositions = slices.ContainsFunc(s.predicates, func(p xpathPredicate) bool { return p.condition == nil })
	if len(contexts) > 1 {
		w.seen = map[*html.Node]bool{}
	}
	for _, context := range contexts {
		w.tellSkimmer(context)
		if s.isDeep {
			w.selectBelow(context)
		} else {
			w.selectFrom(context)
		}
	}
	return w.found
}

func (w *xpathWalk) tellSkimmer(context navigator) {
	switch {
	case w.isDeep || w.axis == "descendant":
		context.page.needAll(context.node, w.mark)
	case w.axis == "child":
		context.page.needContent(context.node)
	case w.axis == "following-sibling" || w.axis == "preceding-sibling":
		context.page.needContent(context.node.Parent)
	}
}

// isNew reports whether no earlier search has come to a node, and notes that this one has.
func (w *xpathWalk) isNew(n *html.Node) bool {
	if w.seen == nil {
		return true
	}
	wasSeen := w.seen[n]
	w.seen[n] = true
	return !wasSeen
}

// selectBelow is selectFrom for a node and each one below it.
func (w *xpathWalk) selectBelow(root navigator) {
	if w.seen[root.node] && w.axis == "attribute" {
		return
	}
	for at := root; at.node != nil; at.node = nextWithin(at.node, root.node) {
		at.mustSpend(1)
		if at.node.FirstChild != nil || w.axis == "attribute" {
			w.selectFrom(at)
		}
	}
}

func (w *xpathWalk) selectFrom(context navigator) {
	if w.axis == "attribute" {
		w.selectAttributes(context)
		return
	}
	w.candidates = w.candidates[:0]
	at := context
	for at.node = w.first(context.node); at.node != nil; at.node = w.next(at.node, context.node) {
		at.mustSpend(1)
		// Without positions, all siblings or ancestors after a known one are known too.
		if !w.hasPositions && !w.isNew(at.node) {
			if w.axis == "descendant" {
				continue
			}
			break
		}
		if w.passesTest(&at) {
			w.candidates = append(w.candidates, at)
		}
		if len(w.predicates) > 0 && w.predicates[0].isMetBy(len(w.candidates)) {
			break
		}
	}
	selected := w.candidates
	for i := range w.predicates {
		selected = w.predicates[i].filter(selected)
	}
	for _, one := range selected {
		if !w.hasPositions || w.isNew(one.node) {
			w.found = append(w.found, one)
		}
	}
}

func (w *xpathWalk) selectAttributes(at navigator) {
	if at.node.Type != html.ElementNode || !w.isNew(at.node) {
		return
	}
	for at.MoveToNextAttribute() {
		if w.test == "*" || at.name() == w.test {
			w.found = append(w.found, at)
		}
	}
}

// first and next go along the axis.
func (w *xpathWalk) first(context *html.Node) *html.Node {
	switch w.axis {
	case "child", "descendant":
		return context.FirstChild
	case "self":
		return context
	case "parent":
		return context.Parent
	default:
		return w.next(context, context)
	}
}

func (w *xpathWalk) next(n, context *html.Node) *html.Node {
	switch w.axis {
	case "child", "following-sibling":
		return n.NextSibling
	case "preceding-sibling":
		return n.PrevSibling
	case "descendant":
		return nextWithin(n, context)
	case "ancestor":
		return n.Parent
	default:
		return nil
	}
}

func (w *xpathWalk) passesTest(at *navigator) bool {
	switch w.test {
	case "node()":
		return at.node.Type != html.DoctypeNode && at.node.Type != html.RawNode
	case "text()":
		return at.node.Type == html.TextNode
	default:
		return at.node.Type == html.ElementNode && (w.test == "*" || at.name() == w.test)
	}
}

// isMetBy reports whether no candidate after that many can pass.
func (p *xpathPredicate) isMetBy(count int) bool {
	return p.condition == nil && !p.isFromLast && count >= p.number && (p.operator == "=" || p.operator[0] == '<')
}

// filter overwrites the candidates.
func (p *xpathPredicate) filter(candidates []navigator) []navigator {
	passed := candidates[:0]
	for i, candidate := range candidates {
		if p.passes(candidate, i+1, len(candidates)) {
			passed = append(passed, candidate)
		}
	}
	return passed
}

func (p *xpathPredicate) passes(at navigator, position, last int) bool {
	if p.condition != nil {
		compiled := p.condition.get()
		passes := compiled.Evaluate(new(at)).(*xpath.NodeIterator).MoveNext()
		p.condition.put(compiled)
		return passes
	}
	bound := p.number
	if p.isFromLast {
		bound = last - p.number
	}
	switch p.operator {
	case "=":
		return position == bound
	case "!=":
		return position != bound
	case "<":
		return position < bound
	case "<=":
		return position <= bound
	case ">":
		return position > bound
	default:
		return position >= bound
	}
}
