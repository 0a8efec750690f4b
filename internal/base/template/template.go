// Package template fills {name} placeholders, in plain text and in URLs.
package template

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/spider"
)

// A Template is text with {name} placeholders. {{ and }} stand for braces, and
// so does a brace that encloses no name, as in inline JSON.
type Template struct {
	source string
	// literals has one more element than names, and the two alternate.
	literals, names []string
	// constant is set for a value that is not a string.
	constant spider.RawJSON
	scope    Scope
}

// A Lookup gives the value of a name, or the zero Result if it has none.
type Lookup func(name string) gjson.Result

// MissingError says that a name had no value.
type MissingError struct{ Name string }

func (e *MissingError) Error() string { return fmt.Sprintf("{%s} has no value", e.Name) }

// Parse reads a template. Any text is one.
func Parse(source string) *Template {
	t := &Template{source: source}
	var literal strings.Builder
	// While a brace of inline JSON is open, }} closes two objects and is no escape.
	nested := 0
	for rest := source; rest != ""; {
		if name, after, found := cutPlaceholder(rest); found {
			t.literals = append(t.literals, literal.String())
			t.names = append(t.names, name)
			literal.Reset()
			rest = after
			continue
		}
		literal.WriteByte(rest[0])
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}") && nested == 0:
			rest = rest[1:]
		case rest[0] == '{':
			nested++
		case rest[0] == '}' && nested > 0:
			nested--
		}
		rest = rest[1:]
	}
	t.literals = append(t.literals, literal.String())
	return t
}

// Placeholder returns the template that is one name, whatever its characters.
func Placeholder(name string) *Template {
	return &Template{source: "{" + name + "}", literals: []string{"", ""}, names: []string{name}}
}

// Constant returns a template that always gives a JSON value.
func Constant(json string) *Template {
	return &Template{source: json, literals: []string{spider.TextOf(gjson.Parse(json))}, constant: spider.RawJSON(json)}
}

// cutPlaceholder splits text that starts with {name}.
func cutPlaceholder(text string) (name, after string, found bool) {
	inside, opens := strings.CutPrefix(text, "{")
	if !opens {
		return "", "", false
	}
	name, after, closes := strings.Cut(inside, "}")
	return name, after, closes && (isName(name) || IsDay(name))
}

// isName allows letters, digits, "_", "-", "." and inner spaces.
func isName(text string) bool {
	if text == "" || text != strings.TrimSpace(text) {
		return false
	}
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-. ", r)
	})
}

func (t *Template) String() string { return t.source }

// Names returns the placeholders in order.
func (t *Template) Names() []string { return t.names }

// Prefix returns the text before the first placeholder that is not a var, and whether that is all of it.
func (t *Template) Prefix() (text string, whole bool) {
	text = t.literals[0]
	for i, name := range t.names {
		value := t.scope.Vars.Get(name)
		if !value.Exists() {
			return text, false
		}
		text += spider.TextOf(value) + t.literals[i+1]
	}
	return text, true
}

// Lone returns the name if the template is one placeholder and nothing else.
func (t *Template) Lone() (string, bool) {
	if len(t.names) != 1 || t.literals[0] != "" || t.literals[1] != "" {
		return "", false
	}
	return t.names[0], true
}

// Text fills the template in as it is.
func (t *Template) Text(lookup Lookup) (string, error) {
	return t.fill(lookup, func(_, _, value string) (string, error) { return value, nil })
}

// JSON gives a string, except that a lone placeholder keeps its value's type.
func (t *Template) JSON(lookup Lookup) (spider.RawJSON, error) {
	if t.constant != "" {
		return t.constant, nil
	}
	text, err := t.Text(lookup)
	if name, lone := t.Lone(); lone && err == nil {
		return spider.RawJSON(t.value(lookup, name).Raw), nil
	}
	return spider.RawJSON(spider.AppendJSON(nil, text)), err
}

// URL escapes each value for the part of the URL that it is in, unless it opens
// the template. Query values are sent in charset, UTF-8 if nil.
func (t *Template) URL(lookup Lookup, charset encoding.Encoding) (string, error) {
	return t.fill(lookup, func(before, name, value string) (string, error) {
		_, afterScheme, absolute := strings.Cut(before, "://")
		switch {
		case before == "":
			return value, nil
		case strings.ContainsAny(before, "?#"):
			return spider.FormEscape(value, charset), nil
		case absolute && !strings.Contains(afterScheme, "/"):
			if strings.ContainsAny(value, `/\?#@`) {
				return "", fmt.Errorf("%q cannot be part of a host name", value)
			}
			return value, nil
		case IsDay(name) && strings.Contains(name, "/"):
			// The slashes of a layout part the path.
			return strings.ReplaceAll(url.PathEscape(value), "%2F", "/"), nil
		case value == "." || value == "..":
			return "", fmt.Errorf("%q cannot be part of a path", value)
		default:
			return url.PathEscape(value), nil
		}
	})
}

// fill replaces each placeholder by its escaped value. The escape function also gets the text so far.
func (t *Template) fill(lookup Lookup, escape func(before, name, value string) (string, error)) (string, error) {
	text := t.literals[0]
	for i, name := range t.names {
		value := t.value(lookup, name)
		if value.Type == gjson.Null {
			return "", &MissingError{Name: name}
		}
		escaped, err := escape(text, name, spider.TextOf(value))
		if err != nil {
			return "", err
		}
		text += escaped + t.literals[i+1]
	}
	return text, nil
}

// In looks a name up in each of fields in turn, and then reads {url} and
// {host} from pageURL, if there is one.
func In(pageURL string, fields ...spider.Fields) Lookup {
	return func(name string) gjson.Result {
		for _, f := range fields {
			if value := f.Get(name); value.Type != gjson.Null {
				return value
			}
		}
		switch {
		case pageURL == "":
		case name == "url", name == pageName:
			return Value(pageURL)
		case name == "host":
			return Value(spider.Host(pageURL))
		}
		return gjson.Result{}
	}
}

// Value makes any value one that a Lookup can give.
func Value(value any) gjson.Result { return gjson.ParseBytes(spider.AppendJSON(nil, value)) }
