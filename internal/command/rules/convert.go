package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

var (
	errNotURL        = errors.New("it is not a URL")
	errSeveralValues = errors.New("it is a JSON object or list; let the json path lead to one value in it")
	errRaisedDigits  = errors.New(`its last digits are raised, and may be cents or a footnote; ` +
		`join the parts yourself, as xpath = "concat(span, '.', sup)"`)
)

// convert returns a match as the field's type. It returns nil for a blank number,
// URL or time, and also, after a note, for a match that cannot be read.
func (f *field) convert(p *pageParser, match spider.Node, label string) any {
	if f.kind == "bool" {
		return isTrue(match)
	}
	value := match.Value()
	text, isText := value.(string)
	if raw, isRaw := value.(spider.RawJSON); isRaw && raw != "null" {
		text = string(raw)
	}
	isLink := f.kind == "url" || f.kind == "file"
	if isLink {
		text = hrefOrSrc(match)
	}
	// In a number or a time, the lost character may be a multiplier or a sign.
	if p.page.Garbled(text) {
		p.note(label, Unreadable, func() string {
			return fmt.Sprintf("%q is not %s, which the page was read as; set the spider's encoding to the right one",
				excerpt(text), p.page.Charset())
		})
		return nil
	}
	if f.kind == "" || f.kind == "string" {
		return value
	}
	if f.kind == "text" && (isText || !holdsSeveral(text)) {
		return match.ReadableText()
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}

	var err error
	switch {
	case !isText && holdsSeveral(text), !isText && isLink && gjson.Parse(text).IsArray():
		err = errSeveralValues
	case f.kind == "int" || f.kind == "number":
		value, err = f.readNumber(match, text, isText)
	case f.kind == "url":
		value, err = readURL(p.page, text)
	case f.kind == "file":
		value, err = readFile(p.page, text)
	case f.kind == "time":
		value, err = f.readTime(p, text)
	}
	if err != nil {
		p.note(label, Unreadable, func() string { return fmt.Sprintf("%q cannot be read as type %s: %v", excerpt(text), f.kind, err) })
		return nil
	}
	return value
}

// holdsSeveral reports whether JSON is an object, or a list of anything but one plain value.
func holdsSeveral(json string) bool {
	value := gjson.Parse(json)
	if !value.IsArray() {
		return value.IsObject()
	}
	elements := value.Array()
	return len(elements) != 1 || elements[0].Type == gjson.JSON
}

// isTrue is true for any element or text. A JSON value is false if it is false,
// zero or empty, with or without quotes.
func isTrue(match spider.Node) bool {
	return !match.IsJSON() || !slices.Contains([]string{"", "false", "0", "0.0", "[]", "{}"}, strings.ToLower(match.Text()))
}

// lazyAttributes hold the real address of an image that a script loads later, the commonest first.
var lazyAttributes = []string{
	"data-src", "data-original", "data-lazy-src", "data-lazy", "data-lazyload", "data-lazy-img", "data-actualsrc", "data-original-src",
	"data-echo",
	"data-ks-lazyload", "original", "zoomfile", "_src",
}

func hrefOrSrc(match spider.Node) string {
	if match.Tag() == "" && strings.HasPrefix(match.Text(), "data:image/") && match.Owner().Tag() == "img" {
		// The attribute that was asked for holds a placeholder.
		match = match.Owner()
	}
	if match.Attr("href") != "" || match.Tag() == "" {
		return match.Href()
	}
	for _, name := range append(slices.Clip(lazyAttributes), "src") {
		if address := strings.TrimSpace(match.Attr(name)); strings.ContainsAny(address, "./") && !strings.HasPrefix(address, "data:") {
			return address
		}
	}
	// The last of a set is mostly the largest.
	set := strings.Split(cmp.Or(match.Attr("data-srcset"), match.Attr("srcset")), ", ")
	last, _, _ := strings.Cut(strings.TrimSpace(set[len(set)-1]), " ")
	return cmp.Or(last, match.Attr("src"), match.Href())
}

func readFile(page *spider.Response, link string) (spider.RawJSON, error) {
	address, isWeb := page.Resolve(link)
	if !isWeb {
		return "", errNotURL
	}
	return spider.File(address), nil
}

func readURL(page *spider.Response, link string) (string, error) {
	absolute, ok := page.Absolute(link)
	if !ok {
		return "", errNotURL
	}
	return absolute, nil
}

func (f *field) readNumber(match spider.Node, text string, isText bool) (spider.RawJSON, error) {
	decimal := f.decimal
	if !isText {
		// A JSON number has a decimal point, whatever the site's texts have.
		decimal = values.DecimalPoint
	}
	read := values.Number
	if f.kind == "int" {
		read = values.Int
	}
	number, err := read(text, decimal)
	if err != nil {
		return "", err
	}
	if hasRaisedDigits(match, text) {
		return "", errRaisedDigits
	}
	return spider.RawJSON(number), nil
}

// hasRaisedDigits finds markup such as 199<sup>99</sup>, whose text reads as 19999.
func hasRaisedDigits(match spider.Node, text string) bool {
	if match.Tag() == "" {
		return false
	}
	raised := match.CSS("* > sup, * > small")
	if len(raised) == 0 {
		return false
	}
	digits := raised[len(raised)-1].Text()
	at := strings.LastIndex(text, digits)
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	return digits != "" && at > 0 && isDigit(digits[0]) && isDigit(text[at-1])
}

// readTime also marks the page's result as transient if the time is relative to now.
func (f *field) readTime(p *pageParser, text string) (string, error) {
	read := values.Time
	if f.layout != nil {
		read = f.layout.Time
	}
	at, relative, err := read(text, cmp.Or(p.page.KeptAt, time.Now()).In(p.zone))
	p.result.Transient = p.result.Transient || relative
	return at.Format(time.RFC3339Nano), err
}
