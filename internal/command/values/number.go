// Package values reads numbers and times as pages show them. Where a text can
// mean two things, it gives an error with a hint and never a guess.
package values

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// maxTextBytes is far above any text that shows one number or time.
const maxTextBytes = 1000

// Why a text is not a number. Each is also the hint.
var (
	errNoNumber     = errors.New("it holds no number")
	errManyNumbers  = errors.New("it holds several numbers; pick one with re")
	errDecimalComma = errors.New(`its separators do not fit; for a decimal comma set decimal = ","`)
	errDecimalPoint = errors.New(`its separators do not fit decimal = ","`)
	errUnclearUnit  = errors.New("the letter after it may be a unit or a multiplier; pick the digits with re")
	errUnclearSign  = errors.New("its brackets, its minus or its fraction could be read two ways; pick the number with re")
	errNotWhole     = errors.New(`it is not whole; use type = "number"`)
	errTooLong      = errors.New("it is a long text; pick the value with re")
)

var (
	// plainNumber is valid JSON as it stands.
	plainNumber = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?$`)
	// digitRun matches digits with their separators and exponent.
	digitRun = regexp.MustCompile(`\d+(?:[.,'’]\d+| \d{3}\b)*(?:[eE][-+]?\d{1,2}\b)?`)
	// grouped matches a whole part with no groups, or with Western, Indian or Swiss ones.
	grouped = regexp.MustCompile(`^(?:\d+|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d{2})+,\d{3}|[1-9]\d{0,2}(?:['’ ]\d{3})+)$`)
	// A hyphen after a letter or digit joins words, as in SKU-123.
	minusBefore = regexp.MustCompile(`(?:^|[^A-Za-z0-9])(?:[-−–负]|零下)(?:\s*(?:[A-Z]{0,3}\p{Sc})\s*)?$|^[-−]\s+$`)
	// pointBefore matches the point of a number without a whole part, as in $.99.
	pointBefore = regexp.MustCompile(`(?:^|[\s\p{Sc}+−-])\.$`)
	// multiplier captures a Chinese or Korean multiplier, a letter, or a word.
	multiplier = regexp.MustCompile(`^(?:\s*[余多+]?([十百千]?[万萬亿億만억]+|[千百천])` +
		`|( ?[kKMB]|[wWmb])(?:$|[^A-Za-z²³/])` +
		`|\s*(?i:(thousand|million|billion|trillion|bn|mn|tsd|mio|mrd|lakh|crore)(?:s|en)?)\b)`)
	// Accountants write a loss as (1,234.00) or 1,234.00-.
	unclearSign = regexp.MustCompile(`^\(\D{0,4}[\d,.]+[.,]\d\d\D{0,4}\)$|\d[.,]\d\d-$|[¼-¾⅐-⅞]`)
	// 1万五 is 15,000, but 1万一晚 is 10,000 a night.
	numeralAfter = regexp.MustCompile(`^\s*[百千万萬亿億]+[零一二两三四五六七八九]`)
	// 千克 and its like are units, not a thousand of something.
	metricAfter = regexp.MustCompile(`^\s*(?:千[克米瓦卡焦帕赫伏字兆]|百[分帕])`)
)

// zerosByMultiplier gives the power of ten that each multiplier stands for.
var zerosByMultiplier = map[string]int{
	"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8,
	"천": 3, "만": 4, "억": 8,
	"k": 3, "K": 3, "w": 4, "W": 4, "M": 6, "B": 9,
	"tsd": 3, "lakh": 5, "mn": 6, "mio": 6, "crore": 7, "mrd": 9,
	"thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12,
}

var swapSeparators = strings.NewReplacer(",", ".", ".", ",")

// Number returns the one number in a text as JSON, keeping its digits.
func Number(text string, decimalComma bool) (string, error) {
	if len(text) > maxTextBytes {
		return "", errTooLong
	}
	if !decimalComma && plainNumber.MatchString(text) {
		return text, nil
	}
	before, digits, after, err := cutNumber(normalize(text))
	if err != nil {
		return "", err
	}
	digits, exponent, _ := strings.Cut(strings.ToLower(digits), "e")
	if decimalComma {
		before = swapSeparators.Replace(before)
		digits = swapSeparators.Replace(digits)
	}
	if pointBefore.MatchString(before) {
		before = strings.TrimSuffix(before, ".")
		digits = "0." + digits
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	if err := checkSeparators(whole, fraction, decimalComma); err != nil {
		return "", err
	}
	if numeralAfter.MatchString(after) {
		return "", errManyNumbers
	}
	shift, err := multiplierZeros(after, fraction != "")
	if err != nil {
		return "", err
	}

	number := movePoint(strings.Map(keepDigit, whole), fraction, shift+atoi(exponent))
	if minusBefore.MatchString(before) {
		number = "-" + number
	}
	return number, nil
}

// cutNumber splits a text around its only run of digits.
func cutNumber(text string) (before, digits, after string, err error) {
	runs := digitRun.FindAllStringIndex(text, 2)
	switch {
	case len(runs) == 0:
		return "", "", "", errNoNumber
	case len(runs) > 1:
		return "", "", "", errManyNumbers
	case unclearSign.MatchString(text):
		return "", "", "", errUnclearSign
	}
	start, end := runs[0][0], runs[0][1]
	return text[:start], text[start:end], text[end:], nil
}

// checkSeparators takes the parts of a number whose decimal mark was a point, or
// has been swapped for one.
func checkSeparators(whole, fraction string, decimalComma bool) error {
	// "12 345" may be two numbers, unless a fraction or a decimal comma speaks for one.
	unclearSpace := strings.Contains(whole, " ") && fraction == "" && !decimalComma
	switch {
	case unclearSpace || strings.Contains(fraction, " "):
		return errManyNumbers
	case grouped.MatchString(whole) && !strings.ContainsAny(fraction, ".,'’"):
		return nil
	case decimalComma:
		return errDecimalPoint
	default:
		return errDecimalComma
	}
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

// multiplierZeros returns the power of ten that the text after a number multiplies it by.
func multiplierZeros(after string, hasFraction bool) (count int, err error) {
	match := multiplier.FindStringSubmatch(after)
	if match == nil || metricAfter.MatchString(after) {
		return 0, nil
	}
	if letter := match[2]; letter != "" {
		return letterZeros(letter, hasFraction, strings.HasSuffix(match[0], "+"))
	}
	if word := match[3]; word != "" {
		return zerosByMultiplier[strings.ToLower(word)], nil
	}
	for _, character := range match[1] {
		count += zerosByMultiplier[string(character)]
	}
	return count, nil
}

// letterZeros tells a multiplier from a unit: 10w+ and 1.2B are counts, but 60W
// is power and 512B may be a size. The letter keeps any space before it.
func letterZeros(letter string, hasFraction, hasPlus bool) (int, error) {
	looksLikeCount := hasFraction || hasPlus
	switch letter {
	case "m", "b", " K", " M", " B":
		return 0, errUnclearUnit
	case "w", "B":
		if !looksLikeCount {
			return 0, errUnclearUnit
		}
	case "W":
		if !looksLikeCount {
			return 0, nil
		}
		if !hasPlus {
			return 0, errUnclearUnit
		}
	}
	return zerosByMultiplier[strings.TrimSpace(letter)], nil
}

// movePoint multiplies by a power of ten without rounding.
func movePoint(whole, fraction string, places int) string {
	digits := whole + fraction
	point := len(whole) + places
	if point < 0 {
		digits = strings.Repeat("0", -point) + digits
		point = 0
	}
	digits += strings.Repeat("0", max(0, point-len(digits)))
	whole = cmp.Or(strings.TrimLeft(digits[:point], "0"), "0")
	return strings.TrimSuffix(whole+"."+digits[point:], ".")
}

// Int is Number for a whole number.
func Int(text string, decimalComma bool) (string, error) {
	number, err := Number(text, decimalComma)
	whole, fraction, _ := strings.Cut(number, ".")
	if strings.Trim(fraction, "0") != "" {
		return "", errNotWhole
	}
	return whole, err
}

// normalize folds full-width characters and runs of white space.
func normalize(text string) string { return strings.Join(strings.Fields(width.Fold.String(text)), " ") }
