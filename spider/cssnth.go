package spider

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// nthToken captures "last-", the kind, and the a, the n and the b of an+b. cascadia has these
// pseudo-classes too, but counts the siblings anew for each element.
var nthToken = lazyregexp.New(`^:nth-(last-)?(child|of-type)\(\s*(?:([+-]?\d{0,9})(n))?\s*((?:[+-]\s*)?\d{1,9})?\s*\)`)

var nthWords = strings.NewReplacer("(odd)", "(2n+1)", "(even)", "(2n)")

// A place is an element's position among its siblings, from 1, by each way of counting.
type place struct{ child, lastChild, ofType, lastOfType int32 }

// nth reads such a pseudo-class, or returns nil.
func (p *cssParser) nth() matcher {
	source := p.rest[:strings.IndexByte(p.rest, ')')+1]
	token := nthToken.FindStringSubmatch(nthWords.Replace(source))
	if token == nil || token[4] == "" && token[5] == "" || token[4] != "" && token[5] != "" && !strings.ContainsAny(token[5], "+-") {
		return nil
	}
	p.rest = p.rest[len(source):]
	step, err := strconv.Atoi(token[3])
	if err != nil && token[4] != "" {
		step, _ = strconv.Atoi(token[3] + "1")
	}
	offset, _ := strconv.Atoi(strings.Join(strings.Fields(token[5]), ""))
	isFromLast, isOfType := token[1] != "", token[2] == "of-type"
	return func(c matchContext, n *html.Node) bool {
		distance := c.page.placeOf(n).counted(isFromLast, isOfType) - offset
		if step == 0 {
			return distance == 0
		}
		return distance%step == 0 && distance/step >= 0
	}
}

func (p place) counted(isFromLast, isOfType bool) int {
	switch {
	case isFromLast && isOfType:
		return int(p.lastOfType)
	case isFromLast:
		return int(p.lastChild)
	case isOfType:
		return int(p.ofType)
	default:
		return int(p.child)
	}
}

// placeOf counts all siblings of an element at once.
func (r *Response) placeOf(n *html.Node) place {
	r.needContent(n.Parent)
	if known, isKnown := r.places[n]; isKnown {
		return known
	}
	if r.places == nil {
		r.places = map[*html.Node]place{}
	}
	var siblings []*html.Node
	totals := map[string]int32{}
	for sibling := range n.Parent.ChildNodes() {
		if sibling.Type == html.ElementNode {
			siblings = append(siblings, sibling)
			totals[sibling.Data]++
		}
	}
	seen := map[string]int32{}
	for i, sibling := range siblings {
		seen[sibling.Data]++
		ofType := seen[sibling.Data]
		r.places[sibling] = place{int32(i + 1), int32(len(siblings) - i), ofType, totals[sibling.Data] - ofType + 1}
	}
	return r.places[n]
}
