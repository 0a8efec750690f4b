package spider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

var (
	charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*["']?\s*([^\s"';,]+)`)
	xmlDeclaration   = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)
)

// LookupEncoding returns the encoding that browsers use for a label.
func LookupEncoding(label string) (encoding.Encoding, error) {
	if found := knownEncoding(label); found != nil {
		return forReading(found), nil
	}
	return nil, fmt.Errorf("unknown encoding %q", label)
}

// knownEncoding returns nil for an unknown label.
func knownEncoding(label string) encoding.Encoding {
	found, _ := htmlindex.Get(label) // an unknown label gives nil
	return found
}

// forReading gives GB18030 for GBK, since browsers read GBK as that superset.
func forReading(e encoding.Encoding) encoding.Encoding {
	if e == simplifiedchinese.GBK {
		return simplifiedchinese.GB18030
	}
	return e
}

// decode turns a body into UTF-8 by the first known label among: its byte
// order mark, the override, the content type, and the document's declaration.
// Without one it must be UTF-8 already.
func decode(body []byte, contentType, override string) ([]byte, encoding.Encoding, error) {
	found := forReading(findEncoding(body, contentType, override))
	if (found == nil || found == unicode.UTF8) && utf8.Valid(body) {
		return bytes.TrimPrefix(body, []byte(byteOrderMark)), unicode.UTF8, nil
	}
	if found == nil {
		if kind := http.DetectContentType(body); !strings.HasPrefix(kind, "text/") && kind != "application/octet-stream" {
			return nil, unicode.UTF8, fmt.Errorf("the answer is a file (%s) and not a page: leave its link out with match", kind)
		}
		return nil, unicode.UTF8, errors.New(`the page names no encoding and is not UTF-8: set the spider's encoding, such as encoding = "gbk"`)
	}
	text, err := found.NewDecoder().Bytes(body)
	return bytes.TrimPrefix(text, []byte(byteOrderMark)), found, err
}

// Garbled reports whether a text from the page stands for bytes that the page's
// encoding cannot read. A U+FFFD that the site itself sent is ordinary text. In
// UTF-8 the last character is excused, since sites shorten texts by bytes.
func (r *Response) Garbled(text string) bool {
	if !strings.Contains(text, replacement) || !r.hasUnreadableBytes() {
		return false
	}
	if r.charset == unicode.UTF8 {
		text = strings.TrimSuffix(strings.TrimRight(text, ".… "), replacement)
	}
	encoder := r.charset.NewEncoder()
	for word := range strings.FieldsSeq(text) {
		if !strings.Contains(word, replacement) {
			continue
		}
		sent, err := encoder.Bytes([]byte(word))
		if err != nil || !bytes.Contains(r.Body, sent) {
			return true
		}
	}
	return false
}

func (r *Response) hasUnreadableBytes() bool {
	text := r.decoded()
	if r.charset == unicode.UTF8 {
		return !utf8.Valid(r.Body)
	}
	return bytes.Contains(text, []byte(replacement))
}

// replacement is what a decoder gives for bytes that it cannot read.
const replacement = "\uFFFD"

const byteOrderMark = "\uFEFF"

// findEncoding returns nil if nothing names a known encoding.
func findEncoding(body []byte, contentType, override string) encoding.Encoding {
	label := override
	// The override is meant for a site's pages. A GBK site's API is often UTF-8, and says so.
	if override != "" && claimsUTF8(contentType) && utf8.Valid(body) {
		label = "utf-8"
	}
	// No byte order mark starts below 0xEF, and the library is slow to say so.
	if len(body) > 0 && body[0] >= 0xEF {
		start := body[:min(len(body), len(byteOrderMark))]
		if _, name, certain := charset.DetermineEncoding(start, ""); certain {
			label = name
		}
	}
	if found := cmp.Or(knownEncoding(label), knownEncoding(charsetIn(contentType))); found != nil {
		return found
	}
	return declaredEncoding(body)
}

// claimsUTF8 reports whether a content type names UTF-8, or is JSON and names no charset.
func claimsUTF8(contentType string) bool {
	label := strings.ToLower(charsetIn(contentType))
	if label == "" {
		return strings.Contains(contentType, "json")
	}
	return label == "utf-8"
}

func charsetIn(contentType string) string {
	if match := charsetParameter.FindStringSubmatch(contentType); match != nil {
		return match[1]
	}
	return ""
}

// maxDeclarationBytes is how far into a document its XML declaration is sought.
const maxDeclarationBytes = 256

// declaredEncoding returns the encoding that a document names for itself, or nil.
// In HTML a <meta> counts before an XML declaration. JSON names none.
func declaredEncoding(body []byte) encoding.Encoding {
	if start := bytes.TrimSpace(body); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		return nil
	}
	body = withoutLeadingJunk(body)
	declaration := xmlDeclaration.FindSubmatch(body[:min(len(body), maxDeclarationBytes)])
	if declaration == nil {
		return metaEncoding(body)
	}
	if !looksLikeXML(body, "") {
		if found := metaEncoding(body); found != nil {
			return found
		}
	}
	return inlineEncoding(string(declaration[1]))
}

// metaEncoding returns the first known encoding that a <meta> names, or nil. It
// reads the whole document, since a browser also honours a late <meta>.
func metaEncoding(body []byte) encoding.Encoding {
	tokens := html.NewTokenizer(bytes.NewReader(body))
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			return nil
		case html.StartTagToken, html.SelfClosingTagToken:
			name, hasAttributes := tokens.TagName()
			if !hasAttributes || string(name) != "meta" {
				continue
			}
			if found := inlineEncoding(metaCharset(tokens)); found != nil {
				return found
			}
		default:
		}
	}
}

// metaCharset returns the label in <meta charset> or <meta http-equiv="content-type">, or "".
func metaCharset(tag *html.Tokenizer) string {
	var content string
	var isContentType bool
	for more := true; more; {
		var name, value []byte
		name, value, more = tag.TagAttr()
		switch string(name) {
		case "charset":
			return string(value)
		case "content":
			content = string(value)
		case "http-equiv":
			isContentType = strings.EqualFold(string(value), "content-type")
		}
	}
	if !isContentType {
		return ""
	}
	return charsetIn(content)
}

// inlineEncoding is knownEncoding for a label that was found in the document itself.
func inlineEncoding(label string) encoding.Encoding {
	if found := knownEncoding(label); found != nil {
		return asciiCompatible(found)
	}
	return nil
}

// asciiCompatible maps UTF-16 to UTF-8: a declaration that could be read as
// ASCII is not UTF-16, and no query is sent in it.
func asciiCompatible(e encoding.Encoding) encoding.Encoding {
	if name, _ := htmlindex.Name(e); strings.HasPrefix(name, "utf-16") {
		return unicode.UTF8
	}
	return e
}
