package learn

import (
	"cmp"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/spider"
)

// A Goal says which field is sought, and how its values are compared.
type Goal struct {
	Name string
	Zone *time.Location
	// Stored says that the values come from an earlier batch: they have the type of Reading,
	// and some may have changed since. Otherwise a user typed them, and the type is to be found.
	Stored  bool
	Reading Field
	// Struck says that the field is meant to be a price that is struck through.
	Struck bool
}

// A finding is a spot that holds a wanted value, and how to read the value from it.
type finding struct {
	spot
	reading Field
	cost    float64
	// start and end say which part of the spot's text is the value.
	start, end int
}

func (f *finding) isPart() bool { return f.end-f.start < len(f.text) }

var (
	plainNumber = lazyregexp.New(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	isoTime     = lazyregexp.New(`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$`)
	// timeInText matches the usual ways to write a date within a longer text.
	timeInText = lazyregexp.New(`(?:\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}日?|\p{Lu}\p{Ll}+\.? \d{1,2}, \d{4}|\d{1,2} \p{Lu}\p{Ll}+ \d{4})` +
		`(?:[ T,]*\d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)?`)
	// quantityName and codeName match the names of fields that are and are not numbers, where their values do not tell.
	quantityName = lazyregexp.New(`(?i)price|cost|amount|total|count|stock|qty|quantity|rating|score|review|view|like|vote|year|pages|` +
		`weight|size|sold|sales|价|数|量|额`)
	codeName = lazyregexp.New(`(?i)(^|_)(id|no)$|sku|code|isbn|gtin|ean|upc|phone|zip|version|model|号|码`)
	layouts  = []string{"", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"}
)

// mayBe reports whether a wanted text can be a value of a type.
func (g *Goal) mayBe(kind, want string) bool {
	if g.Stored {
		own := cmp.Or(g.Reading.Type, "string")
		return own == kind || (own == "int" && kind == "number")
	}
	switch kind {
	case "number":
		return plainNumber.MatchString(want) && !codeName.MatchString(g.Name)
	case "time":
		return isoTime.MatchString(want)
	case "url":
		return strings.HasPrefix(want, "http://") || strings.HasPrefix(want, "https://")
	default:
		return true
	}
}

// find lists the spots of a scope that hold a value, the plainest first.
func (g *Goal) find(scope *Scope, value gjson.Result) (findings []finding) {
	want := collapse(spider.TextOf(value))
	if want == "" {
		return nil
	}
	var readers []func(*spot) []finding
	if g.mayBe("string", want) {
		readers = append(readers, func(at *spot) []finding { return g.asText(at, want, value) })
	}
	if g.mayBe("number", want) {
		readers = append(readers, g.numberReader(want))
	}
	if g.mayBe("time", want) {
		readers = append(readers, g.timeReader(want))
	}
	if g.mayBe("url", want) {
		readers = append(readers, urlReader(scope.Page, want))
	}
	spots := scope.spotsFor(want)
	for i := range spots {
		for _, read := range readers {
			findings = append(findings, read(&spots[i])...)
		}
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(a.rank(), b.rank()) })
	return findings
}

// rank puts whole texts before parts, and short texts before long ones.
func (f *finding) rank() float64 {
	if !f.isPart() {
		return f.cost
	}
	return f.cost + 1 + float64(len(f.text))/shortText
}

func whole(at *spot, reading Field, cost float64) []finding {
	return []finding{{spot: *at, reading: reading, cost: cost, end: len(at.text)}}
}

func (g *Goal) asText(at *spot, want string, value gjson.Result) []finding {
	reading := Field{}
	if g.Stored && value.Type == gjson.Number && at.kind != inJSON {
		// The value came from JSON, and must stay a number.
		reading.Type = "number"
	}
	if at.text == want {
		return whole(at, reading, 0)
	}
	if len(at.text) > len(want)+shortText {
		return nil
	}
	start := indexOfWhole(at.text, want)
	if start < 0 {
		return nil
	}
	return []finding{{spot: *at, reading: reading, start: start, end: start + len(want)}}
}

// longestNumber is the most bytes of a text that is tried as one number or time.
const longestNumber = 80

func (g *Goal) numberReader(want string) func(*spot) []finding {
	kind := cmp.Or(g.Reading.Type, "number")
	isQuantity := strings.Contains(want, ".") || quantityName.MatchString(g.Name)
	// A number that stands on the page as it was typed may just as well be a code.
	verbatimCost := 0.2
	if isQuantity || g.Stored {
		verbatimCost = -0.2
	}
	read := func(text string) (Field, bool) {
		for _, decimal := range []string{g.Reading.Decimal, "", ".", ","} {
			if number, err := values.Number(text, values.Decimal(decimal)); err == nil && equalNumbers(number, want) {
				return Field{Type: kind, Decimal: decimal}, true
			}
		}
		return Field{}, false
	}
	firstDigit := strings.TrimLeft(want, "-0.") + "0"
	return func(at *spot) []finding {
		if len(at.text) > shortText || !mayHoldNumber(at.text, firstDigit[:1]) {
			return nil
		}
		if len(at.text) <= longestNumber && at.kind != inURL {
			if reading, matches := read(at.text); matches && at.text == want {
				return whole(at, reading, verbatimCost)
			} else if matches {
				return whole(at, reading, -0.1)
			}
		}
		for _, span := range digits.FindAllStringIndex(at.text, -1) {
			if reading, matches := read(at.text[span[0]:span[1]]); matches {
				return []finding{{spot: *at, reading: reading, cost: verbatimCost, start: span[0], end: span[1]}}
			}
		}
		return nil
	}
}

// mayHoldNumber is a quick test that spares most texts the grammar.
func mayHoldNumber(text, digit string) bool {
	isOtherDigit := func(r rune) bool {
		return r >= utf8.RuneSelf && (unicode.IsDigit(r) || strings.ContainsRune("一二两三四五六七八九十", r))
	}
	return strings.Contains(text, digit) || (len(text) <= longestNumber && strings.ContainsFunc(text, isOtherDigit))
}

func equalNumbers(a, b string) bool {
	if len(a) > longestNumber || len(b) > longestNumber || strings.ContainsAny(a+b, "eE") {
		return a == b
	}
	x, isNumber := new(big.Rat).SetString(a)
	y, isNumberToo := new(big.Rat).SetString(b)
	return isNumber && isNumberToo && x.Cmp(y) == 0
}

// timeReading returns the reading under which a text is the wanted time.
func (g *Goal) timeReading(text, want string, now time.Time) (reading Field, matches bool) {
	for _, layout := range append([]string{g.Reading.Layout}, layouts...) {
		readTime := values.Time
		if parsed, err := values.ParseLayout(layout); layout != "" && err == nil {
			readTime = parsed.Time
		}
		at, _, err := readTime(text, now)
		if err == nil && g.isTime(at, want) {
			return Field{Type: "time", Layout: layout}, true
		}
		if err == nil && layout == "" {
			break
		}
	}
	return Field{}, false
}

func (g *Goal) timeReader(want string) func(*spot) []finding {
	now := time.Now().In(g.Zone)
	read := func(text string) (Field, bool) { return g.timeReading(text, want, now) }
	return func(at *spot) []finding {
		if len(at.text) > shortText || !strings.ContainsAny(at.text, "0123456789") {
			return nil
		}
		if len(at.text) <= longestNumber && at.kind != inURL {
			if reading, matches := read(at.text); matches {
				return whole(at, reading, -0.1)
			}
		}
		for _, span := range timeInText.FindAllStringIndex(at.text, -1) {
			if reading, matches := read(at.text[span[0]:span[1]]); matches {
				return []finding{{spot: *at, reading: reading, cost: -0.1, start: span[0], end: span[1]}}
			}
		}
		return nil
	}
}

// isTime reports whether a time is the wanted one. A typed date stands for its whole day.
func (g *Goal) isTime(at time.Time, want string) bool {
	if len(want) == len(time.DateOnly) {
		return at.In(g.Zone).Format(time.DateOnly) == want
	}
	wanted, _, err := values.Time(want, time.Now().In(g.Zone))
	return err == nil && at.Equal(wanted)
}

func urlReader(page *spider.Response, want string) func(*spot) []finding {
	// Only a text that ends as the URL does is worth resolving, unless escapes hide that.
	ending := want[len(want)-1:]
	return func(at *spot) []finding {
		isLink := at.kind == inAttribute && (at.attribute == "href" || strings.HasSuffix(at.attribute, "src"))
		if at.kind == inURL || (!isLink && (!strings.HasSuffix(at.text, ending) || strings.Contains(at.text, " "))) {
			return nil
		}
		if absolute, isURL := page.Absolute(at.text); !isURL || absolute != want {
			return nil
		}
		if at.attribute == "href" || at.attribute == "src" {
			// The type reads these two of its own accord.
			return whole(&spot{kind: inElement, text: at.text, node: at.node}, Field{Type: "url"}, -0.1)
		}
		return whole(at, Field{Type: "url"}, -0.1)
	}
}

// isSame reports whether a field gave the wanted value.
func (g *Goal) isSame(field *Field, got, want gjson.Result) bool {
	if want.IsArray() {
		return got.IsArray() && slices.EqualFunc(got.Array(), want.Array(), func(a, b gjson.Result) bool { return g.isSame(field, a, b) })
	}
	if want.IsObject() && field.Pairs != "" {
		return isSamePairs(got, want)
	}
	wanted := spider.TextOf(want)
	switch {
	case spider.Blank(got), g.Stored && got.Type != want.Type:
		return false
	case got.Type == gjson.Number:
		return equalNumbers(got.Raw, wanted)
	case field.Type == "time":
		at, err := time.Parse(time.RFC3339Nano, got.Str)
		return err == nil && g.isTime(at, wanted)
	default:
		return collapse(spider.TextOf(got)) == collapse(wanted)
	}
}
