// Package secret keeps credentials out of what is stored, logged and shown.
package secret

import (
	"cmp"
	"fmt"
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
type Set struct{ mask, reveal *strings.Replacer }

// NewSet takes secrets by name. It returns nil if none is long enough to find.
func NewSet(values map[string]string) *Set {
	// Longer secrets go first, since one may hold a shorter one.
	names := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(values[b]), len(values[a])), cmp.Compare(a, b))
	})
	var mask, reveal []string
	for _, name := range names {
		value := values[name]
		if len(value) < minLength {
			continue
		}
		quoted := string(spider.AppendJSON(nil, value))
		spellings := []struct{ suffix, text string }{
			{"", value},
			{":query", url.QueryEscape(value)},
			{":path", url.PathEscape(value)},
			{":json", quoted[1 : len(quoted)-1]},
		}
		for _, spelling := range spellings {
			placeholder := "${" + name + spelling.suffix + "}"
			mask = append(mask, spelling.text, placeholder)
			reveal = append(reveal, placeholder, spelling.text)
		}
	}
	if mask == nil {
		return nil
	}
	return &Set{mask: strings.NewReplacer(mask...), reveal: strings.NewReplacer(reveal...)}
}

// Add copies the secrets of more into all. Where a different secret has the name
// already, the new one gets a number after it: api_key2.
func Add(all, more map[string]string) {
	for name, value := range more {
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

// userInfo captures the scheme with the user name, and then the password.
var userInfo = regexp.MustCompile(`^((?:[a-zA-Z][\w+.-]*://)?[^:/@\s]*):(.+)@`)

// Password returns the password in a URL or DSN, well formed or not.
func Password(address string) string {
	if match := userInfo.FindStringSubmatch(address); match != nil && !strings.HasPrefix(match[2], "//") {
		return match[2]
	}
	return ""
}

// Address returns a URL or DSN without its password and query, for messages.
func Address(address string) string {
	if Password(address) != "" {
		address = userInfo.ReplaceAllString(address, "$1@")
	}
	address, _, _ = strings.Cut(address, "?")
	return address
}

// Explain puts the kind and address of a server before an error, and takes the
// address's password out of it.
func Explain(kind, address string, err error) error {
	if err == nil {
		return nil
	}
	cause := NewSet(map[string]string{"password": Password(address)}).Mask(err.Error())
	return explained{fmt.Sprintf("%s at %s: %s", kind, Address(address), cause), err}
}

// An explained error has a message without the password, and still unwraps to its cause.
type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }

func (e explained) Unwrap() error { return e.cause }
