package values

import (
	"strings"
	"unicode"

	"golang.org/x/text/currency"
)

// A currencyKind says what a currency tells of three digits after a separator.
type currencyKind int

const (
	noCurrency currencyKind = iota
	// ordinaryCurrency has two decimals or none.
	ordinaryCurrency
	// quotedFinely has two decimals, but small prices such as that of fuel show a third.
	quotedFinely
	// threeDecimals has three or more.
	threeDecimals
)

// These names are in lower case. Other ISO 4217 codes and symbols are ordinary currencies.
var (
	threeDecimalNames = wordSet(`kwd bhd omr jod tnd lyd kd bd jd dt ro ld dinar dinars rial rials د.ك د.ب ر.ع د.أ د.ت د.ل دينار ₿ btc eth`)
	quotedFinelyNames = wordSet(`$ us$ a$ au$ c$ ca$ nz$ £ ¥ usd gbp cad aud nzd cny rmb 元 美元 dollar dollars`)
	ordinaryNames     = wordSet(`eur euro euros eura евро ευρώ kr kroner kronor dkk sek nok chf fr sfr franken francs zł zl pln kč kc czk
		ft huf
		forint lei leu ron лв лева kn din дин ден rsd lek lekë tl lira руб рублей рубля рубль р грн uah тг тенге сум so'm rub
		rp idr rupiah rm rs inr rupee rupees tk php đ vnd vnđ đồng บาท baht yen yuan won pesos peso reais soles gs bs s/ r
		dh dhs mad da aed sar sr qr egp ksh ريال درهم جنيه تومان ر.س د.إ ש"ח 円 圆 圓 块 塊 원 日元 欧元 港元 港币 韩元 人民币`)
)

// maxCurrencyBytes is the length of the longest name of a currency.
const maxCurrencyBytes = 12

// currencyNamed returns the kind of the currency that has this symbol, code or name.
func currencyNamed(name string) currencyKind {
	lower := strings.ToLower(name)
	switch {
	case threeDecimalNames[lower]:
		return threeDecimals
	case quotedFinelyNames[lower]:
		return quotedFinely
	case ordinaryNames[lower]:
		return ordinaryCurrency
	}
	// A symbol may follow the letters of a country, as in R$.
	country := leading(name, isCapital)
	symbol := name[len(country):]
	if len(country) <= 3 && symbol == string(lastRune(symbol)) && unicode.Is(unicode.Sc, lastRune(symbol)) {
		return ordinaryCurrency
	}
	if len(name) == 3 && symbol == "" {
		if _, err := currency.ParseISO(name); err == nil {
			return ordinaryCurrency
		}
	}
	return noCurrency
}

func isCapital(r rune) bool { return r >= 'A' && r <= 'Z' }

// splitsWord reports whether a cut at a byte of a text would fall within a word.
func splitsWord(text string, at int) bool {
	return isWordRune(lastRune(text[:at])) && isWordRune(firstRune(text[at:]))
}

// cutCurrencySuffix takes a currency from the end of a text.
func cutCurrencySuffix(text string) (rest string, kind currencyKind) {
	trimmed := strings.TrimRight(text, " .")
	for start := range trimmed {
		if len(trimmed)-start > maxCurrencyBytes || splitsWord(trimmed, start) {
			continue
		}
		if kind := currencyNamed(trimmed[start:]); kind != noCurrency {
			return trimmed[:start], kind
		}
	}
	return text, noCurrency
}

// cutCurrencyPrefix takes a currency from the start of a text.
func cutCurrencyPrefix(text string) (rest string, kind currencyKind) {
	trimmed := strings.TrimLeft(text, " ")
	for end := min(len(trimmed), maxCurrencyBytes); end > 0; end-- {
		if splitsWord(trimmed, end) || lastRune(trimmed[:end]) == unicode.ReplacementChar {
			continue
		}
		if kind := currencyNamed(trimmed[:end]); kind != noCurrency {
			return trimmed[end:], kind
		}
	}
	return text, noCurrency
}
