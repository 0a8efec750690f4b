package secret

import (
	"bytes"
	"encoding/json"
	"html"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A Sealer takes secrets out of a page and puts them back, byte for byte. Unlike with a Set, a
// page's own ${NAME} stays as it is. A nil Sealer has no secrets.
type Sealer struct {
	sought       [][]byte
	seal, unseal *strings.Replacer
}

// escapes keep a page's own text from being taken for a placeholder.
var (
	escapes   = []string{"${", "${}"}
	noSecrets = &Sealer{seal: strings.NewReplacer(escapes...), unseal: strings.NewReplacer(escapes[1], escapes[0])}
)

// NewSealer takes secrets by name. It returns nil if none is long enough to find.
func NewSealer(groups ...map[string]string) *Sealer {
	values := map[string]string{}
	for _, group := range groups {
		Add(values, group)
	}
	// A page may repeat one cookie of a configured Cookie header.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		cookies, _ := http.ParseCookie(values[name]) // Most secrets are no list of cookies.
		for _, cookie := range cookies {
			Add(values, Distinctive(map[string]string{name + "." + cookie.Name: cookie.Value}))
		}
	}
	s := &Sealer{}
	var seal, unseal []string
	for _, name := range longestFirst(values) {
		for _, spelling := range spellingsInPages(values[name]) {
			if len(values[name]) < minLength || slices.Contains(seal, spelling.text) {
				continue
			}
			placeholder := "${" + name + spelling.suffix + "}"
			s.sought = append(s.sought, []byte(spelling.text))
			seal = append(seal, spelling.text, placeholder)
			unseal = append(unseal, placeholder, spelling.text)
		}
	}
	if s.sought == nil {
		return nil
	}
	s.seal = strings.NewReplacer(append(seal, escapes...)...)
	s.unseal = strings.NewReplacer(append(unseal, escapes[1], escapes[0])...)
	return s
}

// spellingsInPages adds the ways in which common servers write a text into HTML and JSON.
func spellingsInPages(value string) []spelling {
	inHTML := html.EscapeString(value)
	inScript, _ := json.Marshal(value) // A string always has a JSON form.
	return append(spellingsOf(value),
		spelling{":html", inHTML},
		spelling{":html-named", strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#039;").Replace(inHTML)},
		spelling{":html-hex", strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;").Replace(inHTML)},
		spelling{":html-plus", strings.ReplaceAll(inHTML, "+", "&#43;")},
		spelling{":script", string(inScript[1 : len(inScript)-1])},
		spelling{":slashes", strings.ReplaceAll(escapeJSON(value), "/", `\/`)},
		spelling{":utf-16", strings.Join(strings.Split(value, ""), "\x00")},
	)
}

// Finds reports whether data holds a secret. It is far quicker than Seal.
func (s *Sealer) Finds(data []byte) bool {
	return s != nil && slices.ContainsFunc(s.sought, func(text []byte) bool { return bytes.Contains(data, text) })
}

// Seal returns a copy of data with a placeholder for each secret.
func (s *Sealer) Seal(data []byte) []byte {
	if s == nil {
		s = noSecrets
	}
	return []byte(s.seal.Replace(string(data)))
}

// Unseal undoes Seal, as long as the secrets are the same.
func (s *Sealer) Unseal(data []byte) []byte {
	if s == nil {
		s = noSecrets
	}
	return []byte(s.unseal.Replace(string(data)))
}
