package values

import (
	"strings"
	"unicode"
)

// minusSigns holds the minus sign, and the hyphens and dashes that are typed for it.
const minusSigns = "-−–‐‑‒﹣"

// sign returns "-" for a negative amount, and else "".
func (a *amount) sign(hasFraction bool) (string, error) {
	afterCurrency, following := cutCurrencyPrefix(a.after)
	if hasFraction && (isLoneMinus(a.after) || isLoneMinus(afterCurrency)) {
		return "", errUnclearSign
	}
	// The sign may stand on either side of a currency, or of both parts of "USD $5".
	before := strings.TrimRight(a.before, " ")
	prefix, _ := cutCurrencySuffix(a.before)
	prefix, _ = cutCurrencySuffix(prefix)

	if strings.HasSuffix(before, "(") && strings.HasPrefix(a.after, ")") && a.currency != noCurrency {
		return "-", nil // Only accountants put the currency outside the brackets.
	}
	isBracketed := strings.TrimSpace(prefix) == "(" && strings.TrimSpace(afterCurrency) == ")"
	if isBracketed && (a.currency != noCurrency || following != noCurrency || hasCents(a.digits)) {
		return "", errUnclearSign
	}
	return a.signAfter(prefix)
}

// signAfter reads the sign at the end of the text before the number and its currency.
func (a *amount) signAfter(prefix string) (string, error) {
	trimmed := strings.TrimRight(prefix, " ")
	mark := lastRune(trimmed)
	word := strings.ToLower(trailing(trimmed, isWordRune))
	if mark == '−' || mark == '负' || mark == '負' || strings.HasSuffix(trimmed, "零下") || word == "minus" {
		return "-", nil
	}
	if !strings.ContainsRune(minusSigns, mark) {
		return "", nil
	}
	rest := strings.TrimSuffix(trimmed, string(mark))
	previous := lastRune(rest)
	beforeCurrency, kind := cutCurrencySuffix(rest)
	isAttached := trimmed == prefix
	switch {
	case kind != noCurrency && isWordRune(previous) && !hasCents(a.digits):
		return "", errUnclearSign // RM-100 may be a debt or a model.
	case rest == "", kind != noCurrency && (isAttached || beforeCurrency == ""):
		return "-", nil
	case !isAttached && strings.HasSuffix(strings.TrimRight(rest, " "), ":"):
		return "", errUnclearSign
	case !isAttached, isWordRune(previous), strings.ContainsRune(minusSigns, previous):
		return "", nil // It parts or joins words, as in "Kettle - €19.90" and SKU-123.
	case unicode.IsLetter(previous) && a.currency != noCurrency:
		return "", errUnclearSign // Chinese puts no spaces around a dash.
	default:
		return "-", nil
	}
}

func isLoneMinus(text string) bool { return text == "-" || text == "−" }

func hasCents(digits string) bool {
	at := strings.LastIndexAny(digits, ".,")
	return at >= 0 && len(digits)-at == len(".00")
}
