package learn

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// maxLabelRunes is the length beyond which a text is a sentence, and no label.
const maxLabelRunes = 40

// labelCandidates suggests finding a spot by the text that stands before it.
func labelCandidates(scope *Scope, at *spot, field string) (candidates []candidate) {
	root := scope.root()
	const lookBack = 3
	for distance, text := range textsBefore(at.node, root, lookBack) {
		label := collapse(text.Data)
		cost, isLabel := labelCost(label, text, field)
		if !isLabel {
			continue
		}
		cost += 0.1 * float64(distance)
		candidates = append(candidates, scopedLabels(label, cost, at.element(), root, field)...)
		candidates = append(candidates, afterText(text, at, distance, cost)...)
	}
	if header := columnHeader(at.element(), root); header != nil && isElement(root) {
		// In a row of a list the header is outside the scope, so it is of use only in a table of one row.
		return candidates
	} else if header != nil {
		candidates = append(candidates, scopedLabels(scope.textOf(header), 1, at.element(), root, field)...)
	}
	return candidates
}

// labelCost says how well a text serves as a label.
func labelCost(label string, text *html.Node, field string) (cost float64, isLabel bool) {
	if utf8.RuneCountInString(label) > maxLabelRunes || !strings.ContainsFunc(label, unicode.IsLetter) {
		return 0, false
	}
	// Any short text may be a label, but one that is marked as such is far less likely to be the page's data.
	cost = 1.9
	afterward := text.Parent.NextSibling
	colonFollows := afterward != nil && afterward.Type == html.TextNode && strings.IndexAny(strings.TrimSpace(afterward.Data), ":：") == 0
	if strings.HasSuffix(label, ":") || strings.HasSuffix(label, "：") || colonFollows {
		cost = 0.85
	}
	around := ancestors(text, nil)
	for _, element := range around[:min(len(around), 3)] {
		switch {
		case element.DataAtom == atom.Th, element.DataAtom == atom.Dt, element.DataAtom == atom.Label:
			cost = min(cost, 0.9)
		case element.DataAtom == atom.Td && elementBefore(element) == nil, strings.Contains(strings.ToLower(attr(element, "class")), "label"):
			cost = min(cost, 1.2)
		}
	}
	if discount := namesake(field, label); discount > 0 {
		cost = min(cost, 1.2) - discount
	}
	if strings.ContainsFunc(label, unicode.IsDigit) && namesake(field, label) == 0 {
		cost += 0.6
	}
	return cost, true
}

// scopedLabels suggests a label alone, and within each of the best names around it.
func scopedLabels(label string, cost float64, element, root *html.Node, field string) []candidate {
	label = strings.Trim(label, ":： |•·")
	candidates := []candidate{{Field: Field{Label: label}, cost: cost, family: byLabel}}
	anchors := anchorsOf(element, root, field)
	slices.SortStableFunc(anchors, func(a, b anchor) int { return cmp.Compare(a.cost, b.cost) })
	for _, a := range anchors[:min(len(anchors), 4)] {
		candidates = append(candidates, candidate{Field: Field{CSS: a.css, Label: label}, cost: cost + a.cost, family: byLabel})
	}
	return candidates
}

// afterText suggests XPath for a spot that is only a part of what stands with a label, such as the first of several links.
func afterText(text *html.Node, at *spot, distance int, cost float64) []candidate {
	// XPath's white space is that of ASCII alone.
	label := strings.Join(strings.FieldsFunc(text.Data, func(r rune) bool { return r <= ' ' }), " ")
	quote := "'"
	if strings.Contains(label, "'") {
		quote = `"`
	}
	if strings.Contains(label, quote) {
		return nil
	}
	start := ".//text()[normalize-space()=" + quote + label + quote + "]/following::"
	cost += 0.8
	if at.kind == inElement {
		return []candidate{{Field: Field{XPath: start + at.node.Data + "[normalize-space()][1]"}, cost: cost + 0.1, family: byTextBefore}}
	}
	nth := start + "text()[normalize-space()][" + strconv.Itoa(distance+1) + "]"
	return []candidate{{Field: Field{XPath: nth}, cost: cost + 0.5*float64(distance), family: byTextBefore}}
}

// columnHeader returns the th above the cell that an element is in, or nil.
func columnHeader(element, root *html.Node) *html.Node {
	for _, cell := range append([]*html.Node{element}, ancestors(element, root)...) {
		if cell.DataAtom != atom.Td {
			continue
		}
		above := elementBefore(cell.Parent)
		if head := elementBefore(cell.Parent.Parent); above == nil && head != nil {
			above = head.FirstChild
			if above != nil && !isElement(above) {
				above = elementAfter(above)
			}
		}
		if above == nil {
			return nil
		}
		column := slices.Index(childElements(cell.Parent), cell)
		if headers := childElements(above); column < len(headers) && headers[column].DataAtom == atom.Th {
			return headers[column]
		}
		return nil
	}
	return nil
}

// ownLabel captures the label with which a text before a value ends, as in "来源：新华社 作者：".
var ownLabel = lazyregexp.New(`(\p{Han}{2,10}|\p{L}[\p{L}\d #./-]{0,30}) ?[:：]\s*$`)

// inlineLabels suggests a label that stands in the same text as the value.
func inlineLabels(scope *Scope, at *spot, before, field string) []candidate {
	match := ownLabel.FindStringSubmatch(before)
	if match == nil || (at.kind != inTextNode && at.kind != inElement) {
		return nil
	}
	return scopedLabels(match[1], 0.85-namesake(field, match[1]), at.element(), scope.root(), field)
}
