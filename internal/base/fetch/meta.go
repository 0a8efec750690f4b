package fetch

import (
	"bytes"
	"iter"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/spider"
)

// A metaKind is the attribute and value that mark one kind of <meta>.
type metaKind struct {
	attribute, value string
	// rare is a letter of the attribute or the value that pages seldom have. It is the one searched for.
	rare byte
}

var (
	metaRefresh  = metaKind{attribute: "http-equiv", value: "refresh", rare: 'q'}
	metaReferrer = metaKind{attribute: "name", value: "referrer", rare: 'f'}
)

// mayBeHTML reports whether a browser could show an answer as a page.
func mayBeHTML(header http.Header) bool {
	contentType := header.Get("Content-Type")
	return contentType == "" || strings.Contains(strings.ToLower(contentType), "html")
}

// dataStart matches the start of JSON or JSONP. Many APIs call their answers HTML, and quote markup in them.
var dataStart = regexp.MustCompile(`^[\s\x{FEFF}]*(?:/\*\*/\s*)?(?:[\w$.]+\s*\(\s*)?[{\[]`)

// metaContents gives the content of each <meta> of a kind that a browser with scripts acts on.
// The page need not be decoded, since markup is ASCII. It is tokenized only as far as it mentions that kind.
func metaContents(header http.Header, page []byte, kind metaKind) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !mayBeHTML(header) {
			return
		}
		left := kind.lastMention(page)
		if left < 0 || dataStart.Match(page) {
			return
		}
		// The tokenizer takes all inside <noscript>, <script> and their like for text.
		tokens := html.NewTokenizer(bytes.NewReader(page))
		openTemplates := 0
		for left >= 0 {
			tokenType := tokens.Next()
			left -= len(tokens.Raw())
			if tokenType == html.ErrorToken {
				return
			}
			name, _ := tokens.TagName()
			switch {
			case string(name) == "template" && tokenType == html.EndTagToken:
				openTemplates = max(openTemplates-1, 0)
			case string(name) == "template":
				openTemplates++
			case string(name) == "meta" && tokenType != html.EndTagToken && openTemplates == 0:
				attributes := attributesOf(tokens)
				if strings.EqualFold(attributes[kind.attribute], kind.value) && !yield(attributes["content"]) {
					return
				}
			}
		}
	}
}

// scratchCopy lets a page be read without leaving a tree or an error in it for its spider.
func scratchCopy(page *spider.Response) *spider.Response {
	return &spider.Response{URL: page.URL, Header: page.Header, Body: page.Body, Encoding: page.Encoding}
}

// attributesOf returns the attributes of the current tag. Of two with one name, the first counts.
func attributesOf(tokens *html.Tokenizer) map[string]string {
	attributes := map[string]string{}
	for more := true; more; {
		var name, value []byte
		name, value, more = tokens.TagAttr()
		if _, repeated := attributes[string(name)]; !repeated {
			attributes[string(name)] = string(value)
		}
	}
	return attributes
}

const htmlSpace = " \t\n\f\r"

// lastMention returns where a page last seems to give the kind's attribute its value, or -1.
func (k metaKind) lastMention(page []byte) int {
	const toUpper = 'a' - 'A'
	inAttribute := strings.IndexByte(k.attribute, k.rare)
	inValue := strings.IndexByte(k.value, k.rare)
	last := -1
	for _, letter := range [...]byte{k.rare, k.rare - toUpper} {
		for at := 0; ; at++ {
			next := bytes.IndexByte(page[at:], letter)
			if next < 0 {
				break
			}
			at += next
			if inAttribute >= 0 && k.startsAt(page, at-inAttribute) || inValue >= 0 && k.hasValueAt(page, at-inValue) {
				last = max(last, at)
			}
		}
	}
	return last
}

// assignment has all that may stand between an attribute's name and its value.
const assignment = htmlSpace + `="'`

func (k metaKind) startsAt(page []byte, at int) bool {
	return hasFoldAt(page, at, k.attribute) && hasFoldAt(bytes.TrimLeft(page[at+len(k.attribute):], assignment), 0, k.value)
}

func (k metaKind) hasValueAt(page []byte, at int) bool {
	if !hasFoldAt(page, at, k.value) {
		return false
	}
	before := bytes.TrimRight(page[:at], assignment)
	return hasFoldAt(before, len(before)-len(k.attribute), k.attribute)
}

// hasFoldAt reports whether text has a word at an offset, in any case.
func hasFoldAt(text []byte, at int, word string) bool {
	return at >= 0 && at+len(word) <= len(text) && bytes.EqualFold(text[at:at+len(word)], []byte(word))
}
