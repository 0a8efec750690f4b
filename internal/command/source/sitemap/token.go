package sitemap

import (
	"html"
	"iter"
	"regexp"
	"strings"
	"unicode"
)

type tokenKind int

const (
	textToken tokenKind = iota
	startTag
	endTag
)

// A token is a tag or a piece of text. An empty-element tag gives a start and an end.
type token struct {
	kind         tokenKind
	prefix, name string // in lower case
	// text is the decoded text, or a tag's attributes as they are written.
	text string
}

// tokens splits XML, and never fails: what is not markup is text. encoding/xml cannot
// go on after a flaw, and an HTML tokenizer reads the &copy of a query as ©.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		var found []token
		for text != "" {
			found, text = cutTokens(found[:0], text)
			for _, t := range found {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// cutTokens appends the tokens of the text or markup at the start, and returns the rest.
func cutTokens(found []token, text string) ([]token, string) {
	if content, rest, ok := cutSection(text, "<![CDATA[", "]]>"); ok {
		return append(found, token{text: content}), rest
	}
	if _, rest, ok := cutSection(text, "<!--", "-->"); ok {
		return found, rest
	}
	end := len(text)
	if i := strings.IndexByte(text[1:], '<'); i >= 0 {
		end = i + 1
	}
	inside, _, isClosed := strings.Cut(text[1:end], ">")
	if text[0] != '<' || !isClosed {
		return append(found, token{text: unescape(text[:end])}), text[end:]
	}
	return appendTag(found, inside), text[len("<>")+len(inside):]
}

// cutSection cuts off a CDATA section or a comment. One that is still open where
// the next begins is none, so that it swallows no entries.
func cutSection(text, opening, closing string) (content, rest string, ok bool) {
	after, ok := strings.CutPrefix(text, opening)
	if !ok {
		return "", text, false
	}
	untilNext, _, _ := strings.Cut(after, opening)
	content, _, ok = strings.Cut(untilNext, closing)
	if !ok {
		return "", text, false
	}
	return content, after[len(content)+len(closing):], true
}

// appendTag takes what stands between < and >.
func appendTag(found []token, inside string) []token {
	inside, isEnd := strings.CutPrefix(inside, "/")
	inside, isEmpty := strings.CutSuffix(inside, "/")
	tag := token{kind: startTag, name: inside}
	if i := strings.IndexFunc(inside, unicode.IsSpace); i >= 0 {
		tag.name = inside[:i]
		tag.text = inside[i:]
	}
	tag.name = strings.ToLower(tag.name)
	if prefix, name, ok := strings.Cut(tag.name, ":"); ok {
		tag.prefix = prefix
		tag.name = name
	}
	if !isEnd {
		found = append(found, tag)
	}
	if isEnd || isEmpty {
		tag.kind = endTag
		found = append(found, tag)
	}
	return found
}

var (
	attributePattern = regexp.MustCompile(`([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))`)
	reference        = regexp.MustCompile(`&(?:amp|lt|gt|quot|apos|#\d+|#[xX][[:xdigit:]]+);`)
)

// attributes returns a tag's attributes by their names in lower case.
func (t token) attributes() map[string]string {
	values := map[string]string{}
	for _, match := range attributePattern.FindAllStringSubmatch(t.text, -1) {
		values[strings.ToLower(match[1])] = strings.TrimSpace(unescape(match[2] + match[3] + match[4]))
	}
	return values
}

// unescape decodes XML's own references, and leaves a bare & as it is.
func unescape(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return reference.ReplaceAllStringFunc(text, html.UnescapeString)
}
