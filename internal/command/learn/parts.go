package learn

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// A pattern is a regular expression whose group cuts a part out of a text.
type pattern struct {
	text string
	cost float64
}

var (
	// wordBefore captures the last word before a part, and the signs between them.
	wordBefore = lazyregexp.New(`(\p{Han}{1,4}|[^\P{L}\p{Han}]+)?([^\p{L}\d]*)$`)
	// wordAfter captures the signs after a part, and the word after those.
	wordAfter = lazyregexp.New(`^([^\p{L}\d]*)(\p{Han}{1,2}|[^\P{L}\p{Han}]+)?`)
	digits    = lazyregexp.New(`\d+(?:[.,]\d+)*`)
	token     = lazyregexp.New(`^[\w-]+$`)
)

// patternsFor suggests expressions that cut text[start:end] out of the text, and do.
func patternsFor(text string, start, end int) (patterns []pattern) {
	part := text[start:end]
	lefts := leftEdges(text[:start])
	rights := rightEdges(text[end:])
	add := func(left, body, right pattern) {
		p := pattern{left.text + "(" + body.text + ")" + right.text, 0.6 + left.cost + body.cost + right.cost}
		re, err := regexp.Compile(p.text)
		if err != nil {
			return
		}
		if match := re.FindStringSubmatch(text); match != nil && match[1] == part {
			patterns = append(patterns, p)
		}
	}
	open := pattern{cost: 0.15}
	for _, left := range lefts {
		for _, right := range rights {
			add(left, pattern{".+", 0.1}, right)
			add(left, pattern{".+?", 0.11}, right)
		}
	}
	for _, body := range shapesOf(part) {
		for _, left := range append(lefts, open) {
			for _, right := range append(rights, open) {
				add(left, body, right)
			}
		}
	}
	slices.SortStableFunc(patterns, func(a, b pattern) int { return cmp.Compare(a.cost, b.cost) })
	return patterns
}

// calendarWord matches the name of a month or a weekday, which the examples may share by chance.
var calendarWord = lazyregexp.New(`\b(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(t|tember)?|Oct(ober)?|` +
	`(Nov|Dec)(ember)?|(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)\b`)

// literal matches a text in which white space and the names of months and days may differ.
func literal(text string) string {
	quoted := calendarWord.ReplaceAllString(regexp.QuoteMeta(text), `[A-Z][a-z]+`)
	return strings.ReplaceAll(quoted, " ", `\s+`)
}

// leftEdges suggests how to match the text before a part.
func leftEdges(before string) []pattern {
	if before == "" {
		return []pattern{{"^", 0}}
	}
	match := wordBefore.FindStringSubmatch(before)
	word := match[1]
	signs := match[2]
	var edges []pattern
	if word != "" {
		edges = append(edges, pattern{literal(word + signs), 0.05})
	}
	if signs != "" {
		edges = append(edges, pattern{literal(signs), 0.2}, pattern{".*" + literal(signs), 0.3})
	}
	return edges
}

// rightEdges suggests how to match the text after a part.
func rightEdges(after string) []pattern {
	if after == "" {
		return []pattern{{"$", 0}}
	}
	match := wordAfter.FindStringSubmatch(after)
	signs := match[1]
	word := match[2]
	var edges []pattern
	if word != "" {
		edges = append(edges, pattern{literal(signs + word), 0.05})
	}
	if signs != "" {
		edges = append(edges, pattern{literal(signs), 0.2})
	}
	return edges
}

// shapesOf suggests expressions for texts that look like a part.
func shapesOf(part string) (shapes []pattern) {
	if digits.FindString(part) == part {
		shapes = append(shapes, pattern{`\d+(?:[.,]\d+)*`, 0})
		if len(part) >= 4 && !strings.ContainsAny(part, ".,") {
			// So long a run without separators is an id or a year.
			shapes = append(shapes, pattern{`\d+`, -0.02})
		}
		return shapes
	}
	const longestShape = 40
	if digits.MatchString(part) && len(part) <= longestShape {
		between := digits.Split(part, -1)
		for i, text := range between {
			between[i] = literal(text)
		}
		shapes = append(shapes, pattern{strings.Join(between, `\d+(?:[.,]\d+)*`), 0.25})
	}
	if token.MatchString(part) {
		shapes = append(shapes, pattern{`[\w-]+`, 0.12})
	}
	return shapes
}

// indexOfWhole returns where a part stands in a text without cutting a word or a number in two, or -1.
func indexOfWhole(text, part string) int {
	for from := 0; ; {
		at := strings.Index(text[from:], part)
		if at < 0 {
			return -1
		}
		at += from
		if !joins(text[:at], text[at:]) && !joins(text[:at+len(part)], text[at+len(part):]) {
			return at
		}
		from = at + 1
	}
}

// joins reports whether the end of one text and the start of the next are in one word or number.
func joins(left, right string) bool {
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	isLetter := func(r rune) bool { return unicode.IsLetter(r) && !unicode.Is(unicode.Han, r) }
	if isLetter(last) && isLetter(first) {
		return true
	}
	isDigitAt := func(text string, at int) bool { return at >= 0 && at < len(text) && text[at] >= '0' && text[at] <= '9' }
	switch {
	case unicode.IsDigit(last) && (first == '.' || first == ','):
		return isDigitAt(right, 1)
	case unicode.IsDigit(first) && (last == '.' || last == ','):
		return isDigitAt(left, len(left)-2)
	default:
		return unicode.IsDigit(last) && unicode.IsDigit(first)
	}
}
