// Package values reads numbers and times as pages show them. Where a text can
// mean two things, it gives an error with a hint and never a guess.
package values

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// maxText is far above any text that shows one number or time.
const maxText = 1000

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
	plainNumber = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?$`)
	digitRun    = regexp.MustCompile(`\d+(?:[.,'’]\d+| \d{3}\b)*(?:[eE][-+]?\d{1,2}\b)?`)
	grouped     = regexp.MustCompile(`^(?:\d+|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d{2})+,\d{3}|[1-9]\d{0,2}(?:['’ ]\d{3})+)$`)
	// A hyphen after a letter or digit joins words, as in SKU-123.
	minusBefore = regexp.MustCompile(`(?:^|[^A-Za-z0-9])(?:[-−–负]|零下)(?:\s*(?:[A-Z]{0,3}\p{Sc})\s*)?$|^[-−]\s+$`)
	pointBefore = regexp.MustCompile(`(?:^|[\s\p{Sc}+−-])\.$`)
	multiplier  = regexp.MustCompile(`^(?:\s*[余多+]?([十百千]?[万萬亿億만억]+|[千百천])|( ?[kKMB]|[wWmb])(?:$|[^A-Za-z²³/])|\s*(?i:(thousand|million|billion|trillion|bn|mn|tsd|mio|mrd|lakh|crore)(?:s|en)?)\b)`)
	// Accountants write a loss as (1,234.00) or 1,234.00-.
	unclearSign = regexp.MustCompile(`^\(\D{0,4}[\d,.]+[.,]\d\d\D{0,4}\)$|\d[.,]\d\d-$|[¼-¾⅐-⅞]`)
	// 1万五 is 15,000, but 1万一晚 is 10,000 a night.
	numeralAfter = regexp.MustCompile(`^\s*[百千万萬亿億]+[零一二两三四五六七八九]`)
	// 千克 and its like are units, not a thousand of something.
	metricAfter = regexp.MustCompile(`^\s*(?:千[克米瓦卡焦帕赫伏字兆]|百[分帕])`)
)

var zeros = map[string]int{
	"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "k": 3, "K": 3, "w": 4, "W": 4, "M": 6, "B": 9,
	"천": 3, "만": 4, "억": 8, " k": 3, "tsd": 3, "lakh": 5, "mn": 6, "mio": 6, "crore": 7, "mrd": 9, //nolint:gocritic // " k" has its space on purpose
	"thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12,
}

// Number returns the one number in a text as JSON, keeping its digits.
func Number(text string, decimalComma bool) (string, error) {
	if len(text) > maxText {
		return "", errTooLong
	}
	if !decimalComma && plainNumber.MatchString(text) {
		return text, nil
	}
	text = plain(text)
	runs := digitRun.FindAllStringIndex(text, 2)
	if len(runs) == 0 {
		return "", errNoNumber
	} else if len(runs) > 1 {
		return "", errManyNumbers
	}
	if unclearSign.MatchString(text) {
		return "", errUnclearSign
	}
	before, run, after := text[:runs[0][0]], text[runs[0][0]:runs[0][1]], text[runs[0][1]:]
	run, exponent, _ := strings.Cut(strings.ToLower(run), "e")

	misfit := errDecimalComma
	if decimalComma {
		swap := strings.NewReplacer(",", ".", ".", ",")
		before, run, misfit = swap.Replace(before), swap.Replace(run), errDecimalPoint
	}
	if pointBefore.MatchString(before) {
		before, run = before[:len(before)-1], "0."+run
	}
	whole, fraction, _ := strings.Cut(run, ".")
	if strings.Contains(whole, " ") && fraction == "" && !decimalComma || strings.Contains(fraction, " ") {
		return "", errManyNumbers
	}
	if !grouped.MatchString(whole) || strings.ContainsAny(fraction, ".,'’") {
		return "", misfit
	}
	if numeralAfter.MatchString(after) {
		return "", errManyNumbers
	}
	shift, err := multiplierZeros(after, fraction != "")
	if err != nil {
		return "", err
	}
	power, _ := strconv.Atoi(exponent) // 0 without one

	number := movePoint(strings.Map(keepDigit, whole), fraction, shift+power)
	if minusBefore.MatchString(before) {
		number = "-" + number
	}
	return number, nil
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func multiplierZeros(after string, hasFraction bool) (count int, err error) {
	match := multiplier.FindStringSubmatch(after)
	if match == nil || metricAfter.MatchString(after) {
		return 0, nil
	}
	for _, r := range match[1] {
		count += zeros[string(r)]
	}
	// 60W is power and 10w+ is a count, 512B is a size and 1.2B a count.
	andMore := strings.HasSuffix(match[0], "+")
	switch letter := match[2]; {
	case letter == "W" && !andMore && !hasFraction:
		return 0, nil
	case letter == "m", letter == "b", letter == " K", letter == " M", letter == " B", letter == "W" && !andMore, (letter == "w" || letter == "B") && !andMore && !hasFraction:
		return 0, errUnclearUnit
	}
	return count + zeros[match[2]] + zeros[strings.ToLower(match[3])], nil
}

// movePoint multiplies by a power of ten without rounding.
func movePoint(whole, fraction string, places int) string {
	digits, point := whole+fraction, len(whole)+places
	if point < 0 {
		digits, point = strings.Repeat("0", -point)+digits, 0
	}
	digits += strings.Repeat("0", max(0, point-len(digits)))
	if whole, fraction = strings.TrimLeft(digits[:point], "0"), digits[point:]; whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+fraction, ".")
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

// plain folds full-width characters and runs of white space.
func plain(text string) string { return strings.Join(strings.Fields(width.Fold.String(text)), " ") }
