package learn

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A candidate is a field that may give the wanted values. Its cost says how brittle it looks.
type candidate struct {
	Field
	cost   float64
	family family
	// seed is the index of the sample that suggested it.
	seed int
}

// A family is a way to find a value. Candidates of one family tend to fail together.
type family int

const (
	byName family = iota
	byPosition
	byLabel
	byTextBefore
	byJSON
	byPattern
	families
)

// cheapest sorts candidates by cost, and returns up to limit of them, each once.
func cheapest(candidates []candidate, limit int) (kept []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) })
	seen := map[Field]bool{}
	for _, c := range candidates {
		if !seen[c.Field] && len(kept) < limit {
			seen[c.Field] = true
			kept = append(kept, c)
		}
	}
	return kept
}

// An anchor is a step on an ancestor. Distance is 0 for the parent.
type anchor struct {
	step
	distance int
}

// maxAnchorDistance bounds how far up a selector may start.
const maxAnchorDistance = 14

// anchorsOf lists steps on an element's ancestors, whose costs are what they add to a selector.
func anchorsOf(element, root *html.Node, field string) (anchors []anchor) {
	around := ancestors(element, root)
	for distance, ancestor := range around[:min(len(around), maxAnchorDistance)] {
		if ancestor.DataAtom == atom.Body || ancestor.DataAtom == atom.Html {
			break
		}
		steps := stepsFor(ancestor, field)
		for _, s := range steps[:min(len(steps), 3)] {
			s.cost = 0.4*s.cost + 0.02*float64(distance)
			anchors = append(anchors, anchor{s, distance})
		}
	}
	return anchors
}

// cssCandidates suggests CSS selectors that match an element from the root of its scope.
func cssCandidates(element, root *html.Node, field string) (candidates []candidate) {
	add := func(css string, cost float64, by family) {
		candidates = append(candidates, candidate{Field: Field{CSS: css}, cost: cost, family: by})
	}
	if element == root {
		add(":scope", 0.9, byName)
		return candidates
	}
	anchors := anchorsOf(element, root, field)
	addAnchored := func(s step, by family, nearest int) {
		add(s.css, s.cost, by)
		for _, a := range anchors {
			if a.distance < nearest {
				continue
			}
			// A bare tag is as good as the name around it, if that is near.
			cost := s.cost + a.cost
			if s.cost >= 1.5 && s.cost <= 2 && a.distance <= 1 && by == byName {
				cost = min(cost, a.cost/0.4+0.5)
			}
			add(a.css+" "+s.css, cost, by)
			if a.distance == nearest {
				add(a.css+" > "+s.css, cost+0.15, by)
			}
		}
	}
	own := stepsFor(element, field)
	for _, s := range own {
		addAnchored(s, byName, 0)
	}
	for _, s := range placedSteps(element) {
		addAnchored(s, byPosition, 0)
	}
	nearby := slices.Concat(own[:min(len(own), 2)], placedSteps(element))
	for _, s := range nearby {
		if before := elementBefore(element); before != nil {
			sibling := stepsFor(before, field)[0]
			addAnchored(step{css: sibling.css + " + " + s.css, cost: s.cost + 0.4*sibling.cost + 0.4}, byPosition, 0)
		}
		if parent := element.Parent; isElement(parent) && parent != root {
			for _, p := range append(placedSteps(parent), stepsFor(parent, field)[0]) {
				addAnchored(step{css: p.css + " > " + s.css, cost: s.cost + 0.5*p.cost}, byPosition, 1)
			}
		}
	}
	return append(candidates, chains(element, root, field)...)
}

// chains spell out every position from a named ancestor down, which is the last resort.
func chains(element, root *html.Node, field string) (candidates []candidate) {
	path := ""
	cost := 2.0
	for _, n := range append([]*html.Node{element}, ancestors(element, root)...) {
		if named := stepsFor(n, field)[0]; path != "" && (named.css != tagStep(n).css || n.DataAtom == atom.Body) {
			candidates = append(candidates, candidate{Field: Field{CSS: named.css + path}, cost: cost + 0.4*named.cost, family: byPosition})
		}
		s := tagStep(n)
		cost += 0.2
		if placed := placedSteps(n); placed != nil {
			s = placed[0]
			cost += 0.5
		}
		path = " > " + s.css + path
	}
	if isElement(root) {
		candidates = append(candidates, candidate{Field: Field{CSS: ":scope" + path}, cost: cost, family: byPosition})
	}
	return candidates
}

// locators suggests the selectors whose match is a spot. With many set, they are meant to match its like too.
func locators(scope *Scope, at *spot, field string, many bool) []candidate {
	root := scope.root()
	switch at.kind {
	case inURL:
		return []candidate{{Field: Field{Value: "{url}"}, cost: 0.9, family: byPattern}}
	case inJSON:
		return jsonCandidates(scope, at, field, many)
	case inAttribute:
		cost := 0.5 - namesake(field, at.attribute)
		if at.attribute == "content" || at.attribute == "href" || at.attribute == "src" || at.attribute == "datetime" {
			cost = 0.25
		}
		return withEnding(cssCandidates(at.node, root, field), "::attr("+at.attribute+")", cost)
	case inTextNode:
		return slices.Concat(textNodeCandidates(at.node, root, field), labelCandidates(scope, at, field))
	default:
		candidates := cssCandidates(at.node, root, field)
		if onlyWraps(at.node) {
			// On other pages a wrapper often holds more, such as a former price.
			for i := range candidates {
				candidates[i].cost += 0.45
			}
		}
		return slices.Concat(candidates, labelCandidates(scope, at, field))
	}
}

// onlyWraps reports whether an element's one text belongs to an element inside it.
func onlyWraps(element *html.Node) bool {
	return countTexts(element) == 1 && !slices.ContainsFunc(slices.Collect(element.ChildNodes()), isFilledText)
}

// withEnding adds a pseudo-element to each selector.
func withEnding(candidates []candidate, ending string, cost float64) []candidate {
	for i := range candidates {
		candidates[i].CSS = strings.TrimSuffix(candidates[i].CSS, ":scope") + ending
		candidates[i].cost += cost
	}
	return candidates
}

// textNodeCandidates suggests selectors for one of an element's own texts.
func textNodeCandidates(text, root *html.Node, field string) (candidates []candidate) {
	parent := text.Parent
	at := 0
	for n := text; n != nil; n = n.PrevSibling {
		if isFilledText(n) {
			at++
		}
	}
	if at == 1 {
		return withEnding(cssCandidates(parent, root, field), "::text", 0.3)
	}
	starts := []step{{xpath: ".", cost: 1}}
	if parent != root {
		starts = xpathsTo(parent, root, field)
	}
	for _, s := range starts {
		for _, which := range []string{strconv.Itoa(at), "last()"} {
			xpath := s.xpath + "/text()[normalize-space()][" + which + "]"
			candidates = append(candidates, candidate{Field: Field{XPath: xpath}, cost: s.cost + 1.2, family: byPosition})
		}
	}
	return candidates
}

// xpathsTo returns a few XPath expressions for an element, which start at the root of its scope.
func xpathsTo(element, root *html.Node, field string) (paths []step) {
	anchors := anchorsOf(element, root, field)
	slices.SortStableFunc(anchors, func(a, b anchor) int { return cmp.Compare(a.cost, b.cost) })
	own := stepsFor(element, field)
	for _, s := range slices.Concat(own[:min(len(own), 2)], placedSteps(element)) {
		paths = append(paths, step{xpath: ".//" + s.xpath, cost: s.cost})
		for _, a := range anchors[:min(len(anchors), 4)] {
			paths = append(paths, step{xpath: ".//" + a.xpath + "//" + s.xpath, cost: s.cost + a.cost})
		}
	}
	return paths
}

// outsideLocators suggests XPath expressions that lead from a scope's element to a spot beside it,
// which is in the element around or next to it that the axis names.
func outsideLocators(axis string, holder *html.Node, at *spot, field string) (candidates []candidate) {
	starts := []step{{xpath: ".", cost: 0.8}}
	if at.element() != holder {
		starts = xpathsTo(at.element(), holder, field)
	}
	ending := map[spotKind]string{inTextNode: "/text()", inAttribute: "/@" + at.attribute}[at.kind]
	for _, s := range starts {
		xpath := axis + strings.TrimPrefix(s.xpath, ".") + ending
		candidates = append(candidates, candidate{Field: Field{XPath: xpath}, cost: s.cost + 0.1*float64(len(ending)), family: byName})
	}
	return candidates
}
