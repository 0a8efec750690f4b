package learn

import (
	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// A Scope is the part of a page that gives one item: all of it, or one match of `each`.
// Like its page, it belongs to one goroutine.
type Scope struct {
	Page *spider.Response
	Node spider.Node

	// These are worked out on first use.
	spots   []spot
	scripts map[*html.Node][]spot
	struck  map[*html.Node]bool

	// whole is the scope of the page, or nil if this is it.
	whole *Scope
}

// PageScope returns the scope of a whole page.
func PageScope(page *spider.Response) *Scope { return &Scope{Page: page, Node: page.Root()} }

// Select returns a scope for each match of a selector.
func (s *Scope) Select(selector *rules.Field) (scopes []*Scope) {
	for _, match := range selector.Matches(s.Page, s.Node) {
		scopes = append(scopes, s.part(match.Owner()))
	}
	return scopes
}

// Texts lists the scope's texts, attributes and JSON values.
func (s *Scope) Texts() (texts []string) {
	for _, at := range s.allSpots() {
		if at.kind != inURL {
			texts = append(texts, at.text)
		}
	}
	return texts
}

func (s *Scope) part(node spider.Node) *Scope {
	return &Scope{Page: s.Page, Node: node, whole: s.page()}
}

func (s *Scope) isPage() bool { return s.whole == nil }

// page returns the scope of the whole page.
func (s *Scope) page() *Scope {
	if s.isPage() {
		return s
	}
	return s.whole
}

func (s *Scope) isJSON() bool { return s.Node.IsJSON() || (s.isPage() && s.Page.IsJSON()) }

// root returns the scope's element or document, or nil if the scope is JSON.
func (s *Scope) root() *html.Node {
	if s.isJSON() {
		return nil
	}
	return s.Node.Element()
}

func (s *Scope) textOf(element *html.Node) string { return s.Node.At(element).Text() }
