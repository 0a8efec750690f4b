package spider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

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

// appendString appends s as a JSON string. Most strings need no encoder.
func appendString(dst []byte, s string) []byte {
	if needsEscaping(s) {
		// As a pointer, it goes past AppendJSON's case for strings to the encoder.
		return AppendJSON(dst, &s)
	}
	dst = append(dst, '"')
	dst = append(dst, s...)
	return append(dst, '"')
}

func needsEscaping(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
			return true
		}
	}
	return !utf8.ValidString(s)
}
