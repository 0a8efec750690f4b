package values

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The Chinese numerals, with their traditional forms and those of cheques.
var (
	digitByNumeral = map[rune]int{
		'零': 0, '〇': 0, '一': 1, '二': 2, '两': 2, '兩': 2, '三': 3, '四': 4, '五': 5, '六': 6, '七': 7, '八': 8, '九': 9,
		'壹': 1, '贰': 2, '貳': 2, '叁': 3, '肆': 4, '伍': 5, '陆': 6, '陸': 6, '柒': 7, '捌': 8, '玖': 9,
	}
	zerosByNumeral = map[rune]int{
		'十': 1, '拾': 1, '百': 2, '佰': 2, '千': 3, '仟': 3, '万': 4, '萬': 4, '亿': 8, '億': 8, '백': 2, '천': 3, '만': 4, '억': 8,
	}
)

var (
	// mixedNumerals matches digits between multipliers, as in 1亿2000万, 1万2千 and 3万5000.
	mixedNumerals = regexp.MustCompile(`(?:\d{1,4}[十百千万萬亿億백천만억]+)+(?:\d{1,4}[十百千万萬亿億백천만억]+|\d{4})`)
	// Numerals are also parts of words such as 一般, so they count only between these.
	beforeNumerals = regexp.MustCompile(`(?:^|[: ¥约約共第负負售]|零下|人民币)$`)
	afterNumerals  = regexp.MustCompile(`^(?:[余多]?(?:[元圆圓円块]整?|[个件人条次名位本页章岁天年度]))?$`)
)

func isNumeral(r rune) bool {
	_, isDigit := digitByNumeral[r]
	return isDigit || zerosByNumeral[r] > 0
}

// replaceNumerals writes a number that a text gives in Chinese numerals as digits.
func replaceNumerals(text string) (string, error) {
	if !strings.ContainsFunc(text, isUnspaced) {
		return text, nil
	}
	if strings.ContainsFunc(text, isDigit) {
		return mixedNumerals.ReplaceAllStringFunc(text, func(numerals string) string {
			if number, ok := readNumerals(numerals); ok && !strings.Contains(text, "."+numerals) {
				return strconv.Itoa(number)
			}
			return numerals
		}), nil
	}
	text = strings.Replace(text, "零下", "负", 1)
	start := strings.IndexFunc(text, isNumeral)
	if start < 0 {
		return "", errNoNumber
	}
	numerals := leading(text[start:], isNumeral)
	after := text[start+len(numerals):]
	fraction := ""
	if rest, hasPoint := strings.CutPrefix(after, "点"); hasPoint {
		after = strings.TrimLeft(rest, "零〇一二三四五六七八九")
		fraction = strings.Map(func(r rune) rune { return '0' + rune(digitByNumeral[r]) }, rest[:len(rest)-len(after)])
	}
	number, ok := readNumerals(numerals)
	if !ok || !beforeNumerals.MatchString(text[:start]) || !afterNumerals.MatchString(strings.TrimLeft(after, "万亿")) {
		return "", errNumerals
	}
	return text[:start] + movePoint(strconv.Itoa(number), fraction, 0) + after, nil
}

// readNumerals reads 三百零五, 一万五, 二〇二七 or 1万2000. It refuses a guess such as 三四.
func readNumerals(text string) (number int, ok bool) {
	const maxNumeralBytes = 60
	if text == "" || len(text) > maxNumeralBytes {
		return 0, false
	}
	// The largest multiplier parts the text into its factor and a remainder.
	var largest rune
	for _, r := range text {
		if zerosByNumeral[r] > zerosByNumeral[largest] {
			largest = r
		}
	}
	if largest == 0 {
		return readNumeralDigits(text)
	}
	scale := int(math.Pow10(zerosByNumeral[largest]))
	head, tail, _ := strings.Cut(text, string(largest))
	factor, ok := readNumerals(head)
	if head == "" && scale == 10 {
		factor = 1
	} else if !ok || factor >= max(scale, 10) || (scale < 10000 && factor > 9) {
		return 0, false
	}
	if tail == "" {
		return factor * scale, true
	}
	remainder, ok := readNumerals(strings.TrimLeft(tail, "零〇"))
	if _, isShortened := digitByNumeral[firstRune(tail)]; isShortened && tail == string(firstRune(tail)) {
		remainder *= scale / 10 // 一万五 is short for 一万五千.
	}
	return factor*scale + remainder, ok && remainder < scale
}

// readNumeralDigits reads a text without multipliers, digit by digit.
func readNumeralDigits(text string) (number int, ok bool) {
	if isAllDigits(text) {
		return atoi(text), true
	}
	digits := []rune(text)
	for _, r := range digits {
		number = 10*number + digitByNumeral[r]
	}
	return number, len(digits) == 1 || len(digits) == 4 || (len(digits) == 2 && number < 10)
}

// continuesInNumerals is true of what follows the digits of 3块五, 3个半 or 3点五.
func continuesInNumerals(after, afterCurrency string) bool {
	return numeralsAfter.MatchString(after) || numeralsAfter.MatchString(afterCurrency)
}

var numeralsAfter = regexp.MustCompile(`^\p{Han}?(?:半|[一二两三四五六七八九](?:$|[毛角分]))`)
