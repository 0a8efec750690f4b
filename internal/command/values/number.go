package values

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// A Decimal is the decimal separator that a config names.
type Decimal string

// The decimal separators. With AnyDecimal the text has to show which one it uses.
const (
	AnyDecimal   Decimal = ""
	DecimalPoint Decimal = "."
	DecimalComma Decimal = ","
)

// Why a text is not a number. Each is also the hint.
var (
	errNoNumber       = errors.New("it holds no number")
	errManyNumbers    = errors.New("it holds several numbers; pick one with re")
	errSeparators     = errors.New("its separators fit no way of writing a number; pick the number with re")
	errDecimalComma   = errors.New(`its separators do not fit decimal = "."`)
	errDecimalPoint   = errors.New(`its separators do not fit decimal = ","`)
	errGroupOrDecimal = errors.New(`its last three digits may be decimals or not; set decimal = "." or decimal = ","`)
	errGroupOrTwo     = errors.New(`it may be one number or two; set decimal = "." or "," if it is one, or pick one with re`)
	errUnclearUnit    = errors.New("what follows it may be a unit or a multiplier; pick the digits with re")
	errUnclearSign    = errors.New("its brackets, its minus or its fraction could be read two ways; pick the number with re")
	errNotWhole       = errors.New(`it is not whole; use type = "number"`)
	errNumerals       = errors.New("its Chinese numerals are no single number, or are part of a word; pick the number with re")
)

var (
	// plainNumber is valid JSON as it stands.
	plainNumber = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?$`)
	// digitRun captures digits with their separators, and an exponent.
	digitRun = regexp.MustCompile(`^(\d+(?:[.,']\d+| \d{3}(?:\b|$))*)(?:[eE]([-+]?\d{1,2})\b)?`)
	// detachedCents captures the separator and the cents of "12, 50 €" and 12€50.
	detachedCents = regexp.MustCompile(`^(?: ?([.,]) ?|( ?€ ?))(\d\d)(?:$|\D)`)
	// noCents matches the ending of a whole price: 1.899,- or 199:- or 500/-.
	noCents = regexp.MustCompile(`^ ?[.,:/] ?[-–—=]+`)
)

// An amount is a text that is split around its number.
type amount struct {
	before, after string
	digits        string // with their separators
	exponent      int

	currency   currencyKind
	multiplier multiplier
	isWhole    bool // it has an ending such as ",-"
}

// Number returns the one number in a text as JSON, keeping its digits.
func Number(text string, decimal Decimal) (string, error) {
	if len(text) > maxTextBytes {
		return "", errTooLong
	}
	if decimal != DecimalComma && plainNumber.MatchString(text) && (decimal == DecimalPoint || !endsLikeThousands(text)) {
		return text, nil
	}
	// A space that does not break a line is there to hold one number together.
	hasBindingSpace := strings.ContainsAny(text, "\u00a0\u2007\u2009\u202f")
	text, err := replaceNumerals(normalize(text))
	if err != nil {
		return "", err
	}
	a, err := splitAmount(text)
	if err != nil {
		return "", err
	}
	whole, fraction, err := a.splitDigits(decimal)
	if err != nil {
		return "", err
	}
	if decimal == AnyDecimal && !hasBindingSpace && a.mayBeTwoNumbers() {
		return "", errGroupOrTwo
	}
	sign, err := a.sign(fraction != "")
	if err != nil {
		return "", err
	}
	return sign + movePoint(whole, fraction, a.exponent+a.multiplier.zeros), nil
}

// Int is Number for a whole number.
func Int(text string, decimal Decimal) (string, error) {
	number, err := Number(text, decimal)
	whole, fraction, _ := strings.Cut(number, ".")
	if strings.Trim(fraction, "0") != "" {
		return "", errNotWhole
	}
	return whole, err
}

// splitAmount finds the only number of a text, with its currency and its multiplier.
func splitAmount(text string) (a amount, err error) {
	start := strings.IndexFunc(text, isDigit)
	if start < 0 {
		return a, errNoNumber
	}
	a.before = text[:start]
	a.cutDigits(text[start:])
	a.takeLeadingSeparator()
	_, a.currency = cutCurrencySuffix(strings.TrimRight(a.before, " (+"+minusSigns))
	if err := a.takeCents(); err != nil {
		return a, err
	}
	if strings.ContainsFunc(a.after, isDigit) {
		return a, errManyNumbers
	}
	if isFractionOrPower(firstRune(strings.TrimLeft(a.after, " .,"))) || isFractionOrPower(lastRune(a.before)) {
		return a, errUnclearSign
	}
	if err := a.takeMultiplier(); err != nil {
		return a, err
	}
	rest, kind := cutCurrencyPrefix(strings.TrimPrefix(a.after, ")"))
	a.currency = max(a.currency, kind)
	if continuesInNumerals(a.after, rest) {
		return a, errManyNumbers
	}
	return a, nil
}

// cutDigits splits a text that starts with a digit into the number and what follows it.
func (a *amount) cutDigits(text string) {
	match := digitRun.FindStringSubmatch(text)
	a.digits = match[1]
	a.exponent = atoi(match[2])
	a.after = text[len(match[0]):]
	// The pattern leaves a last group that touches a word, as in "1 234kr".
	if group := leading(strings.TrimPrefix(a.after, " "), isDigit); len(group) == 3 && a.after[0] == ' ' {
		a.digits += " " + group
		a.after = a.after[len(" 000"):]
	}
}

// takeLeadingSeparator completes a number without a whole part, as in $.99. A point
// after a word, as in No.5 or Rs.99, belongs to the word.
func (a *amount) takeLeadingSeparator() {
	separator := lastRune(a.before)
	if separator != '.' && separator != ',' {
		return
	}
	rest := a.before[:len(a.before)-1]
	previous := lastRune(rest)
	if rest == "" || unicode.Is(unicode.Sc, previous) || strings.ContainsRune(" (:+"+minusSigns, previous) {
		a.digits = "0" + string(separator) + a.digits
		a.before = rest
	}
}

// takeCents reads cents that stand apart from the number, or the dash that replaces them.
func (a *amount) takeCents() error {
	if ending := noCents.FindString(a.after); ending != "" {
		a.after = a.after[len(ending):]
		a.isWhole = true
		return nil
	}
	match := detachedCents.FindStringSubmatchIndex(a.after)
	if match == nil {
		return nil
	}
	cents := a.after[match[6]:match[7]]
	rest := a.after[match[7]:]
	_, following := cutCurrencyPrefix(rest)
	hasSeparator := match[2] >= 0
	switch {
	case hasSeparator && (following != noCurrency || (a.currency != noCurrency && rest == "")):
		a.digits += a.after[match[2]:match[3]] + cents
		a.after = rest
	case !hasSeparator && a.currency == noCurrency && rest == "":
		a.digits += "," + cents
		a.after = "€"
	default:
		return errManyNumbers
	}
	return nil
}

// isFractionOrPower is true of characters such as ½ and ².
func isFractionOrPower(r rune) bool { return unicode.Is(unicode.No, r) }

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
