package spider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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
		return found, nil
	}
	return nil, fmt.Errorf("unknown encoding %q", label)
}

func knownEncoding(label string) encoding.Encoding {
	found, _ := htmlindex.Get(label) // nil says enough
	if found == simplifiedchinese.GBK {
		return simplifiedchinese.GB18030
	}
	return found
}

// decode turns a body into UTF-8 by the first known label among: its byte
// order mark, the override, the content type, and the document's declaration.
// Without one it must be UTF-8 already.
func decode(body []byte, contentType, override string) ([]byte, encoding.Encoding, error) {
	label := override
	// A GBK site's API is often UTF-8, and says so.
	if own := strings.ToLower(charsetIn(contentType)); label != "" && (own == "utf-8" || own == "" && strings.Contains(contentType, "json")) && utf8.Valid(body) {
		label = "utf-8"
	}
	// No byte order mark starts below 0xEF, and the library is slow to say so.
	if len(body) > 0 && body[0] >= 0xEF {
		if _, name, certain := charset.DetermineEncoding(body[:min(len(body), 3)], ""); certain {
			label = name
		}
	}
	found := cmp.Or(knownEncoding(label), knownEncoding(charsetIn(contentType)))
	if found == nil {
		found = declaredEncoding(body)
	}
	if (found == nil || found == unicode.UTF8) && utf8.Valid(body) {
		return bytes.TrimPrefix(body, []byte("\uFEFF")), unicode.UTF8, nil
	}
	if found == nil {
		return nil, unicode.UTF8, errors.New(`the page names no encoding and is not UTF-8: set the spider's encoding, such as encoding = "gbk"`)
	}
	text, err := found.NewDecoder().Bytes(body)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), found, err
}

func charsetIn(contentType string) string {
	if match := charsetParameter.FindStringSubmatch(contentType); match != nil {
		return match[1]
	}
	return ""
}

// declaredEncoding finds a <meta> anywhere in the document, as a browser does
// by parsing again, and then an XML declaration.
func declaredEncoding(body []byte) encoding.Encoding {
	if start := bytes.TrimSpace(body); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		return nil
	}
	if match := xmlDeclaration.FindSubmatch(body[:min(len(body), 256)]); match != nil && looksLikeXML(body, "") {
		return inlineEncoding(string(match[1]))
	}
	for tokens := html.NewTokenizer(bytes.NewReader(body)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			if match := xmlDeclaration.FindSubmatch(body[:min(len(body), 256)]); match != nil {
				return inlineEncoding(string(match[1]))
			}
			return nil
		case html.StartTagToken, html.SelfClosingTagToken:
			if name, more := tokens.TagName(); more && string(name) == "meta" {
				if found := inlineEncoding(metaCharset(tokens)); found != nil {
					return found
				}
			}
		default:
		}
	}
}

func metaCharset(tag *html.Tokenizer) string {
	var content string
	var pragma bool
	for more := true; more; {
		var name, value []byte
		name, value, more = tag.TagAttr()
		switch string(name) {
		case "charset":
			return string(value)
		case "content":
			content = string(value)
		case "http-equiv":
			pragma = strings.EqualFold(string(value), "content-type")
		}
	}
	if !pragma {
		return ""
	}
	return charsetIn(content)
}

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
