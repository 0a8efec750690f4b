package discover

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/spider"
)

// A list is the rows that a page mainly shows.
type list struct {
	rows []*html.Node
	// links has the URL that each row leads to. It is empty for a table without links.
	links []string
	// length is the characters of the rows' text.
	length int
}

const (
	fewestRows = 3
	// mostGroups bounds the work on a page with thousands of unlike links.
	mostGroups = 200
)

// findList returns nil if the page is not mainly a list.
func (p *page) findList() *list {
	if len(p.content) == 0 {
		return nil
	}
	best := p.largestTable()
	grouped := map[*html.Node]bool{}
	groups := 0
	for _, element := range p.content {
		if element.DataAtom != atom.A || grouped[element] || p.link(element) == "" || groups == mostGroups {
			continue
		}
		groups++
		peers := learn.Peers(element)
		for _, peer := range peers {
			grouped[peer] = true
		}
		// Of the links in one set of rows, the first mostly leads to the row's own page.
		if own := p.listOf(peers); own != nil && (best == nil || own.length > best.length || own.length == best.length && best.links == nil) {
			best = own
		}
	}
	if best == nil || !p.isMainly(best) {
		return nil
	}
	return best
}

// link returns where a link leads, if that is another page of this host.
func (p *page) link(element *html.Node) string {
	url, isLink := p.Page.Resolve(attr(element, "href"))
	if !isLink || url == p.Page.URL || attr(element, "href") == "" || spider.Host(url) != spider.Host(p.Page.URL) {
		return ""
	}
	return url
}

// listOf returns the list whose rows hold a group of links, or nil if those are too few.
func (p *page) listOf(links []*html.Node) *list {
	l := &list{}
	var kept []*html.Node
	seen := map[string]bool{"": true}
	for _, link := range links {
		if _, isContent := p.position[link]; isContent && !seen[p.link(link)] {
			seen[p.link(link)] = true
			kept = append(kept, link)
			l.links = append(l.links, p.link(link))
		}
	}
	if len(kept) < fewestRows {
		return nil
	}
	held := map[*html.Node]int{}
	for _, link := range kept {
		for n := range link.Ancestors() {
			held[n]++
		}
	}
	for _, row := range kept {
		for held[row.Parent] == 1 {
			row = row.Parent
		}
		l.rows = append(l.rows, row)
		// Links of a word or two are a menu, however many they are.
		const menuEntry = 8
		l.length += max(p.length[row]-menuEntry, 1)
	}
	return l
}

// largestTable returns the rows of the largest table that has headings for its columns, or nil.
func (p *page) largestTable() (best *list) {
	for _, element := range p.content {
		if element.DataAtom != atom.Table || len(p.columns(element)) < 2 {
			continue
		}
		own := &list{}
		for _, row := range p.Node.At(element).CSS("tr:has(> td)") {
			own.rows = append(own.rows, row.Element())
			own.length += max(p.length[row.Element()]-8, 1)
		}
		if len(own.rows) >= fewestRows && (best == nil || own.length > best.length) {
			best = own
		}
	}
	return best
}

// isMainly reports whether a list is what the page is for, and not something beside a product or an article.
func (p *page) isMainly(l *list) bool {
	isOutside := func(element *html.Node) bool {
		return !slices.ContainsFunc(l.rows, func(row *html.Node) bool { return contains(row, element) })
	}
	_, hasNext := p.nextLink()
	isAboutOne := p.entity != nil && p.entity.others < 2
	if isAboutOne && entityKinds[0].MatchString(p.entity.kind) && (!hasNext || !p.entity.value.Get("offers.offerCount").Exists()) {
		return false
	}
	if prices := p.shownPrices(); len(prices) > 0 && p.heading != nil && isOutside(p.heading) && p.isProduct() {
		isOwn := isOutside(prices[0].element) && len(learn.Peers(prices[0].element)) < fewestRows
		if isOwn && (isWithin(prices[0].element, 3, priceName) || !hasNext) {
			return false
		}
	}
	// Reviews can fill most of a product's page.
	if skus := codes(p.labelled(skuLabels)); len(skus) > 0 && p.heading != nil && isOutside(p.heading) {
		if !slices.ContainsFunc(l.rows, func(row *html.Node) bool { return strings.Contains(p.text(row), skus[0].text) }) {
			return false
		}
	}
	prose := 0
	if body := p.body(); body != nil && isOutside(body) && !contains(body, l.rows[0]) {
		prose = p.length[body] - p.linkedLength(body)
	}
	if isAboutOne || !hasNext {
		prose *= 3
	}
	return l.length > prose && !isWithin(l.rows[0], 6, otherItems)
}

// linkSelector returns a selector that gives some links of the page, and as few others as can be.
func (p *page) linkSelector(name string, paging bool, links []string) (field learn.Field, found bool) {
	wanted := map[string]bool{}
	for _, link := range links {
		wanted[link] = true
	}
	goal := &learn.LinkGoal{Zone: time.Local, Name: name, Paging: paging}
	goal.Leads = func(scope *learn.Scope, match string) (string, bool) {
		url, _ := scope.Page.Resolve(match)
		return url, wanted[url]
	}
	field, count := goal.Find([]*learn.Scope{p.Scope})
	return field, count > 0
}

// nextLink returns the selector of the link to the next page.
func (p *page) nextLink() (field learn.Field, found bool) {
	for _, selector := range []string{"a[rel='next']", "link[rel='next']"} {
		if matches := p.Page.CSS(selector); len(matches) > 0 && p.link(matches[0].Element()) != "" {
			return learn.Field{CSS: selector}, true
		}
	}
	for _, link := range slices.Backward(p.Page.CSS("a[href]")) {
		isMore := strings.EqualFold(strings.Trim(link.Text(), " >»."), "more")
		if url := p.link(link.Element()); url != "" && !isMore && p.IsNextLink(link.Element()) {
			return p.linkSelector("next", true, []string{url})
		}
	}
	return field, false
}
