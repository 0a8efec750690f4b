package values

import (
	"regexp"
	"strings"
)

// A multiplier is a word or a letter that scales the number before it.
type multiplier struct {
	zeros int
	// eitherDecimal says that it is from a language that may use a decimal comma.
	eitherDecimal bool
}

// multipliers goes by the word in lower case.
var multipliers = func() map[string]multiplier {
	byWord := map[string]multiplier{}
	for words, m := range map[string]multiplier{
		"hundred":                 {zeros: 2},
		"thousand thousands":      {zeros: 3},
		"lakh lakhs lac lacs लाख": {zeros: 5},
		"million millions mn mln": {zeros: 6},
		"crore crores करोड़":      {zeros: 7},
		"billion billions bn bln": {zeros: 9},
		"trillion trillions trn":  {zeros: 12},
		"tsd tausend тыс тысяч тысячи тис tys tis tusen tkr ribu rb nghìn ngàn ألف":                            {3, true},
		"mio millionen millón millones milhão milhões milione milioni miljoen milyon млн juta jt triệu مليون":  {6, true},
		"mrd mld milliard milliards milliarde milliarden miliardi miljard bilhão bilhões miliar млрд tỷ مليار": {9, true},
	} {
		for word := range wordSet(words) {
			byWord[word] = m
		}
	}
	return byWord
}()

var (
	// unclearMultipliers have another value in another language, or are units too.
	unclearMultipliers = wordSet("mil mill mille mila bil billionen dozen cr tr")
	// unspacedMultiplier captures a Chinese, Japanese or Korean multiplier.
	unspacedMultiplier = regexp.MustCompile(`^ ?[余多+]?([十百千천백]?[万萬亿億만억]+|[千百천])`)
	// metricUnit matches 千克 and its like, which are units and not a thousand of something.
	metricUnit = regexp.MustCompile(`^ ?(?:千[克米瓦卡焦帕赫伏字兆]|百[分帕])`)

	zerosByLetter = map[string]int{"k": 3, "K": 3, "w": 4, "W": 4, "m": 6, "M": 6, "b": 9, "B": 9}
)

// takeMultiplier reads the multipliers at the start of the text after the number.
func (a *amount) takeMultiplier() error {
	if match := unspacedMultiplier.FindStringSubmatch(a.after); match != nil && !metricUnit.MatchString(a.after) {
		for _, character := range match[1] {
			a.multiplier.zeros += zerosByNumeral[character]
		}
		a.after = a.after[len(match[0]):]
		if isNumeral(firstRune(a.after)) {
			return errManyNumbers // 1万五 is 15,000, but 1万一晚 is 10,000 a night.
		}
		return nil
	}
	for {
		rest := strings.TrimLeft(a.after, " +-")
		word := leading(rest, isWordRune)
		rest = rest[len(word):]
		if zerosByLetter[word] > 0 && a.multiplier.zeros == 0 && !strings.HasPrefix(strings.TrimLeft(a.after, " "), "-") {
			return a.takeLetter(word, rest)
		}
		word = strings.ToLower(word)
		if unclearMultipliers[word] {
			return errUnclearUnit
		}
		next, known := multipliers[word]
		if !known {
			return nil
		}
		a.multiplier.zeros += next.zeros
		a.multiplier.eitherDecimal = next.eitherDecimal
		a.after = strings.TrimPrefix(rest, ".")
	}
}

// takeLetter tells a multiplier from a unit: 10w+, 1.2B and £5m are amounts, but
// 60W is power and 512B may be a size. Rest is the text after the letter.
func (a *amount) takeLetter(letter, rest string) error {
	_, following := cutCurrencyPrefix(rest)
	isMoney := a.currency != noCurrency || following != noCurrency
	isSpaced := strings.HasPrefix(a.after, " ")
	hasPlus := strings.HasPrefix(rest, "+")
	looksLikeCount := hasPlus || strings.ContainsAny(a.digits, ".,")
	isRate := strings.HasPrefix(rest, "/") && letter != "k" && letter != "K"
	switch {
	case isFractionOrPower(firstRune(rest)), isRate && !isMoney:
		return nil
	case letter == "k", isMoney && (!isSpaced || letter == "K" || letter == "M"):
	case isSpaced && strings.ContainsAny(letter, "mbwW"), letter == "W" && !looksLikeCount:
		return nil
	case isSpaced, letter == "m", letter == "b", letter == "W" && !hasPlus:
		return errUnclearUnit
	case (letter == "w" || letter == "B") && !looksLikeCount:
		return errUnclearUnit
	}
	a.multiplier.zeros = zerosByLetter[letter]
	a.after = rest
	return nil
}
