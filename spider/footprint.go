package spider

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// A footprint is what the source of an element must hold for a selector to match it.
type footprint struct {
	tag   string
	words []string // class names and ids
	// looksAtLater is set if a match may depend on later siblings, as with :last-child.
	looksAtLater bool
	// looksInside is set if a match may depend on an element's content, as with :has.
	looksInside bool
}

// laterSiblings also matches :has(+ p), and escapes and comments, which could hide such a pseudo-class.
var laterSiblings = regexp.MustCompile(`(?i):(?:nth-last|last|only)-|[(,]\s*[+~]|\\|/\*`)

var insideElement = regexp.MustCompile(`(?i):(?:has|matches|contains|empty|disabled|enabled)`)

// simpleName matches a tag, class or id, up to and with its first non-ASCII character.
var simpleName = regexp.MustCompile(`(?:^|[.#])[A-Za-z0-9_-]+(?:$|[^\x00-\x7f])?`)

// impliedTags are the elements that the parser may make without such a start tag.
var impliedTags = []string{"html", "head", "body", "tbody", "tr", "colgroup", "p", "br", "img"}

func footprintOf(selector string) footprint {
	f := footprint{looksAtLater: laterSiblings.MatchString(selector), looksInside: insideElement.MatchString(selector)}
	for _, name := range simpleName.FindAllString(lastCompound(selector), -1) {
		switch tag := strings.ToLower(name); {
		case nonASCII.MatchString(name):
			// Only a part of this name was matched.
		case name[0] == '.' || name[0] == '#':
			f.words = append(f.words, name[1:])
		case !slices.Contains(impliedTags, tag):
			f.tag = tag
		}
	}
	return f
}

// lastCompound returns what follows a selector's last combinator, with a colon in
// place of whatever is in brackets.
func lastCompound(selector string) string {
	var compound []byte
	previous := -1
	scanOutside(selector, func(i int) {
		if i != previous+1 {
			compound = append(compound, ':')
		}
		previous = i
		compound = append(compound, selector[i])
		if strings.IndexByte(" \t\n\r\f>+~", selector[i]) >= 0 {
			compound = compound[:0]
		}
	})
	return string(compound)
}

// mayBeIn reports false only if no element after the cut can match.
func (f *footprint) mayBeIn(c *cut, quirks bool) bool {
	if f.tag != "" && indexTag(c.rest, f.tag) < 0 {
		return false
	}
	for _, word := range f.words {
		if !c.holdsWord(word, quirks) {
			return false
		}
	}
	return true
}

// holdsWord reports whether a class or an id is spelled anywhere after the cut.
func (c *cut) holdsWord(word string, ignoreCase bool) bool {
	if !ignoreCase {
		return bytes.Contains(c.rest, []byte(word)) || hasEscaped(c.rest, word)
	}
	if c.lowerRest == "" {
		c.lowerRest = lowerASCII(html.UnescapeString(string(c.rest)))
	}
	return bytes.Contains(c.rest, []byte(word)) || strings.Contains(c.lowerRest, lowerASCII(word))
}

// hasEscaped finds a word that is spelled with character references. Of what a
// word may hold, only "_" and "fj" have named ones (&lowbar; and &fjlig;).
func hasEscaped(source []byte, word string) bool {
	mayBeEscaped := bytes.Contains(source, []byte("&#")) || strings.Contains(word, "_") || strings.Contains(word, "fj")
	return mayBeEscaped && strings.Contains(html.UnescapeString(string(source)), word)
}
