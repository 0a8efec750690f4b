package learn

import (
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/rules"
)

// A LinkGoal says which links a follow should give.
type LinkGoal struct {
	Zone *time.Location
	// Name is the page rule that the links lead to.
	Name string
	// Paging says that the follow leads to more pages like its own.
	Paging bool
	// ByValue says that the follow puts its match into a template, so that any text may be a link.
	ByValue bool
	// Leads returns the request that a match makes, or "", and whether an earlier batch made it.
	Leads func(scope *Scope, match string) (request string, isKnown bool)
}

// The linkSet of a scope has the requests that a follow should make there.
type linkSet struct {
	scope *Scope
	// wanted are the known ones of one list and their new peers. Known has those outside it too.
	wanted, known map[string]bool
	seeds         []spot
}

// nextText matches what a link to the next page says.
var nextText = lazyregexp.New(`(?i)^\W*(next( page)?|older( posts)?|more|load more|weiter|suivant|siguiente)\W*$|` +
	`^[>›»→]$|下一?页|后一?页|下一頁|次へ`)

func isNextLink(scope *Scope, link *html.Node) bool {
	names := wordsOf(attr(link, "rel") + " " + attr(link, "class") + " " + attr(link, "aria-label"))
	return slices.Contains(names, "next") || nextText.MatchString(scope.textOf(link))
}

// Find returns the selector of the links, and how many known ones it gives in the scopes.
func (g *LinkGoal) Find(scopes []*Scope) (field Field, known int) {
	var sets []linkSet
	var candidates []candidate
	for _, scope := range scopes {
		set := g.linksOf(scope)
		if len(set.wanted) > 0 && len(sets) < maxSeeds {
			candidates = append(candidates, g.suggest(&set)...)
		}
		if len(set.wanted) > 0 {
			sets = append(sets, set)
		}
	}
	// A follow that is wrong this often would lose or add too many pages.
	const worstMisfit = 6
	lowest := math.Inf(1)
	for _, c := range cheapest(candidates, 400) {
		compiled, err := rules.CompileField(c.TOML(), g.Zone)
		if err != nil || c.cost >= lowest {
			continue
		}
		misfit := 0.0
		for i := range sets {
			misfit += g.misfit(compiled, &sets[i]) / float64(len(sets))
		}
		if misfit < worstMisfit && c.cost+misfit < lowest {
			lowest = c.cost + misfit
			field = c.Field
			known = g.CountKnown(compiled, scopes)
		}
	}
	return field, known
}

// A Link is a match that makes a request.
type Link struct {
	// Scope is the match, where the fields that it carries start.
	Scope   *Scope
	Request string
	IsKnown bool
}

// Links returns those that a selector gives in a scope, each request once.
func (g *LinkGoal) Links(selector *rules.Field, scope *Scope) (links []Link) {
	seen := map[string]bool{"": true}
	for _, match := range selector.Matches(scope.Page, scope.Node) {
		if request, isKnown := g.Leads(scope, strings.TrimSpace(match.Href())); !seen[request] {
			seen[request] = true
			links = append(links, Link{Scope: scope.part(match.Owner()), Request: request, IsKnown: isKnown})
		}
	}
	return links
}

// CountKnown counts the known requests that a selector gives in the scopes.
func (g *LinkGoal) CountKnown(selector *rules.Field, scopes []*Scope) (count int) {
	for _, scope := range scopes {
		for _, link := range g.Links(selector, scope) {
			if link.IsKnown {
				count++
			}
		}
	}
	return count
}

func (g *LinkGoal) linksOf(scope *Scope) linkSet {
	set := linkSet{scope: scope, wanted: map[string]bool{}, known: map[string]bool{}}
	var known []spot
	for _, at := range scope.allSpots() {
		isHref := at.kind == inAttribute && at.attribute == "href"
		mayLead := isHref || at.kind == inJSON || (g.ByValue && at.kind != inURL && at.kind != inTextNode)
		if !mayLead {
			continue
		}
		if request, isKnown := g.Leads(scope, at.text); isKnown {
			set.known[request] = true
			known = append(known, at)
		}
	}
	set.seeds = g.mainGroup(scope, known)
	for _, at := range set.seeds {
		request, _ := g.Leads(scope, at.text)
		set.wanted[request] = true
	}
	return set
}

// mainGroup returns the link to the next page if that is what is sought, or else the largest
// group of peers among the known links, with the links that are new in that group.
func (g *LinkGoal) mainGroup(scope *Scope, known []spot) (group []spot) {
	if g.Paging {
		if at := slices.IndexFunc(known, func(p spot) bool { return p.node != nil && isNextLink(scope, p.node) }); at >= 0 {
			return known[at : at+1]
		}
	}
	if !scope.isPage() || scope.isJSON() {
		return known
	}
	grouped := map[*html.Node]bool{}
	most := 0
	for _, first := range known {
		if grouped[first.node] {
			continue
		}
		var peers []spot
		requests := map[string]bool{}
		for _, peer := range peersOf(first.node) {
			grouped[peer] = true
			at := spot{kind: first.kind, node: peer, attribute: first.attribute, text: attr(peer, first.attribute)}
			if first.kind == inElement {
				at.text = scope.textOf(peer)
			}
			request, isKnown := g.Leads(scope, at.text)
			if isKnown {
				requests[request] = true
			}
			if isKnown || (request != "" && URLShape(at.text) == URLShape(first.text)) {
				peers = append(peers, at)
			}
		}
		if len(requests) > most {
			most = len(requests)
			group = peers
		}
	}
	return group
}

var (
	urlName  = lazyregexp.New(`[^/.?]+(\.\w+)?(\?|$)`)
	urlValue = lazyregexp.New(`=[^&]*|\d+`)
)

// URLShape leaves of a link what it shares with links to the same kind of page.
func URLShape(link string) string {
	link, _, _ = strings.Cut(link, "#")
	return urlName.ReplaceAllString(urlValue.ReplaceAllString(strings.TrimSuffix(link, "/"), ""), "$1$2")
}

func (g *LinkGoal) suggest(set *linkSet) (candidates []candidate) {
	name := g.Name
	if g.Paging {
		name = "next"
	}
	for _, at := range []spot{set.seeds[0], set.seeds[len(set.seeds)/2], set.seeds[len(set.seeds)-1]} {
		if at.kind != inAttribute || at.attribute != "href" {
			candidates = append(candidates, locators(set.scope, &at, name, true)...)
			continue
		}
		candidates = append(candidates, cssCandidates(at.node, set.scope.root(), name)...)
		if text := set.scope.textOf(at.node); g.Paging && nextText.MatchString(text) && plainText.MatchString(text) {
			candidates = append(candidates, candidate{Field: Field{CSS: "a:contains('" + text + "')"}, cost: 1.4})
		}
	}
	return candidates
}

// misfit is the cost of a selector's missing links and of its surplus ones in one scope.
func (g *LinkGoal) misfit(selector *rules.Field, set *linkSet) float64 {
	made := map[string]bool{}
	for _, link := range g.Links(selector, set.scope) {
		made[link.Request] = link.IsKnown
	}
	missing := 0.0
	for request := range set.known {
		if _, isMade := made[request]; !isMade && !set.wanted[request] && !g.Paging {
			missing += 0.05
		}
	}
	for request := range set.wanted {
		if _, isMade := made[request]; !isMade {
			missing++
		}
	}
	surplus := 0.0
	for request, isKnown := range made {
		switch {
		case set.wanted[request]:
		case isKnown && g.Paging:
			surplus += 0.05
		case !isKnown:
			surplus++
		}
	}
	return 30 * (missing + surplus) / float64(len(set.wanted))
}
