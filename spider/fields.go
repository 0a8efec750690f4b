package spider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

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
next:
	for name, value := range f.All() {
		for _, unwanted := range names {
			if name == unwanted {
				continue next
			}
		}
		b.Add(name, value)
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

// TextOf returns a JSON value as text: a string unquoted, null as "", and
// anything else as written.
func TextOf(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return value.Str
	case gjson.Null:
		return ""
	default:
		return value.Raw
	}
}

// Blank reports whether a value is missing, null, "" or an empty list.
func Blank(value gjson.Result) bool {
	return value.Type == gjson.Null || value.Raw == `""` || value.Raw == "[]"
}

// RawJSON is a value that is valid JSON already, such as a number with its digits.
type RawJSON string

// MarshalJSON writes the value itself, not a string.
func (r RawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

// A Builder makes Fields one name at a time. Names must differ.
type Builder struct{ text []byte }

// Add appends a name and its value. It panics if JSON cannot hold the value.
func (b *Builder) Add(name string, value any) {
	if len(b.text) == 0 {
		b.text = append(make([]byte, 0, 128), '{')
	} else {
		b.text = append(b.text, ',')
	}
	b.text = append(appendString(b.text, name), ':')
	b.text = AppendJSON(b.text, value)
}

// Fields returns what was added so far.
func (b *Builder) Fields() Fields {
	if len(b.text) == 0 {
		return ""
	}
	return Fields(append(b.text, '}'))
}

// AppendJSON appends a value as JSON, leaving <, > and & as they are. It panics
// if JSON cannot hold the value.
func AppendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendString(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case RawJSON:
		return append(dst, v...)
	case Fields:
		return append(dst, v.JSON()...)
	case gjson.Result:
		if v.Raw == "" {
			return append(dst, "null"...)
		}
		return append(dst, v.Raw...)
	}
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("a field cannot hold %T: %v", value, err))
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func appendString(dst []byte, s string) []byte {
	plain := utf8.ValidString(s)
	for i := 0; plain && i < len(s); i++ {
		plain = s[i] >= ' ' && s[i] != '"' && s[i] != '\\'
	}
	if plain {
		return append(append(append(dst, '"'), s...), '"')
	}
	return AppendJSON(dst, &s)
}
