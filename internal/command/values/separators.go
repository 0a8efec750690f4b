package values

import (
	"regexp"
	"strings"
)

var (
	// grouped matches a whole part with Western or Indian groups, all parted in the same way.
	grouped = regexp.MustCompile(`^[1-9](?:\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[' ]\d{3})+)|\d?(?:,\d{2})+,\d{3})$`)
	// perFineUnit matches the units whose prices are quoted to a tenth of a cent.
	perFineUnit = regexp.MustCompile(`(?i)(?:/|\b(?:per|pro|par|le|al|a) ) ?(?:l|ltr|lit(?:er|re|ro)|gal|gallon|kwh|升|度)(?:$|\PL)`)
	// measures are often given to three decimals.
	measures = wordSet(`kg g mg t lb lbs oz ct l ml mm cm in inch s sec ms v a ghz mhz % °`)
)

// splitDigits returns the digits before and after the decimal separator.
func (a *amount) splitDigits(setting Decimal) (whole, fraction string, err error) {
	decimal := setting
	if setting == AnyDecimal {
		decimal, err = a.findDecimal()
		if err != nil {
			return "", "", err
		}
	}
	whole, fraction, _ = strings.Cut(a.digits, string(decimal))
	if isAllDigits(fraction) && (isAllDigits(whole) || grouped.MatchString(whole)) {
		return strings.Map(keepDigit, whole), fraction, nil
	}
	switch {
	case strings.Contains(fraction, " "):
		return "", "", errManyNumbers
	case setting == DecimalComma:
		return "", "", errDecimalPoint
	case setting == DecimalPoint:
		return "", "", errDecimalComma
	default:
		return "", "", errSeparators
	}
}

// findDecimal returns the decimal separator of the way in which the number is written.
func (a *amount) findDecimal() (Decimal, error) {
	at := strings.LastIndexAny(a.digits, ".,")
	if at < 0 {
		return DecimalPoint, nil
	}
	last := Decimal(a.digits[at : at+1])
	head := a.digits[:at]
	switch {
	case strings.Contains(head, string(last)):
		return last.other(), nil
	case !mayBeGroup(head, a.digits[at+1:]):
		return last, nil
	default:
		return a.decimalBeforeThreeDigits(last, head)
	}
}

// decimalBeforeThreeDigits settles 1.234 and 1,234 by what stands around them.
func (a *amount) decimalBeforeThreeDigits(separator Decimal, head string) (Decimal, error) {
	isPoint := separator == DecimalPoint
	switch {
	case a.isWhole:
		return separator.other(), nil
	case a.multiplier.eitherDecimal:
		return "", errGroupOrDecimal
	case a.multiplier.zeros > 0, a.exponent != 0, a.currency == threeDecimals && isPoint:
		return DecimalPoint, nil
	case a.currency == threeDecimals, a.currency == quotedFinely && isPoint && len(head) == 1:
		return "", errGroupOrDecimal
	case a.currency != noCurrency && perFineUnit.MatchString(a.after):
		return "", errGroupOrDecimal
	case a.currency != noCurrency:
		return separator.other(), nil
	case endsLikeThousands(a.digits) && !a.isMeasure():
		return "", errGroupOrDecimal
	default:
		return DecimalPoint, nil
	}
}

// other returns the separator that goes with this one.
func (d Decimal) other() Decimal {
	if d == DecimalPoint {
		return DecimalComma
	}
	return DecimalPoint
}

// mayBeGroup reports whether a separator between head and tail could mark thousands.
func mayBeGroup(head, tail string) bool {
	return len(tail) == 3 && len(head) <= 3 && head[0] != '0' && isAllDigits(head)
}

// endsLikeThousands is true of 31.500, whose last zero a decimal number would not need.
func endsLikeThousands(digits string) bool {
	head, tail, _ := strings.Cut(strings.TrimPrefix(digits, "-"), ".")
	return strings.HasSuffix(tail, "0") && mayBeGroup(head, tail)
}

func (a *amount) isMeasure() bool {
	after := strings.TrimPrefix(a.after, " ")
	return measures[strings.ToLower(leading(after, isWordRune))] || measures[string(firstRune(after))] && !isWordRune(firstRune(after))
}

// mayBeTwoNumbers is true of "12 345" when nothing else speaks for one number.
func (a *amount) mayBeTwoNumbers() bool {
	head, tail, hasSpace := strings.Cut(a.digits, " ")
	isAmount := a.currency != noCurrency || a.isWhole
	return hasSpace && !isAmount && isAllDigits(head+tail) && tail[0] != '0'
}

func isAllDigits(text string) bool { return leading(text, isDigit) == text }

func keepDigit(r rune) rune {
	if !isDigit(r) {
		return -1
	}
	return r
}
