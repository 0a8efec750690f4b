// Package secret keeps credentials out of what is stored, logged and shown.
package secret

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/recrawl/recrawl/spider"
)

// minLength keeps a weak password such as "admin" from blanking ordinary words.
const minLength = 6

var sensitiveName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|sign|cookie|credential|session`)

// innocentName holds the common names that sensitiveName matches by accident.
var innocentName = regexp.MustCompile(`(?i)keyword|author(?:$|[^i])|design|passage|passenger|(?:sort|search|order)_?key`)

// Sensitive reports whether a variable, header or setting of this name holds a secret.
func Sensitive(name string) bool {
	return sensitiveName.MatchString(innocentName.ReplaceAllString(name, ""))
}

// A Set swaps secrets for ${NAME} and back. A nil Set changes nothing.
type Set struct {
	mask, reveal *strings.Replacer
	values       map[string]string
}

// NewSet takes secrets by name. It returns nil if none is long enough to find.
func NewSet(values map[string]string) *Set {
	var mask, reveal []string
	for _, name := range longestFirst(values) {
		value := values[name]
		if len(value) < minLength {
			continue
		}
		for _, spelling := range spellingsOf(value) {
			placeholder := "${" + name + spelling.suffix + "}"
			mask = append(mask, spelling.text, placeholder)
			reveal = append(reveal, placeholder, spelling.text)
		}
	}
	if mask == nil {
		return nil
	}
	return &Set{mask: strings.NewReplacer(mask...), reveal: strings.NewReplacer(reveal...), values: maps.Clone(values)}
}

// longestFirst orders the names of secrets, since one may hold a shorter one.
func longestFirst(values map[string]string) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(values[b]), len(values[a])), cmp.Compare(a, b))
	})
}

// A spelling is one way to write a secret. Its suffix ends the name in the placeholder.
type spelling struct{ suffix, text string }

func spellingsOf(value string) []spelling {
	return []spelling{
		{"", value},
		{":query", url.QueryEscape(value)},
		{":path", url.PathEscape(value)},
		{":json", escapeJSON(value)},
		{":userinfo", url.User(value).String()},
		// An error quotes a value, and a log line in JSON quotes the error.
		{":logged", escapeJSON(escapeJSON(value))},
	}
}

// Union returns a set with the secrets of all the sets.
func Union(sets ...*Set) *Set {
	all := map[string]string{}
	for _, set := range sets {
		if set != nil {
			Add(all, set.values)
		}
	}
	return NewSet(all)
}

// escapeJSON returns text as it stands between the quotes of a JSON string.
func escapeJSON(text string) string {
	quoted := spider.AppendJSON(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

// Add copies the secrets of more into all. Where a different secret has the name
// already, the new one gets a number after it: api_key2.
func Add(all, more map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(more)) {
		value := more[name]
		free := name
		for n := 2; all[free] != "" && all[free] != value; n++ {
			free = name + strconv.Itoa(n)
		}
		all[free] = value
	}
}

// A secret is distinctive from this length on, and sooner if it mixes letters and digits.
const (
	minDistinctive      = 16
	minDistinctiveMixed = 8
)

// Distinctive keeps the secrets that a page's own text cannot be mistaken for.
func Distinctive(groups ...map[string]string) map[string]string {
	kept := map[string]string{}
	for _, values := range groups {
		Add(kept, values)
	}
	maps.DeleteFunc(kept, func(_, value string) bool {
		mixed := strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsFunc(value, unicode.IsDigit)
		if mixed {
			return len(value) < minDistinctiveMixed
		}
		return len(value) < minDistinctive
	})
	return kept
}

// Mask replaces each secret, however it is escaped, by a placeholder.
func (s *Set) Mask(text string) string {
	if s == nil {
		return text
	}
	return s.mask.Replace(text)
}

// Reveal undoes Mask.
func (s *Set) Reveal(text string) string {
	if s == nil {
		return text
	}
	return s.reveal.Replace(text)
}
