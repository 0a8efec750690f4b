package spider

import (
	"bytes"
	"strings"
)

// scanOutside calls visit for each byte of s that is outside quotes and
// brackets, and reports whether all of those are closed.
func scanOutside(s string, visit func(i int)) bool {
	var quote byte
	depth := 0
	for i := 0; i < len(s) && depth >= 0; i++ {
		switch c := s[i]; {
		case c == '\\' && escapes(s[i+1:], quote):
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case depth == 0:
			visit(i)
		}
	}
	return depth == 0 && quote == 0
}

// escapes reports whether a backslash escapes the first byte of rest. It does
// not escape the last quote that could close the string, since XPath has no
// escapes and '\' is a whole string there.
func escapes(rest string, quote byte) bool {
	if rest == "" {
		return false
	}
	if quote == 0 || rest[0] != quote {
		return true
	}
	return strings.IndexByte(rest[1:], quote) >= 0
}

// balanced reports whether every quote and bracket in s is closed.
func balanced(s string) bool { return scanOutside(s, func(int) {}) }

// indexTag returns where the first start tag of one of the names is, or -1. The
// names must be in lower case.
func indexTag(source []byte, names ...string) int {
	from := 0
	for {
		at := bytes.IndexByte(source[from:], '<')
		if at < 0 {
			return -1
		}
		from += at + 1
		for _, name := range names {
			end := from + len(name)
			// The first letter rules out most tags cheaply.
			if end >= len(source) || source[from]|lowerCaseBit != name[0] {
				continue
			}
			if bytes.EqualFold(source[from:end], []byte(name)) && endsTagName(source[end]) {
				return from - 1
			}
		}
	}
}

func endsTagName(c byte) bool { return strings.IndexByte(" \t\n\r\f/>", c) >= 0 }
