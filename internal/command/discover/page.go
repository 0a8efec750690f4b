package discover

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/spider"
)

// A page is an HTML page, with what a reader sees of its own content.
type page struct {
	*learn.Scope
	// content lists the elements in order, without those that are hidden, code or the site's frame.
	content []*html.Node
	// position is each one's index in content, and length the characters of its text.
	position, length map[*html.Node]int
	// heading is what the page is about. It may be nil.
	heading *html.Node
	entity  *entity
}

func newPage(response *spider.Response) *page {
	p := &page{Scope: learn.PageScope(response), position: map[*html.Node]int{}, length: map[*html.Node]int{}}
	for _, body := range response.CSS("body") {
		p.addContent(body.Element())
	}
	p.entity = p.findEntity()
	p.heading = p.findHeading()
	return p
}

// frameName matches the names of what a site puts around the content of each page.
var frameName = lazyregexp.New(`(?i)(^|[\s_-])(nav|navbar|navigation|menu|footer|breadcrumbs?|crumbs?|mini-?cart|minibasket)($|\s)|` +
	`cookie|consent`)

var hiddenStyle = lazyregexp.New(`display:\s*none`)

func (p *page) isContent(element *html.Node) bool {
	switch element.DataAtom {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Select, atom.Nav, atom.Footer, atom.Aside:
		return false
	case atom.Body, atom.Main:
		return true
	}
	if hiddenStyle.MatchString(attr(element, "style")) {
		return false
	}
	// A wrapper of the whole page may be named for the menu that it has.
	return !frameName.MatchString(namesOf(element)) || len(p.Node.At(element).CSS("h1, main")) > 0
}

func (p *page) addContent(element *html.Node) {
	p.position[element] = len(p.content)
	p.content = append(p.content, element)
	for child := range element.ChildNodes() {
		if child.Type == html.TextNode {
			p.length[element] += utf8.RuneCountInString(strings.TrimSpace(child.Data))
		} else if child.Type == html.ElementNode && p.isContent(child) {
			p.addContent(child)
			p.length[element] += p.length[child]
		}
	}
}

func (p *page) text(element *html.Node) string { return p.Node.At(element).Text() }

// findHeading prefers an h1 that the page's title repeats, then any element that it repeats, and then any h1.
func (p *page) findHeading() (heading *html.Node) {
	titles := p.Page.CSS("title").Text() + "\n" + p.meta("og:title") + "\n" + p.meta("ArticleTitle")
	if p.entity != nil {
		titles += "\n" + p.entity.value.Get("name").String() + "\n" + p.entity.value.Get("headline").String()
	}
	titles = strings.ToLower(titles)
	best := 0
	for _, element := range p.content {
		isH1 := element.DataAtom == atom.H1
		isTitle := element.DataAtom == atom.H2 || element.DataAtom == atom.H3 || titleName.MatchString(namesOf(element))
		length := p.length[element]
		if length == 0 || length > 300 || (!isH1 && !isTitle) {
			continue
		}
		score := 0
		if strings.Contains(titles, strings.ToLower(p.text(element))) {
			score = min(length, 40)
		}
		if isH1 {
			score += 15
		}
		if score > max(best, 3) {
			best = score
			heading = element
		}
	}
	return heading
}

var titleName = lazyregexp.New(`(?i)tit(le)?\b|title|headline|name`)

func metaSelector(name string) string {
	if strings.Contains(name, ":") {
		return "meta[property='" + name + "']::attr(content)"
	}
	return "meta[name='" + name + "']::attr(content)"
}

func (p *page) meta(name string) string { return p.Page.CSS(metaSelector(name)).Text() }

func attr(element *html.Node, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Key == name {
			return strings.TrimSpace(attribute.Val)
		}
	}
	return ""
}

func namesOf(element *html.Node) string { return attr(element, "class") + " " + attr(element, "id") }

// isWithin reports whether an element, or one of the nearest levels around it, has a matching name.
func isWithin(element *html.Node, levels int, name *lazyregexp.Regexp) bool {
	for ; element != nil && element.DataAtom != atom.Body && levels > 0; levels-- {
		if name.MatchString(namesOf(element)) {
			return true
		}
		element = element.Parent
	}
	return false
}

func contains(outer, inner *html.Node) bool {
	for inner != nil && inner != outer {
		inner = inner.Parent
	}
	return inner != nil
}

// linkedLength returns the characters of an element's text that are in links.
func (p *page) linkedLength(element *html.Node) (length int) {
	for n := range element.Descendants() {
		if n.DataAtom == atom.A {
			length += p.length[n]
		}
	}
	return length
}
