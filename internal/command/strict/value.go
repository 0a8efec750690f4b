package strict

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// A Value is a key or an array element, which the file may or may not set. Its
// readers return the fallback if it is not set, and also, after noting the problem,
// if it is wrong.
type Value struct {
	Path     string // as shown: spiders.books.follow[0].page
	document *Document
	id       string
	at       *node // the value or, if it is not set, its nearest parent that is
	raw      any
}

func (v Value) child(key, path string, n *node) Value {
	child := Value{Path: path, document: v.document, id: childID(v.id, key), at: v.at}
	if n != nil {
		child.at = n
		child.raw = n.raw
	}
	return child
}

// Exists reports whether the file sets the value.
func (v Value) Exists() bool { return v.raw != nil }

// IsText reports whether the value is a string.
func (v Value) IsText() bool { return is[string](v) }

// IsTable reports whether the value is a table.
func (v Value) IsTable() bool { return is[*object](v) }

// IsList reports whether the value is an array.
func (v Value) IsList() bool { return is[[]*node](v) }

func is[T any](v Value) bool {
	_, ok := v.raw.(T)
	return ok
}

// Errorf notes a problem at the value.
func (v Value) Errorf(format string, args ...any) {
	v.document.problems = append(v.document.problems, Problem{Origin: v.Origin(), Path: v.Path, Text: fmt.Sprintf(format, args...)})
}

// Check notes err if there is one, and reports whether there is none.
func (v Value) Check(err error) bool {
	if err != nil {
		v.Errorf("%v", err)
	}
	return err == nil
}

// as returns the value as a T. If it is set to another type, it notes what was wanted.
func as[T any](v Value, wanted string) (T, bool) {
	typed, ok := v.raw.(T)
	if !ok && v.Exists() {
		v.Errorf("it must be %s", wanted)
	}
	return typed, ok
}

// Table returns an empty table for a value that does not exist.
func (v Value) Table() *Table {
	if v.document.tables[v.id] == nil {
		table := &Table{Value: v, read: map[string]bool{}}
		if members, ok := as[*object](v, "a table"); ok {
			table.object = *members
		}
		v.document.tables[v.id] = table
	}
	return v.document.tables[v.id]
}

// List returns the elements of an array. Any other value counts as a list of one.
func (v Value) List() (list []Value) {
	if v.Exists() && !v.IsList() {
		return []Value{v}
	}
	elements, _ := v.raw.([]*node)
	for i, element := range elements {
		list = append(list, v.child(strconv.Itoa(i), fmt.Sprintf("%s[%d]", v.Path, i), element))
	}
	return list
}

// An Expansion is a string that was read, and the variables in it.
type Expansion struct {
	Path, Text string
	Variables  map[string]string
}

// Strings returns every string that was read, to look for secrets in.
func (d *Document) Strings() []Expansion { return d.strings }

// variable matches ${NAME} and ${NAME:-default}. A default may hold pairs of braces.
var variable = regexp.MustCompile(`\$?\$\{[A-Za-z_]\w*(?::-(?:[^{}]|\{[^{}]*\})*)?\}`)

// expand reads a string and replaces each ${NAME} by its variable, passed through escape.
func (v Value) expand(fallback string, escape *strings.Replacer) string {
	text, ok := as[string](v, "a string, in quotes")
	if !ok {
		return fallback
	}
	if !strings.Contains(text, "${") {
		v.document.strings = append(v.document.strings, Expansion{Path: v.Path, Text: text})
		return text
	}
	used := map[string]string{}
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		if v.document.KeepVariables {
			return escape.Replace(reference)
		}
		name, otherwise, hasDefault := strings.Cut(reference[2:len(reference)-1], ":-")
		value, set := os.LookupEnv(name)
		if value == "" && hasDefault {
			used[name] = otherwise
			return otherwise
		}
		if !set {
			v.Errorf("the environment variable %s is not set", name)
		}
		used[name] = value
		return escape.Replace(value)
	})
	v.document.strings = append(v.document.strings, Expansion{v.Path, text, used})
	return text
}

var (
	noEscapes    = strings.NewReplacer()
	doubleBraces = strings.NewReplacer("{", "{{", "}", "}}")
)

// Text reads a string, with ${NAME} from the environment. $${ stands for ${.
func (v Value) Text(fallback string) string { return v.expand(fallback, noEscapes) }

// TemplateText is Text for a template: no variable can bring in a placeholder.
func (v Value) TemplateText(fallback string) string { return v.expand(fallback, doubleBraces) }

// Texts reads a list of strings.
func (v Value) Texts() (texts []string) {
	for _, element := range v.List() {
		texts = append(texts, element.Text(""))
	}
	return texts
}

// Choice reads one of the options.
func (v Value) Choice(fallback string, options ...string) string {
	text := v.Text(fallback)
	if v.IsText() && !slices.Contains(options, text) {
		v.Errorf("%q is not known; %s", text, Suggest(text, options))
		return fallback
	}
	return text
}

// Bool reads true or false.
func (v Value) Bool(fallback bool) bool {
	if value, ok := as[bool](v, "true or false, without quotes"); ok {
		return value
	}
	return fallback
}

// Int reads a whole number within bounds.
func (v Value) Int(fallback, least, most int) int {
	value, ok := as[int64](v, "a whole number, without quotes")
	if !ok {
		return fallback
	}
	if value < int64(least) || value > int64(most) {
		v.Errorf("it must be from %d to %d", least, most)
		return fallback
	}
	return int(value)
}

// Float reads a number within bounds.
func (v Value) Float(fallback, least, most float64) float64 {
	if whole, ok := v.raw.(int64); ok {
		v.raw = float64(whole)
	}
	value, ok := as[float64](v, "a number, without quotes")
	if !ok {
		return fallback
	}
	if math.IsNaN(value) || value < least || value > most {
		v.Errorf("it must be from %v to %v", least, most)
		return fallback
	}
	return value
}

// Duration reads a string such as "30s", with a lower bound.
func (v Value) Duration(fallback, least time.Duration) time.Duration {
	if _, ok := as[string](v, `a duration in quotes, such as "30s"`); !ok {
		return fallback
	}
	d, err := duration.Parse(v.Text(""))
	if err == nil && d < least {
		err = fmt.Errorf("it must be at least %s", least)
	}
	if !v.Check(err) {
		return fallback
	}
	return d
}

// Size reads a number of bytes, or a string such as "32MiB".
func (v Value) Size(fallback, most int) int {
	if !v.IsText() {
		return v.Int(fallback, 1, most)
	}
	size, err := humanize.ParseBytes(v.Text(""))
	if err != nil || size == 0 || size > uint64(most) {
		v.Errorf(`it must be a size such as "32MiB", up to %s`, humanize.IBytes(uint64(most)))
		return fallback
	}
	return int(size)
}

// IsBool reports whether the value is true or false.
func (v Value) IsBool() bool {
	_, isBool := v.raw.(bool)
	return isBool
}

// JSON reads any value, keeping the order of keys.
func (v Value) JSON() []byte {
	return v.json(func(text Value) []byte { return spider.AppendJSON(nil, text.Text("")) })
}

// json is JSON with a function that writes the strings.
func (v Value) json(write func(text Value) []byte) []byte {
	switch raw := v.raw.(type) {
	case string:
		return write(v)
	case *object:
		var members spider.Builder
		for _, key := range v.Table().Keys() {
			members.Add(key, spider.RawJSON(v.Table().take(key).json(write)))
		}
		return []byte(members.Fields().JSON())
	case []*node:
		var elements [][]byte
		for _, element := range v.List() {
			elements = append(elements, element.json(write))
		}
		return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
	case float64:
		if math.IsNaN(raw) || math.IsInf(raw, 0) {
			v.Errorf("it must be a finite number")
			return []byte("null")
		}
	}
	return spider.AppendJSON(nil, v.raw)
}

// FilledJSON is JSON with the vars filled into each string. A lone {name} keeps its var's type.
func (v Value) FilledJSON() []byte {
	scope := v.Scope()
	return v.json(func(value Value) []byte {
		text := value.Text("")
		value.refuseDays(text)
		if name, lone := template.Parse(text).Lone(); lone && scope.Vars.Get(name).Exists() {
			return []byte(scope.Vars.Get(name).Raw)
		}
		return spider.AppendJSON(nil, scope.FillVars(text))
	})
}

// Digest changes whenever the value does, or a var that it reads. It does not count as reading the value.
func (v Value) Digest() string { return string(v.Unread().FilledJSON()) }
