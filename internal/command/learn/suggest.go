package learn

import (
	"fmt"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
)

const (
	// maxSeeds is how many samples suggest candidates. The others only test them.
	maxSeeds = 4
	// maxFindings bounds the spots of one sample that are followed up.
	maxFindings = 24
	// A part of a text is tried with this many selectors and patterns.
	locatorsForPart = 10
	patternsForPart = 8
)

// suggest returns candidates from the spots at which the samples' values stand.
func (g *Goal) suggest(samples []Sample) (candidates []candidate) {
	if g.Reading.Type == "bool" {
		return g.suggestFlags(samples)
	}
	seeds := 0
	for i, sample := range samples {
		if seeds == maxSeeds {
			break
		}
		own := g.suggestInside(sample.Scope, sample.Value)
		if sample.Value.IsObject() && sample.Scope.root() != nil {
			own = g.suggestPairs(sample)
		}
		if len(own) == 0 && !sample.Scope.isPage() {
			own = g.suggestOutside(sample.Scope, sample.Value)
		}
		if len(own) > 0 {
			seeds++
		}
		for _, c := range own {
			c.seed = i
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// findFirst finds a value, or the first element of a list.
func (g *Goal) findFirst(scope *Scope, value gjson.Result) []finding {
	if value.IsArray() {
		value = value.Get("0")
	}
	if value.IsObject() || g.Reading.Type == "bool" {
		return nil
	}
	findings := g.find(scope, value)
	return findings[:min(len(findings), maxFindings)]
}

func (g *Goal) suggestInside(scope *Scope, value gjson.Result) (candidates []candidate) {
	many := value.IsArray()
	findings := g.findFirst(scope, value)
	if g.Stored && !g.Struck {
		findings = append(findings, successors(scope, findings)...)
	}
	for _, found := range findings {
		candidates = append(candidates, found.read(locators(scope, &found.spot, g.Name, many))...)
		if found.isPart() {
			labels := inlineLabels(scope, &found.spot, found.text[:found.start], g.Name)
			rest := finding{spot: spot{text: found.text[found.start:]}, reading: found.reading, cost: found.cost, end: found.end - found.start}
			candidates = append(candidates, rest.readWhole(labels)...)
			candidates = append(candidates, rest.read(labels)...)
		}
	}
	for i := range candidates {
		candidates[i].All = many
	}
	return candidates
}

// suggestOutside looks beside a row or a link, then around it, and then on the whole page.
func (g *Goal) suggestOutside(scope *Scope, value gjson.Result) (candidates []candidate) {
	for _, near := range surroundings(scope.root()) {
		for _, found := range g.findFirst(scope.part(scope.Node.At(near.element)), value) {
			if found.kind != inJSON {
				candidates = append(candidates, found.read(outsideLocators(near.axis, near.element, &found.spot, g.Name))...)
			}
		}
		if len(candidates) > 0 {
			break
		}
	}
	for _, c := range g.suggestInside(scope.page(), value) {
		c.FromPage = c.Value == ""
		c.cost += 0.5
		candidates = append(candidates, c)
	}
	for i := range candidates {
		candidates[i].All = value.IsArray()
	}
	return candidates
}

// A neighbour is an element near a scope, with the XPath that leads there.
type neighbour struct {
	element *html.Node
	axis    string
}

func surroundings(root *html.Node) (near []neighbour) {
	if !isElement(root) {
		return nil
	}
	if next := elementAfter(root); next != nil {
		near = append(near, neighbour{next, "following-sibling::" + next.Data + "[1]"})
	}
	const farthest = 4
	around := ancestors(root, nil)
	tags := map[string]int{}
	for _, ancestor := range around[:min(len(around), farthest)] {
		tags[ancestor.Data]++
		near = append(near, neighbour{ancestor, fmt.Sprintf("ancestor::%s[%d]", ancestor.Data, tags[ancestor.Data])})
	}
	return near
}

// read turns selectors of the finding's spot into candidates for its value.
func (f *finding) read(locators []candidate) (candidates []candidate) {
	if !f.isPart() {
		return f.readWhole(locators)
	}
	patterns := patternsFor(f.text, f.start, f.end)
	for _, locator := range f.readWhole(cheapest(locators, locatorsForPart)) {
		for _, p := range patterns[:min(len(patterns), patternsForPart)] {
			c := locator
			c.Re = p.text
			c.cost += p.cost
			c.family = byPattern
			candidates = append(candidates, c)
		}
	}
	return candidates
}

func (f *finding) readWhole(locators []candidate) (candidates []candidate) {
	for _, c := range locators {
		c.Field = c.reading(f.reading)
		c.cost += f.cost
		if c.Decimal != "" || c.Layout != "" {
			c.cost += 0.05
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// byFamily keeps the cheapest candidates of each family, so that no family crowds out another.
func byFamily(candidates []candidate) (kept [families][]candidate) {
	// XPath and labels take longer to try.
	limits := [families]int{byName: 300, byPosition: 300, byLabel: 40, byTextBefore: 12, byJSON: 60, byPattern: 160}
	for _, c := range candidates {
		kept[c.family] = append(kept[c.family], c)
	}
	for family := range kept {
		kept[family] = cheapest(kept[family], limits[family])
	}
	return kept
}
