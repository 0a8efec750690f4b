package learn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// An Example is a page with some of the items that it should give.
type Example struct {
	Scope *Scope
	Items []spider.Fields
}

// Goals are the fields of one rule.
type Goals []*Goal

// A rowGuess is a set of elements or JSON values, of which one holds an item.
type rowGuess struct {
	// held is how many of the item's values the one holds, and count how many there are in the set.
	held, count int
	// The set is the peers of model, or else the matches of selectors.
	model     *html.Node
	selectors []candidate
}

func (r *rowGuess) beats(other *rowGuess) bool {
	return other == nil || cmp.Or(cmp.Compare(r.held, other.held), cmp.Compare(r.count, other.count)) > 0
}

// FindRows returns the selector of the rows that hold the examples' items, one each.
func (goals Goals) FindRows(examples []Example) (each Field, found bool) {
	const itemsTried = 12
	var guesses []Field
	for _, example := range examples[:min(len(examples), maxSeeds)] {
		own := 0
		for _, item := range example.Items[:min(len(example.Items), itemsTried)] {
			if guess := goals.guessRow(example.Scope, item); guess != nil && own < 3 {
				guesses = append(guesses, guess.selector(example.Scope, goals[0].Zone)...)
				own++
			}
		}
	}
	most := 0
	var tried []Field
	for _, guess := range guesses {
		compiled, err := rules.CompileField(guess.TOML(), goals[0].Zone)
		if err != nil || slices.Contains(tried, guess) {
			continue
		}
		tried = append(tried, guess)
		held := 0
		for _, example := range examples[:min(len(examples), maxSeeds)] {
			for _, row := range goals.Align(example.Scope.Select(compiled), example.Items) {
				held += row.held
			}
		}
		if held > most {
			most = held
			each = guess
		}
	}
	return each, most > 0
}

// guessRow returns the repeated thing that holds most of an item, or nil if there is none.
func (goals Goals) guessRow(page *Scope, item spider.Fields) (best *rowGuess) {
	var findings [][]finding
	for _, goal := range goals {
		if own := goal.findFirst(page, item.Get(goal.Name)); len(own) > 0 {
			findings = append(findings, own)
		}
	}
	if 2*len(findings) < countValues(goals, item) || len(findings) == 0 {
		return nil
	}
	// The value that stands in the fewest places says best where the row is.
	slices.SortStableFunc(findings, func(a, b []finding) int { return cmp.Compare(len(a), len(b)) })
	const startsOfEach = 6
	var inData *rowGuess
	for _, starts := range findings[:min(len(findings), 2)] {
		for _, start := range starts[:min(len(starts), startsOfEach)] {
			if start.kind == inJSON {
				inData = better(inData, jsonRow(page, &start, findings))
			} else if start.node != nil {
				best = better(best, markupRow(start.element(), findings))
			}
		}
	}
	if best == nil || (inData != nil && inData.held > best.held) {
		return inData
	}
	return best
}

func better(best, other *rowGuess) *rowGuess {
	if other != nil && other.beats(best) {
		return other
	}
	return best
}

func countValues(goals Goals, item spider.Fields) (count int) {
	for _, goal := range goals {
		if value := item.Get(goal.Name); !spider.Blank(value) && !value.IsObject() && goal.Reading.Type != "bool" {
			count++
		}
	}
	return count
}

// countHeld counts the values that have a finding for which holds is true.
func countHeld(findings [][]finding, holds func(finding) bool) (count int) {
	for _, own := range findings {
		if slices.ContainsFunc(own, holds) {
			count++
		}
	}
	return count
}

// markupRow climbs from an element that has one of the item's values.
func markupRow(start *html.Node, findings [][]finding) (best *rowGuess) {
	const highest = 10
	around := append([]*html.Node{start}, ancestors(start, nil)...)
	for _, element := range around[:min(len(around), highest)] {
		peers := peersOf(element)
		if len(peers) < 2 {
			continue
		}
		guess := &rowGuess{model: element, count: len(peers)}
		guess.held = countHeld(findings, func(f finding) bool { return f.kind != inJSON && f.node != nil && contains(element, f.node) })
		// Of wrappers the outermost is the row, and a plain cell is a part of one.
		isWrapper := best != nil && guess.count == best.count && guess.held == best.held
		wasCell := best != nil && isCellLike(best.model) && element == ancestorOfCell(best.model)
		if isWrapper || wasCell || guess.beats(best) {
			best = guess
		}
	}
	return best
}

// isCellLike reports whether an element is too plain to be a row, if there is a repeated thing around it.
func isCellLike(element *html.Node) bool {
	return element.DataAtom != atom.Li && countTexts(element) < 2
}

// ancestorOfCell returns the nearest ancestor that holds more text than the cell.
func ancestorOfCell(cell *html.Node) *html.Node {
	for _, ancestor := range ancestors(cell, nil) {
		if countTexts(ancestor) > 1 {
			return ancestor
		}
	}
	return nil
}

// jsonRow looks at each array on the way to one of the item's values.
func jsonRow(page *Scope, start *finding, findings [][]finding) (best *rowGuess) {
	steps := start.path.steps()
	for i, step := range steps {
		if step.index < 0 || !step.value.IsObject() && !step.value.IsArray() {
			continue
		}
		guess := &rowGuess{count: i}
		guess.held = countHeld(findings, func(f finding) bool {
			own := f.path.steps()
			return len(own) > i && f.node == start.node && own[i].value.Raw == step.value.Raw
		})
		at := start.spot
		at.path = step
		guess.selectors = jsonCandidates(page, &at, "", true)
		best = better(best, guess)
	}
	return best
}

// selector returns the best selector of the guess, or none if there is no good one.
func (r *rowGuess) selector(page *Scope, zone *time.Location) []Field {
	if r.model == nil {
		return []Field{cheapest(r.selectors, 1)[0].Field}
	}
	wanted := map[*html.Node]bool{}
	for _, peer := range peersOf(r.model) {
		if !contains(page.root(), peer) {
			continue
		}
		// A header row has no link where the others have, and a spacer has no text.
		lacksLink := hasLink(r.model) && !hasLink(peer) && elementBefore(peer) == nil && peer.DataAtom == atom.Tr
		isSpacer := countTexts(r.model) > 0 && countTexts(peer) == 0
		if !lacksLink && !isSpacer {
			wanted[peer] = true
		}
	}
	var best []Field
	lowest := math.Inf(1)
	for _, c := range cheapest(rowCandidates(r.model, page.root()), 400) {
		compiled, err := rules.CompileField(c.TOML(), zone)
		if err != nil || c.cost >= lowest {
			continue
		}
		if cost := c.cost + misfit(compiled.Matches(page.Page, page.Node), wanted); cost < lowest {
			lowest = cost
			best = []Field{c.Field}
		}
	}
	return best
}

func hasLink(element *html.Node) bool {
	for n := range element.Descendants() {
		if n.DataAtom == atom.A {
			return true
		}
	}
	return false
}

// misfit is the cost of matching other elements than the wanted ones.
func misfit(matches spider.Nodes, wanted map[*html.Node]bool) float64 {
	hits := 0
	for _, match := range matches {
		if wanted[match.Element()] {
			hits++
		}
	}
	faults := len(wanted) - hits + len(matches) - hits
	if faults == 0 {
		return 0
	}
	return 3 + 12*float64(faults)/float64(len(wanted))
}

// rowCandidates suggests selectors for a row by its names, and by what it holds.
func rowCandidates(row, root *html.Node) (candidates []candidate) {
	var inner []step
	for n := range row.Descendants() {
		if isElement(n) && len(inner) < 40 {
			inner = append(inner, stepsFor(n, "")[0])
		}
	}
	slices.SortStableFunc(inner, func(a, b step) int { return cmp.Compare(a.cost, b.cost) })
	inner = slices.Compact(inner)
	for _, c := range cssCandidates(row, root, "") {
		if c.family != byName {
			continue
		}
		candidates = append(candidates, c)
		for _, s := range inner[:min(len(inner), 3)] {
			candidates = append(candidates, candidate{Field: Field{CSS: c.CSS + ":has(" + s.css + ")"}, cost: c.cost + 0.4 + 0.2*s.cost})
		}
		candidates = append(candidates, candidate{Field: Field{CSS: c.CSS + ":not(:first-child)"}, cost: c.cost + 1.1})
	}
	// Where nothing has a name, the list is found by its position.
	if list := row.Parent; isElement(list) {
		for _, c := range slices.Concat(cheapest(cssCandidates(list, root, ""), 30), chains(list, root, "")) {
			candidates = append(candidates, candidate{Field: Field{CSS: c.CSS + " > " + stepsFor(row, "")[0].css}, cost: c.cost + 1})
		}
	}
	return candidates
}

// A Row is a scope with the known item that it holds.
type Row struct {
	Scope *Scope
	Item  spider.Fields
	held  int
}

// Align finds the scope of each item, in as many as it takes to learn from. An item that is
// no longer there is left out.
func (goals Goals) Align(scopes []*Scope, items []spider.Fields) (rows []Row) {
	const (
		enoughRows = 25
		// mostWork bounds the pairs of an item and a scope.
		mostWork = 6000
	)
	taken := map[*Scope]bool{}
	for i, item := range items {
		if len(rows) == enoughRows || (i >= 3 && i*len(scopes) > mostWork) {
			break
		}
		if row := goals.rowOf(item, scopes); row.Scope != nil && !taken[row.Scope] {
			taken[row.Scope] = true
			rows = append(rows, row)
		}
	}
	return rows
}

// rowOf gives each value one vote, which the scopes that hold it share.
func (goals Goals) rowOf(item spider.Fields, scopes []*Scope) Row {
	votes := make([]float64, len(scopes))
	held := make([]int, len(scopes))
	for _, goal := range goals {
		value := item.Get(goal.Name)
		weights := make([]float64, len(scopes))
		total := 0.0
		for i, scope := range scopes {
			if findings := goal.findFirst(scope, value); len(findings) > 0 {
				// "Kettle 1" is also a part of "Kettle 1 Pro".
				weights[i] = math.Exp(-findings[0].rank())
				total += weights[i]
				held[i]++
			}
		}
		for i, weight := range weights {
			if weight > 0 {
				votes[i] += weight / total
			}
		}
	}
	if len(scopes) == 0 {
		return Row{}
	}
	best := slices.Index(votes, slices.Max(votes))
	isPresent := 2*held[best] >= countValues(goals, item) && votes[best] > 0.6
	if held[best] == 0 || (goals[0].Stored && !isPresent) {
		return Row{}
	}
	return Row{Scope: scopes[best], Item: item, held: held[best]}
}
