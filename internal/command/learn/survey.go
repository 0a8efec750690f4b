package learn

import (
	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/command/rules"
)

// These let package discover judge a page by the same means as the search does.

// Peers returns the elements that play the same part on the page as one does, itself among them.
func Peers(element *html.Node) []*html.Node { return peersOf(element) }

// IsNextLink reports whether a link says that it leads to the next page.
func (s *Scope) IsNextLink(link *html.Node) bool { return isNextLink(s, link) }

// IsStruck reports whether an element is shown as a former price.
func (s *Scope) IsStruck(element *html.Node) bool { return s.isStruck(element) }

// FindTime returns the first date in a text, or "".
func FindTime(text string) string { return timeInText.FindString(text) }

// Locate returns the best CSS selector whose first match in each scope is that scope's element.
func (g *Goal) Locate(scopes []*Scope, elements []*html.Node) (field Field, found bool) {
	most := 0
	for _, c := range cheapest(cssCandidates(elements[0], scopes[0].root(), g.Name), 300) {
		compiled, err := rules.CompileField(c.TOML(), g.Zone)
		if err != nil {
			continue
		}
		fitting := 0
		for i, scope := range scopes {
			if _, match := compiled.Read(scope.Page, scope.Node); match.Element() == elements[i] {
				fitting++
			}
		}
		if fitting > most {
			most = fitting
			field = c.Field
		}
		if most == len(scopes) {
			break
		}
	}
	return field, 2*most > len(scopes)
}
