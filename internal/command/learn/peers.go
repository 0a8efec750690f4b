package learn

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// peersOf returns the elements that play the same part on the page as one does, such as the
// rows of its list. They are reached by the same kind of path, and are built alike.
func peersOf(element *html.Node) []*html.Node {
	path := append([]*html.Node{element}, ancestors(element, nil)...)
	level := []*html.Node{path[len(path)-1].Parent}
	for _, model := range slices.Backward(path) {
		var build buildOf
		var next []*html.Node
		for _, parent := range level {
			for child := range parent.ChildNodes() {
				if child == model || (isElement(child) && isPeer(child, model, &build, model == element)) {
					next = append(next, child)
				}
			}
		}
		level = next
	}
	return level
}

// A buildOf is the set of kinds of elements that an element holds. It is nil until it is needed.
type buildOf map[string]bool

func newBuild(element *html.Node) buildOf {
	const mostLookedAt = 300
	build := buildOf{}
	looked := 0
	for n := range element.Descendants() {
		if isElement(n) {
			first, _, _ := strings.Cut(attr(n, "class"), " ")
			build[n.Data+"."+first] = true
			looked++
		}
		if looked == mostLookedAt {
			break
		}
	}
	return build
}

// overlap is the share of two builds' kinds that both have.
func (b buildOf) overlap(other buildOf) float64 {
	if len(b)+len(other) == 0 {
		return 1
	}
	shared := 0
	for kind := range b {
		if other[kind] {
			shared++
		}
	}
	return float64(2*shared) / float64(len(b)+len(other))
}

func isPeer(element, model *html.Node, build *buildOf, isRow bool) bool {
	if element.Data != model.Data {
		return false
	}
	classes := classesOf(model)
	hasClass := func(class string) bool { return slices.Contains(classes, class) }
	sharesName := slices.ContainsFunc(classesOf(element), hasClass)
	bothNameless := len(classes) == 0 && len(classesOf(element)) == 0
	sameID := digitsAndRest.ReplaceAllString(attr(element, "id"), "") == digitsAndRest.ReplaceAllString(attr(model, "id"), "")
	if !isRow && !sameID && !sharesName {
		return false
	}
	if *build == nil {
		*build = newBuild(model)
	}
	overlap := build.overlap(newBuild(element))
	switch {
	case sharesName:
		return overlap >= 0.3
	case bothNameless:
		return overlap >= 0.5
	default:
		// Rows may be told apart as odd and even, or as on sale.
		return overlap >= 0.7 && (len(*build) > 0 || element.DataAtom == atom.Li)
	}
}
