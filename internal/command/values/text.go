// Package values reads numbers and times as pages show them. Where a text can
// mean two things, it gives an error with a hint and never a guess.
package values

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// maxTextBytes is far above any text that shows one number or time.
const maxTextBytes = 1000

var errTooLong = errors.New("it is a long text; pick the value with re")

// normalize folds characters as foldRune does, and runs of white space to one space.
func normalize(text string) string {
	return strings.Join(strings.Fields(strings.Map(foldRune, text)), " ")
}

// foldRune turns full-width characters and the digits of any script into ASCII.
// It drops invisible characters, such as the marks of writing direction.
func foldRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case r == '٫':
		return '.'
	case r == '٬', r == '’':
		return '\''
	case unicode.Is(unicode.Cf, r):
		return -1
	case unicode.IsDigit(r):
		// Unicode keeps digits in runs from 0 to 9, some of which adjoin.
		first := r
		for unicode.IsDigit(first - 1) {
			first--
		}
		return '0' + (r-first)%10
	}
	if folded := width.LookupRune(r).Folded(); folded != 0 {
		return folded
	}
	return r
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// isUnspaced reports whether a character is of a script that joins words without spaces.
func isUnspaced(r rune) bool {
	return r >= 0x3000 && unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana)
}

// isWordRune reports whether a character is a letter of a script that parts its words.
func isWordRune(r rune) bool { return (unicode.IsLetter(r) || unicode.IsMark(r)) && !isUnspaced(r) }

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

func lastRune(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}

// leading returns the characters at the start of a text that pass a test.
func leading(text string, test func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, test))]
}

// trailing returns the characters at the end of a text that pass a test.
func trailing(text string, test func(rune) bool) string {
	return text[len(strings.TrimRightFunc(text, test)):]
}

// wordSet returns the set of the words in a text.
func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// atoi reads digits that are known to be valid, and "" as 0.
func atoi(digits string) int {
	number, _ := strconv.Atoi(digits)
	return number
}
