package learn

import (
	"slices"
	"strings"
	"unicode"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// identifier matches a class or an id that CSS can write without escapes.
var identifier = lazyregexp.New(`^-?[\p{L}_][\p{L}\d_-]*$`)

var (
	// generatedPrefix matches the names that styling libraries make anew with each build.
	generatedPrefix = lazyregexp.New(`^(css|sc|jsx|svelte|emotion|jss|ng|yui|ember|data-v)[-_]?\w*\d|^(sc|css)-[A-Za-z]{5,7}$`)
	// hashedName captures the lasting part of a name such as Price_value__x8Yz1.
	hashedName = lazyregexp.New(`^([A-Za-z][A-Za-z_-]{3,}[A-Za-z])(?:__|--|_|-)+[A-Za-z0-9_-]{4,}$`)
	// layoutName matches the names that say how a thing looks, and not what it is.
	layoutName = lazyregexp.New(`(?i)^((col|row|span|grid|flex|[mp][trblxy]?|[wh]|d|f[slrw]?|g|gap|text|font|bg|border|align|justify|` +
		`float|pull|is|has|u|sm|md|lg|xl)([-_].*|\d+)?|(a-)?(size|spacing|color)-.*|clear(fix)?|left|right|center|` +
		`bold|small|large|big|first|last|odd|even|active|current|selected|on|hidden|block|` +
		`inline|red|blue|green|gr[ae]y|black|white|wrap(per)?|inner|container|box)$`)
	// nameWord splits a name into runs of letters and of digits, also where a capital follows a small letter.
	nameWord = lazyregexp.New(`\p{Lu}*\p{Ll}+|\p{Lu}+|\p{Lo}+|\d+`)
)

// nameCost says how unlikely a class or an id is to last and to mean one thing.
func nameCost(name string) float64 {
	switch {
	case isGenerated(name):
		return 2
	case layoutName.MatchString(name):
		return 0.9
	case strings.ContainsAny(name, "0123456789"):
		return 0.5
	case len(name) <= 2:
		return 0.4
	default:
		return float64(len(name)) / 200
	}
}

// isGenerated reports whether a name looks like a hash, or holds the number of one thing.
func isGenerated(name string) bool {
	if generatedPrefix.MatchString(name) {
		return true
	}
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '_' }) {
		words := nameWord.FindAllString(part, -1)
		isLongNumber := func(word string) bool { return len(word) >= 3 && unicode.IsDigit(rune(word[0])) }
		if slices.ContainsFunc(words, isLongNumber) || (len(words) >= 3 && len(part) < 3*len(words)) {
			return true
		}
	}
	return false
}

// wordsOf splits a name into its words, in lower case.
func wordsOf(name string) []string {
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// namesake returns the discount for a class, a key or a label that has a word of the field's name.
func namesake(field, name string) float64 {
	name = strings.ToLower(name)
	if field != "" && strings.EqualFold(field, strings.TrimRight(name, ": ：")) {
		return 0.45
	}
	for _, word := range wordsOf(field) {
		if len(word) >= 3 && strings.Contains(name, word) {
			return 0.35
		}
	}
	return 0
}
