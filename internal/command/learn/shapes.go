package learn

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// Some fields are not a text that stands on the page, and are sought in their own ways.

// suggestPairs proposes the elements around a value of an object that `pairs` gave.
func (g *Goal) suggestPairs(sample Sample) (candidates []candidate) {
	root := sample.Scope.root()
	text := Goal{Zone: g.Zone}
	for _, value := range sample.Value.Get("@values").Array() {
		for _, found := range text.findFirst(sample.Scope, value) {
			if found.kind != inTextNode {
				continue
			}
			around := ancestors(found.node, root)
			for _, element := range around[:min(len(around), 6)] {
				if !isSamePairs(gjson.Parse(sample.Scope.Node.At(element).Pairs().JSON()), sample.Value) {
					continue
				}
				for _, c := range cssCandidates(element, root, g.Name) {
					candidates = append(candidates, candidate{Field: Field{Pairs: c.CSS}, cost: c.cost, family: c.family})
				}
			}
		}
		if len(candidates) > 0 {
			break
		}
	}
	return candidates
}

// isSamePairs allows for a few values that have changed.
func isSamePairs(got, want gjson.Result) bool {
	own := got.Map()
	wanted := want.Map()
	same := 0
	for label, value := range wanted {
		if other, has := own[label]; has && other.Raw == value.Raw {
			same++
		}
	}
	return 3*same >= 2*max(len(own), len(wanted))
}

// suggestFlags proposes the names that the scopes have where a bool was true, and mostly lack where it was false.
func (g *Goal) suggestFlags(samples []Sample) (candidates []candidate) {
	type tally struct {
		cost float64
		// in counts the scopes that have the name, by the bool's value.
		in map[bool]int
	}
	tallies := map[string]*tally{}
	total := map[bool]int{}
	for _, sample := range samples {
		root := sample.Scope.root()
		if root == nil {
			return nil
		}
		total[sample.Value.Bool()]++
		seen := map[string]bool{}
		for _, n := range append(slices.Collect(root.Descendants()), root) {
			if !isElement(n) {
				continue
			}
			for _, s := range stepsFor(n, g.Name) {
				if tallies[s.css] == nil {
					tallies[s.css] = &tally{cost: s.cost, in: map[bool]int{}}
				}
				if !seen[s.css] {
					seen[s.css] = true
					tallies[s.css].in[sample.Value.Bool()]++
				}
			}
		}
	}
	// With few of either kind, any name could agree by chance.
	const fewest = 3
	for _, css := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[css]
		if min(total[true], total[false]) >= fewest && 5*t.in[true] >= 4*total[true] && 5*t.in[false] <= total[false] {
			candidates = append(candidates, candidate{Field: Field{CSS: css, Type: "bool"}, cost: t.cost})
		}
	}
	return candidates
}

// FindWrapper returns the selector of the one element on each page that holds the page's item.
func (goals Goals) FindWrapper(examples []Example) (each Field, found bool) {
	var candidates []candidate
	for _, example := range examples[:min(len(examples), maxSeeds)] {
		if len(example.Items) > 0 && example.Scope.root() != nil {
			candidates = append(candidates, goals.wrappers(example.Scope, example.Items[0])...)
		}
	}
	for _, c := range cheapest(candidates, 100) {
		compiled, err := rules.CompileField(c.TOML(), goals[0].Zone)
		if err != nil {
			continue
		}
		fitting := 0
		for _, example := range examples {
			if scopes := example.Scope.Select(compiled); len(scopes) == 1 && len(goals.Align(scopes, example.Items)) == 1 {
				fitting++
			}
		}
		if 5*fitting >= 4*len(examples) {
			return c.Field, true
		}
	}
	return each, false
}

// wrappers proposes the smallest element that shows as many of an item's values as the page does.
func (goals Goals) wrappers(page *Scope, item spider.Fields) []candidate {
	var findings [][]finding
	for _, goal := range goals {
		findings = append(findings, goal.findFirst(page, item.Get(goal.Name)))
	}
	var best *html.Node
	most := 0
	for _, start := range slices.Concat(findings...) {
		if start.node == nil {
			continue
		}
		for _, element := range ancestors(start.node, nil) {
			held := countHeld(findings, func(f finding) bool { return f.node != nil && contains(element, f.node) })
			isSmaller := held == most && best != element && contains(best, element)
			if element.DataAtom != atom.Html && element.DataAtom != atom.Head && (held > most || isSmaller) {
				best = element
				most = held
			}
		}
	}
	if best == nil {
		return nil
	}
	return cssCandidates(best, nil, "")
}

// FindRows returns the selector of the rows that hold the known links, one each.
func (g *LinkGoal) FindRows(pages []*Scope) (each Field, found bool) {
	for _, page := range pages {
		seeds := g.linksOf(page).seeds
		if len(seeds) < 2 || seeds[0].kind == inJSON {
			continue
		}
		if row := markupRow(seeds[0].node, [][]finding{{{spot: seeds[0]}}}); row != nil {
			if selectors := row.selector(page, g.Zone); len(selectors) > 0 {
				return selectors[0], true
			}
		}
	}
	return each, false
}
