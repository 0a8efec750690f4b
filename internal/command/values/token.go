package values

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A class is the part that a token plays. It is one character, so that the classes
// of a text make a string, which the grammar's patterns match. The characters
// "-/.:+," are their own classes.
type class = byte

const (
	shortNumber class = 'n' // one or two digits
	fourDigits  class = 'Y'
	longNumber  class = 'N' // any other count of digits
	numberWord  class = 'c' // six, 二十三
	article     class = 'a'
	half        class = 'h'
	quarters    class = 'q' // its value is in minutes
	ordinalWord class = 'r' // third
	ordinalEnd  class = 'o' // the "rd" of 3rd

	monthName   class = 'M'
	weekdayName class = 'W' // its value counts from Monday, which is 0
	namedDay    class = 'D' // its value is in days from today
	namedYear   class = 'E' // 去年; its value is in years from now
	namedMonth  class = 'F' // 上个月; its value is in months from now
	lastOrNext  class = 'L' // before an English weekday
	namedWeek   class = 'K' // the 上 of 上周三; its value is in weeks from now
	partOfDay   class = 'P' // its value is a period
	meridiem    class = 'p' // its value is a period
	namedHour   class = 'O' // noon, midnight
	zoneName    class = 'Z'
	isoT        class = 'T'

	// A unit's value is its length in seconds. All but the first also mark a part of a date or a clock.
	unit       class = 'U'
	yearMark   class = 'y'
	monthMark  class = 'm'
	dayMark    class = 'd'
	hourMark   class = 'H'
	minuteMark class = 'I'
	secondMark class = 'S'

	direction  class = 'B' // ago, 后; its value is -1 or 1
	justNow    class = 'J'
	wordIn     class = 'i'
	wordOf     class = 'f'
	wordPast   class = 't'
	wordTime   class = 'e' // which ends a label or the name of a zone
	counter    class = 'k' // views, 阅读
	label      class = 'l' // a word that is known to leave the time as it is
	modifier   class = 'x' // a word that changes the time in a way that is not read
	otherWord  class = 'w'
	otherMark  class = '|'
	ignoredGap class = ' ' // it makes no token
)

// A token is a number, a word or a mark of a text that shows a time.
type token struct {
	meaning
	text      string
	spaced    bool // a space or an ignored word comes before it
	bracketed bool
}

// maxPhraseWords is the length of the longest phrase of the vocabulary, in words or Chinese characters.
const maxPhraseWords = 6

// tokenize splits a normalized text.
func tokenize(text string) []token {
	tokens := make([]token, 0, 16)
	spaced := false
	bracketed := false
	for text != "" {
		next := nextToken(text)
		text = text[len(next.text):]
		if next.text == "(" || next.text == ")" {
			bracketed = next.text == "("
		}
		if next.class == ignoredGap {
			spaced = true
			continue
		}
		next.spaced = spaced
		next.bracketed = bracketed
		spaced = false
		tokens = append(tokens, next)
	}
	return tokens
}

func nextToken(text string) token {
	first, size := utf8.DecodeRuneInString(text)
	mark := token{text: text[:size]}
	switch {
	case isDigit(first):
		return digitsToken(leading(text, isDigit))
	case unicode.IsLetter(first), isNumeral(first):
		return wordToken(text)
	case strings.ContainsRune(" ()[]@", first):
		mark.class = ignoredGap
	case strings.ContainsRune("-/.:+,", first):
		mark.class = class(first)
	case strings.ContainsRune(minusSigns, first):
		mark.class = '-'
	case unicode.IsNumber(first):
		mark.class = modifier
	default:
		mark.class = otherMark
	}
	return mark
}

func digitsToken(digits string) token {
	t := token{text: digits, meaning: meaning{class: longNumber, value: atoi(digits)}}
	switch len(digits) {
	case 1, 2:
		t.class = shortNumber
	case 4:
		t.class = fourDigits
	}
	return t
}

// wordToken returns the longest known phrase at the start of a text, or else its first word.
func wordToken(text string) token {
	found := token{text: firstWord(text), meaning: meaning{class: otherWord}}
	end := len(found.text)
	for range maxPhraseWords {
		phrase := strings.ToLower(text[:end])
		if known, ok := vocabulary[phrase]; ok {
			found = token{text: text[:end], meaning: known}
		}
		if !phraseStarts[phrase] || end == len(text) {
			break
		}
		end += len(leading(text[end:], isPhraseGap))
		end += len(firstWord(text[end:]))
	}
	if found.class != otherWord {
		return found
	}
	if _, isZone := minutesByZone[found.text]; isZone || locationByName[found.text] != "" {
		found.class = zoneName
	}
	if numerals := leading(text, isNumeral); numerals != "" {
		found.text = numerals
		if number, ok := readNumerals(numerals); ok {
			found.meaning = meaning{class: numberWord, value: number}
		}
	}
	return found
}

// firstWord returns the word at the start of a text. Each Chinese character counts as one.
func firstWord(text string) string {
	if word := leading(text, isWordRune); word != "" {
		return word
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

func isPhraseGap(r rune) bool { return strings.ContainsRune(" .'-", r) }
