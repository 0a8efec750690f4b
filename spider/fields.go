package spider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Fields is a JSON object, kept as text so that the order of its names and the
// digits of its numbers survive every store and plugin. The zero value is empty.
type Fields string

// NewFields builds Fields from alternating names and values. A value is
// anything that encoding/json takes. It panics on misuse, which in Parse fails
// the task.
func NewFields(namesAndValues ...any) Fields {
	if len(namesAndValues)%2 != 0 {
		panic("spider.NewFields: a name has no value")
	}
	var b Builder
	for i := 0; i < len(namesAndValues); i += 2 {
		name, ok := namesAndValues[i].(string)
		if !ok {
			panic(fmt.Sprintf("spider.NewFields: the name %v is not a string", namesAndValues[i]))
		}
		b.Add(name, namesAndValues[i+1])
	}
	return b.Fields()
}

// ParseFields checks that data is one JSON object, and returns it compacted.
func ParseFields(data []byte) (Fields, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return "", err
	}
	if !bytes.HasPrefix(compact.Bytes(), []byte("{")) {
		return "", errors.New("not a JSON object")
	}
	return Fields(strings.ToValidUTF8(compact.String(), "\uFFFD")), nil
}

// All yields the names and values in order.
func (f Fields) All() iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		gjson.Parse(string(f)).ForEach(func(name, value gjson.Result) bool {
			return yield(name.Str, value)
		})
	}
}

// Get returns the value of a name, which is never read as a path.
func (f Fields) Get(name string) gjson.Result {
	for n, value := range f.All() {
		if n == name {
			return value
		}
	}
	return gjson.Result{}
}

// Text returns a value as text: a number digit for digit, null as "".
func (f Fields) Text(name string) string { return TextOf(f.Get(name)) }

// With returns a copy in which name has the value.
func (f Fields) With(name string, value any) Fields { return f.Merge(NewFields(name, value)) }

// Merge returns a copy with the values of other. New names go last.
func (f Fields) Merge(other Fields) Fields {
	if f.Empty() {
		return other
	}
	if other.Empty() {
		return f
	}
	var b Builder
	for name, value := range f.All() {
		if replacement := other.Get(name); replacement.Exists() {
			value = replacement
		}
		b.Add(name, value)
	}
	for name, value := range other.All() {
		if !f.Get(name).Exists() {
			b.Add(name, value)
		}
	}
	return b.Fields()
}

// Without returns a copy that lacks the names.
func (f Fields) Without(names ...string) Fields {
	if len(names) == 0 {
		return f
	}
	var b Builder
	for name, value := range f.All() {
		if !slices.Contains(names, name) {
			b.Add(name, value)
		}
	}
	return b.Fields()
}

// Empty reports whether there are no names.
func (f Fields) Empty() bool { return len(f) <= len("{}") }

// JSON returns the object's text.
func (f Fields) JSON() string {
	if f == "" {
		return "{}"
	}
	return string(f)
}

// MarshalJSON writes the object itself, not a string.
func (f Fields) MarshalJSON() ([]byte, error) { return []byte(f.JSON()), nil }

// A Builder makes Fields one name at a time. Names must differ.
type Builder struct{ text []byte }

// Add appends a name and its value. It panics if JSON cannot hold the value.
func (b *Builder) Add(name string, value any) {
	if len(b.text) == 0 {
		const typicalBytes = 128
		b.text = append(make([]byte, 0, typicalBytes), '{')
	} else {
		b.text = append(b.text, ',')
	}
	b.text = appendString(b.text, name)
	b.text = append(b.text, ':')
	b.text = AppendJSON(b.text, value)
}

// Fields returns what was added so far.
func (b *Builder) Fields() Fields {
	if len(b.text) == 0 {
		return ""
	}
	return Fields(append(b.text, '}'))
}
