package learn

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

// A page often shows last week's price struck through beside the new one. A selector for
// the old price then agrees best with the baseline, and is wrong.

var (
	// struckName matches a class, an id or a field's name that stands for a former price.
	struckName = lazyregexp.New(`(?i)(^|[^a-z])(old|was|del|former|previous|before|orig(inal)?|strike\w*|struck|crossed|line-?through|` +
		`compare\w*|msrp|rrp|market)($|[^a-z])|(old|was|list|orig(inal)?|regular|market)[-_]?price|原价|划线`)
	struckStyle = lazyregexp.New(`([^{}]+)\{[^{}]*line-through`)
	price       = lazyregexp.New(`^\D{0,12}\d[\d.,' ]*\D{0,8}$`)
)

// NamesFormerPrice reports whether a field's name or selector says that it is a price that is struck through.
func NamesFormerPrice(text string) bool { return struckName.MatchString(text) }

func looksLikePrice(value gjson.Result) bool { return price.MatchString(spider.TextOf(value)) }

// isStruck goes by an element's tag, style and names, and by those of what closely wraps it.
func (s *Scope) isStruck(element *html.Node) bool {
	const wrappers = 3
	for range wrappers {
		isStruckTag := element.DataAtom == atom.Del || element.DataAtom == atom.S || element.DataAtom == atom.Strike
		names := attr(element, "class") + " " + attr(element, "id")
		isStyled := strings.Contains(attr(element, "style"), "line-through") || s.struckByStyle()[element]
		if isStruckTag || isStyled || struckName.MatchString(names) {
			return true
		}
		element = element.Parent
		if !isElement(element) || len(digits.FindAllString(s.textOf(element), 2)) > 1 {
			break
		}
	}
	return false
}

// struckByStyle returns the elements that the page's own style sheets strike through.
func (s *Scope) struckByStyle() map[*html.Node]bool {
	page := s.page()
	if page.struck != nil {
		return page.struck
	}
	page.struck = map[*html.Node]bool{}
	for _, sheet := range page.Node.CSS("style").Texts() {
		if !strings.Contains(sheet, "line-through") {
			continue
		}
		for _, rule := range struckStyle.FindAllStringSubmatch(sheet, -1) {
			if selector, err := spider.CompileCSS(rule[1]); err == nil {
				for _, match := range selector.All(page.Node) {
					page.struck[match.Element()] = true
				}
			}
		}
	}
	return page.struck
}

// pricesBeside returns the texts near an element that look like another price.
func (s *Scope) pricesBeside(element *html.Node) (texts []*html.Node) {
	const mostTexts = 8
	around := ancestors(element, nil)
	for _, ancestor := range around[:min(len(around), 3)] {
		if countTexts(ancestor) > mostTexts {
			break
		}
		for n := range ancestor.Descendants() {
			if isFilledText(n) && !contains(element, n) && price.MatchString(collapse(n.Data)) && !strings.Contains(n.Data, "%") {
				texts = append(texts, n)
			}
		}
		if len(texts) > 0 {
			return texts
		}
	}
	return s.pricesNextTo(element)
}

// pricesNextTo looks only at an element's two siblings, for a parent that holds much else.
func (s *Scope) pricesNextTo(element *html.Node) (texts []*html.Node) {
	for _, sibling := range []*html.Node{elementAfter(element), elementBefore(element)} {
		if sibling == nil || countTexts(sibling) != 1 || !price.MatchString(s.textOf(sibling)) {
			continue
		}
		for n := range sibling.Descendants() {
			if isFilledText(n) {
				texts = append(texts, n)
			}
		}
	}
	return texts
}

// amountOf reads the first number of a text, whichever its separators.
func amountOf(text string) (amount float64, isNumber bool) {
	number, err := values.Number(text, values.AnyDecimal)
	if err != nil {
		number = strings.ReplaceAll(digits.FindString(text), ",", "")
	}
	amount, err = strconv.ParseFloat(number, 64)
	return amount, err == nil
}

// showsStruck reports whether a price stands struck through beside an element.
func (s *Scope) showsStruck(element *html.Node, former gjson.Result) bool {
	want, _ := amountOf(spider.TextOf(former))
	return slices.ContainsFunc(s.pricesBeside(element), func(text *html.Node) bool {
		amount, isNumber := amountOf(text.Data)
		return isNumber && amount == want && s.isStruck(text.Parent)
	})
}

// successors returns the prices that stand beside the struck ones of some findings.
func successors(scope *Scope, findings []finding) (beside []finding) {
	for _, found := range findings {
		if found.kind != inElement || !price.MatchString(found.text) || !scope.isStruck(found.node) {
			continue
		}
		for _, text := range scope.pricesBeside(found.node) {
			at := spot{kind: inTextNode, text: collapse(text.Data), node: text}
			if countTexts(text.Parent) == 1 {
				at = spot{kind: inElement, text: at.text, node: text.Parent}
			}
			beside = append(beside, whole(&at, found.reading, found.cost)...)
		}
	}
	return beside
}

// countOutdated counts the matches that seem to be former prices although nothing on the page says so.
// Such a match is marked up unlike the trial's usual one, and has that usual one or a lower price beside it.
func countOutdated(t *trial, samples []Sample) (count int) {
	uses := map[string]int{}
	usual := ""
	for _, match := range t.matches {
		if element := match.Owner().Element(); element != nil {
			uses[markupOf(element)]++
			if uses[markupOf(element)] > uses[usual] {
				usual = markupOf(element)
			}
		}
	}
	for i, match := range t.matches {
		element := match.Owner().Element()
		scope := samples[i].Scope
		if element == nil || markupOf(element) == usual || !looksLikePrice(t.values[i]) {
			continue
		}
		own, _ := amountOf(spider.TextOf(t.values[i]))
		isSuccessor := func(text *html.Node) bool {
			amount, isNumber := amountOf(text.Data)
			return !scope.isStruck(text.Parent) && (markupOf(text.Parent) == usual || (isNumber && amount < own && amount > own/4))
		}
		if slices.ContainsFunc(scope.pricesBeside(element), isSuccessor) {
			count++
		}
	}
	return count
}

func markupOf(element *html.Node) string { return element.Data + "." + attr(element, "class") }
