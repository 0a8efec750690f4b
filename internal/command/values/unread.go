package values

import (
	"fmt"
	"strings"
	"unicode"
)

// checkUnread returns an error if the next token, which no rule reads, could change the time.
func (r *reading) checkUnread() error {
	t := r.tokens[r.at]
	if r.hasOffset && t.bracketed && !isDigit(firstRune(t.text)) {
		return nil // It names the offset, as in "GMT+0100 (West Africa Standard Time)".
	}
	isAfterClock := r.followsClock() || (r.at-1 == r.clockEnd && r.isAt(r.at-1, ","))
	if t.class == otherWord && isAfterClock && looksLikeZone(t.text) {
		return r.readZoneName(t.text)
	}
	if r.couldChangeTime(t) {
		return fmt.Errorf("%q %w", t.text, errUnreadPart)
	}
	return nil
}

func (r *reading) couldChangeTime(t token) bool {
	touchesPart := r.followsPart() && (!t.spaced || !r.startsName())
	switch t.class {
	case shortNumber, longNumber, fourDigits, quarters, namedMonth:
		return true
	case modifier:
		return r.followsClock() || !r.startsName() || isUnspaced(firstRune(t.text))
	case meridiem, wordPast, half:
		return touchesPart || r.isAt(r.at+1, "ncU")
	case unit, yearMark, monthMark, dayMark, hourMark, minuteMark, secondMark:
		return r.isUnreadUnit(t, touchesPart)
	case numberWord, ordinalWord, direction, lastOrNext, namedWeek:
		return touchesPart || r.isAt(r.at+1, "nYcDWMULK")
	case wordTime:
		return !r.endsLabel()
	case otherWord:
		return r.isUnknownBesideClock(t)
	default:
		return false
	}
}

// isUnreadUnit tells a unit from the same letters in a name, such as the 日 of 人民日报 or the s of "Editor's".
func (r *reading) isUnreadUnit(t token, touchesPart bool) bool {
	isWholeWord := len(t.text) > 2 && !isUnspaced(firstRune(t.text))
	return touchesPart || r.isAt(r.at-1, "cahrLK") || r.isAt(r.at+1, "Bf") || (isWholeWord && r.isAt(r.at+1, "nYDWM"))
}

// isUnknownBesideClock is true of a word that stands where a zone or a part of the day would.
// A name with a capital, or in Chinese after a space, is taken for an author or a source.
func (r *reading) isUnknownBesideClock(t token) bool {
	first := firstRune(t.text)
	if isUnspaced(first) {
		return r.followsPart() && (!t.spaced && strings.ContainsRune("多差初末底夜", first) || r.precedesClock())
	}
	if r.followsClock() {
		return !unicode.IsUpper(first) || (r.isAt(r.at+1, "/") && !r.tokens[r.at+1].spaced)
	}
	return r.followsPart() && r.precedesClock() && !clockPrepositions[strings.ToLower(t.text)]
}

// clockPrepositions are "at" in other languages.
var clockPrepositions = wordSet("um à às om kl в о alle klo")

// precedesClock reports whether a clock comes after the unknown words that are next.
func (r *reading) precedesClock() bool {
	rest := strings.TrimLeft(r.classes[r.at:], "w")
	return strings.HasPrefix(rest, "n:") || strings.HasPrefix(rest, "nH")
}

// endsLabel reports whether the next token, "time" or 时间, ends a label and not the name of a zone.
func (r *reading) endsLabel() bool {
	return !r.isAt(r.at-1, "wx") || (r.isAt(r.at+1, ":") && r.clock == nil)
}

// startsName reports whether the next token starts a name, such as "Evening Standard" or 晚报.
func (r *reading) startsName() bool {
	if !r.isAt(r.at+1, "w") {
		return false
	}
	first := firstRune(r.tokens[r.at].text)
	next := r.tokens[r.at+1]
	if isUnspaced(first) {
		return !next.spaced && (len(r.tokens[r.at].text) <= len("晚") || !r.followsPart())
	}
	return unicode.IsUpper(first) && unicode.IsUpper(firstRune(next.text))
}

func looksLikeZone(word string) bool {
	return len(word) >= 2 && len(word) <= 5 && leading(word, isCapital) == word
}
