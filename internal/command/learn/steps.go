package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// A step picks out an element by what it is, and not by where it stands.
type step struct {
	css, xpath string
	cost       float64
}

// meaningfulTags cost less than others when they stand alone.
var meaningfulTags = map[string]float64{
	"h1": 0.8, "title": 1.1, "main": 1, "article": 1.2, "time": 1.2, "address": 1.2, "h2": 1.5, "h3": 1.6, "div": 2, "span": 1.9,
}

// namingAttributes say what an element is for.
var namingAttributes = map[string]float64{
	"itemprop": 0.6, "property": 0.8, "name": 1, "rel": 1.1, "data-testid": 0.9, "data-test": 0.9, "data-test-id": 0.9, "data-qa": 0.9,
	"data-cy": 0.9, "data-field": 0.9, "data-label": 0.9, "data-role": 1.1, "role": 1.5, "for": 1.5, "headers": 1.2, "aria-label": 1.7,
	"title": 1.8, "type": 1.8, "target": 2.2,
}

const maxSteps = 8

func tagStep(element *html.Node) step {
	cost, isMeaningful := meaningfulTags[element.Data]
	if !isMeaningful {
		cost = 1.7
	}
	if element.DataAtom == 0 && !strings.Contains(element.Data, "-") {
		// The tags of XML are names in their own right.
		cost = 0.9
	}
	return step{css: strings.ReplaceAll(element.Data, ":", `\:`), xpath: element.Data, cost: cost}
}

// stepsFor lists the steps that match an element, cheapest first. Field is the name of the field that is sought.
func stepsFor(element *html.Node, field string) []step {
	tag := tagStep(element)
	steps := slices.Concat(idSteps(element, field), classSteps(element, tag, field), attributeSteps(element, tag, field))
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.cost, b.cost) })
	tag.cost -= namesake(field, element.Data)
	steps = append(steps[:min(len(steps), maxSteps-1)], tag)
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.cost, b.cost) })
	return steps
}

func idSteps(element *html.Node, field string) (steps []step) {
	id := attr(element, "id")
	if !identifier.MatchString(id) {
		return nil
	}
	steps = append(steps, step{"#" + id, "*[@id='" + id + "']", 0.85 + nameCost(id) - namesake(field, id)})
	// ASP.NET puts the numbered path of a control before its name.
	if ending := id[strings.LastIndexByte(id, '_')+1:]; ending != id && len(ending) > 3 && strings.ContainsAny(id, "0123456789") {
		cost := 1.3 + nameCost(ending) - namesake(field, ending)
		steps = append(steps, step{"[id$='_" + ending + "']", "*[contains(@id, '_" + ending + "')]", cost})
	}
	if start := digitsAndRest.ReplaceAllString(id, ""); start != id && len(start) > 3 {
		steps = append(steps, step{"[id^='" + start + "']", "*[starts-with(@id, '" + start + "')]", 1.6 - namesake(field, start)})
	}
	return steps
}

func classSteps(element *html.Node, tag step, field string) (steps []step) {
	var previous step
	for _, class := range classesOf(element) {
		if !identifier.MatchString(class) {
			continue
		}
		test := "[has-class('" + class + "')]"
		alone := step{"." + class, "*" + test, 1 + nameCost(class) - namesake(field, class)}
		steps = append(steps, alone, step{tag.css + alone.css, tag.xpath + test, alone.cost + 0.12})
		if previous.css != "" {
			steps = append(steps, step{previous.css + alone.css, previous.xpath + test, max(previous.cost, alone.cost) + 0.3})
		}
		previous = alone
		if lasting := hashedName.FindStringSubmatch(class); lasting != nil && isGenerated(class) && !isGenerated(lasting[1]) {
			steps = append(steps, step{"[class*='" + lasting[1] + "']", "*[contains(@class, '" + lasting[1] + "')]", 1.4 - namesake(field, class)})
		}
	}
	return steps
}

// linkFolder captures the first folder of a link's path, which often says what kind of thing it leads to.
var linkFolder = lazyregexp.New(`^(?:https?://[^/]+)?(/[A-Za-z_-]+/)|^(mailto:|tel:)`)

func attributeSteps(element *html.Node, tag step, field string) (steps []step) {
	for _, attribute := range element.Attr {
		key := attribute.Key
		cost, isNaming := namingAttributes[key]
		switch {
		case (key == "title" || key == "aria-label") && element.FirstChild != nil && collapse(element.FirstChild.Data) == attribute.Val:
			// It repeats the element's text, and so is a value and no name.
		case isNaming && plainText.MatchString(attribute.Val):
			s := step{
				css: "[" + key + "='" + attribute.Val + "']", xpath: "*[@" + key + "='" + attribute.Val + "']",
				cost: cost + nameCost(attribute.Val) - namesake(field, attribute.Val),
			}
			if element.DataAtom == atom.Meta || element.DataAtom == atom.Link || cost > 1 {
				s.css = tag.css + s.css
			}
			steps = append(steps, s)
		case strings.HasPrefix(key, "data-") && identifier.MatchString(key):
			steps = append(steps, step{"[" + key + "]", "*[@" + key + "]", 1.4 + nameCost(key) - namesake(field, key)})
		case key == "href" && linkFolder.MatchString(attribute.Val):
			match := linkFolder.FindStringSubmatch(attribute.Val)
			folder := match[1] + match[2]
			cost := 1.5 - namesake(field, folder)
			steps = append(steps, step{tag.css + "[href*='" + folder + "']", tag.xpath + "[contains(@href, '" + folder + "')]", cost})
		}
	}
	return steps
}

// placedSteps pick out an element by its position among its siblings. They are nil for an only child.
func placedSteps(element *html.Node) []step {
	at, total := position(element)
	if total == 1 {
		return nil
	}
	tag := tagStep(element)
	cost := tag.cost + 0.7 + min(0.06*float64(at), 0.6)
	nth := step{fmt.Sprintf("%s:nth-of-type(%d)", tag.css, at), fmt.Sprintf("%s[%d]", tag.xpath, at), cost}
	switch at {
	case 1:
		return []step{{tag.css + ":first-of-type", nth.xpath, tag.cost + 0.5}}
	case total:
		return []step{nth, {tag.css + ":last-of-type", tag.xpath + "[last()]", tag.cost + 0.9}}
	default:
		return []step{nth}
	}
}
