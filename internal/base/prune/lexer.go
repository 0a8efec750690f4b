package prune

import (
	"bytes"

	"golang.org/x/net/html/atom"
)

const spaces = " \t\n\r\f"

type tokenKind uint8

const (
	text tokenKind = iota
	// A comment may also be a doctype, or character data in SVG.
	comment
	startTag
	endTag
)

// A lexer finds where the tokens of x/net/html's tokenizer start and end. It copies nothing, and so is several times as quick.
type lexer struct {
	source []byte
	marks  *Marks
	inSVG  bool

	// The rest describes the current token.
	kind       tokenKind
	start, end int
	name       []byte // in lower case
	tag        atom.Atom
	isMarked   bool
	// mustStay is the pruner's note that the token has an effect outside its own element.
	mustStay bool
	// endsInBareSlash says that "/>" ends a value without quotes, so that the tag may or may not close itself.
	isSelfClosing, endsInBareSlash bool
}

// The classes of bytes within a tag.
const (
	isSpace = 1 << iota
	endsName
	endsKey
	endsValue
)

var byteClasses = func() (classes [256]uint8) {
	for _, c := range []byte(spaces) {
		classes[c] = isSpace | endsName | endsKey | endsValue
	}
	classes['/'] = endsName | endsKey
	classes['>'] = endsName | endsKey | endsValue
	classes['='] = endsKey
	return classes
}()

func (l *lexer) token() []byte { return l.source[l.start:l.end] }

func isLetter(c byte) bool { return lower(c)-'a' < 26 }

func lower(c byte) byte {
	if c-'A' < 26 {
		return c + 'a' - 'A'
	}
	return c
}

// next moves to the next token. It reports false if the source ends before the token does.
func (l *lexer) next() bool {
	l.start = l.end
	l.mustStay = false
	at := l.nextMarkup(l.start)
	switch {
	case at == none:
		return false
	case at > l.start:
		l.kind = text
		l.end = at
		return true
	case isLetter(l.source[at+1]):
		l.kind = startTag
		return l.readTag(at + 1)
	case l.source[at+1] == '/' && isLetter(l.source[at+2]):
		l.kind = endTag
		return l.readTag(at + 2)
	default:
		l.kind = comment
		return l.readComment()
	}
}

// nextMarkup returns where the next "<" is that starts a token, with two bytes after it.
func (l *lexer) nextMarkup(at int) int {
	for at+2 < len(l.source) {
		if l.source[at] != '<' {
			skipped := bytes.IndexByte(l.source[at:], '<')
			if skipped < 0 {
				break
			}
			at += skipped
			continue
		}
		if c := l.source[at+1]; isLetter(c) || c == '/' || c == '!' || c == '?' {
			return at
		}
		at++
	}
	return none
}

func (l *lexer) readComment() bool {
	rest := l.source[l.start:]
	if l.inSVG && bytes.HasPrefix(rest, []byte("<![CDATA[")) {
		length := bytes.Index(rest, []byte("]]>"))
		l.end = l.start + length + len("]]>")
		return length >= 0
	}
	needsDashes := bytes.HasPrefix(rest, []byte("<!--"))
	for length := 0; ; length++ {
		skipped := bytes.IndexByte(rest[length:], '>')
		if skipped < 0 {
			return false
		}
		length += skipped
		// The dashes that open a comment may close it too, but not before "!".
		if !needsDashes || bytes.HasSuffix(rest[:length], []byte("--")) || bytes.HasSuffix(rest[len("<!--"):length], []byte("--!")) {
			l.end = l.start + length + 1
			return true
		}
	}
}

func (l *lexer) skipUntil(at int, class uint8) int {
	for at < len(l.source) && byteClasses[l.source[at]]&class == 0 {
		at++
	}
	return at
}

func (l *lexer) skipSpace(at int) int {
	for at < len(l.source) && byteClasses[l.source[at]]&isSpace != 0 {
		at++
	}
	return at
}

func (l *lexer) readTag(nameAt int) bool {
	at := l.skipUntil(nameAt, endsName)
	l.name = lowerName(l.source[nameAt:at])
	l.tag = atom.Lookup(l.name)
	l.isMarked = l.kind == startTag && l.marks.hasTag(l.name)
	return l.readAttributes(at)
}

// lowerName copies only a name that has a capital.
func lowerName(name []byte) []byte {
	for i, c := range name {
		if lower(c) != c {
			name = bytes.Clone(name)
			for j := i; j < len(name); j++ {
				name[j] = lower(name[j])
			}
			break
		}
	}
	return name
}

// readAttributes reads up to the end of the tag.
func (l *lexer) readAttributes(at int) bool {
	bareEnd := none
	for at = l.skipSpace(at); at < len(l.source); at = l.skipSpace(at) {
		switch l.source[at] {
		case '>':
			l.end = at + 1
			l.isSelfClosing = l.source[at-1] == '/'
			l.endsInBareSlash = l.isSelfClosing && bareEnd == at
			return true
		case '/':
			at++
			continue
		}
		// A key may start with "=".
		keyEnd := l.skipUntil(at+1, endsKey)
		key := l.source[at:keyEnd]
		var value []byte
		at = l.skipSpace(keyEnd)
		if at < len(l.source) && l.source[at] == '=' {
			value, at = l.readValue(l.skipSpace(at + 1))
			bareEnd = at
		}
		l.isMarked = l.isMarked || l.marks.hasAttribute(l.name, key, value)
	}
	return false
}

func (l *lexer) readValue(at int) (value []byte, end int) {
	if at == len(l.source) || l.source[at] != '"' && l.source[at] != '\'' {
		end = l.skipUntil(at, endsValue)
		return l.source[at:end], end
	}
	length := bytes.IndexByte(l.source[at+1:], l.source[at])
	if length < 0 {
		return nil, len(l.source)
	}
	return l.source[at+1 : at+1+length], at + length + 2
}

// readRawText extends the current start tag over its text and its end tag. It gives up on a script
// that opens another within a comment, which hides the next end tag.
func (l *lexer) readRawText() bool {
	inComment := false
	for at := l.end; ; {
		skipped := bytes.IndexByte(l.source[at:], '<')
		if skipped < 0 {
			return false
		}
		at += skipped + 1
		rest := l.source[at:]
		if len(rest) > 0 && rest[0] == '/' && startsWithName(rest[1:], l.name) {
			isMarked := l.isMarked
			isWhole := l.readAttributes(at + 1 + len(l.name))
			l.isMarked = isMarked
			return isWhole
		}
		inComment = inComment || bytes.HasPrefix(rest, []byte("!--"))
		if inComment && l.tag == atom.Script && startsWithName(rest, l.name) {
			return false
		}
	}
}

// startsWithName takes a name in lower case.
func startsWithName(source, name []byte) bool {
	return len(source) > len(name) && byteClasses[source[len(name)]]&endsName != 0 && equalsLower(source[:len(name)], name)
}

func equalsLower[T string | []byte](text []byte, wanted T) bool {
	if len(text) != len(wanted) {
		return false
	}
	for i, c := range text {
		if lower(c) != wanted[i] {
			return false
		}
	}
	return true
}

func containsTag(source []byte, name string) bool {
	wanted := []byte(name)
	for {
		at := bytes.IndexByte(source, '<')
		if at < 0 {
			return false
		}
		source = source[at+1:]
		if startsWithName(source, wanted) {
			return true
		}
	}
}
