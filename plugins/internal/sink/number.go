package sink

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// A Number is an exact decimal. Two spellings of one number, such as 12.50 and 1.25e1, give equal Numbers.
type Number struct {
	sign     string
	digits   string // with no zero at either end
	exponent int    // of ten
}

// ParseNumber reads a number as JSON writes it. So "00123" and "+1" are text, not numbers.
func ParseNumber(text string) (number Number, ok bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	if unsigned == "" || !isDigit(unsigned[0]) || !isDigit(unsigned[len(unsigned)-1]) || !json.Valid([]byte(text)) {
		return Number{}, false
	}
	mantissa, exponentText, _ := strings.Cut(strings.ToLower(unsigned), "e")
	exponent, err := strconv.ParseInt(cmp.Or(exponentText, "0"), 10, 32)
	if err != nil {
		return Number{}, false
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return Number{}, true
	}
	number.digits = strings.TrimRight(digits, "0")
	trailingZeros := len(digits) - len(number.digits)
	number.exponent = int(exponent) - len(fraction) + trailingZeros
	if negative {
		number.sign = "-"
	}
	return number, true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// WholeDigits counts the digits before the decimal point.
func (n Number) WholeDigits() int { return max(0, len(n.digits)+n.exponent) }

// Scale counts the digits after the decimal point.
func (n Number) Scale() int { return max(0, -n.exponent) }

// maxPadding is the most zeros that String writes out in place of an exponent.
const maxPadding = 100

// String returns the number's one spelling.
func (n Number) String() string {
	point := len(n.digits) + n.exponent
	switch {
	case n.digits == "":
		return "0"
	case n.exponent > maxPadding || point < -maxPadding:
		return n.sign + n.digits + "e" + strconv.Itoa(n.exponent)
	case n.exponent >= 0:
		return n.sign + n.digits + strings.Repeat("0", n.exponent)
	case point > 0:
		return n.sign + n.digits[:point] + "." + n.digits[point:]
	default:
		return n.sign + "0." + strings.Repeat("0", -point) + n.digits
	}
}

// Float returns the nearest float, and reports whether that prints as the same number.
func (n Number) Float() (float float64, exact bool) {
	float, err := strconv.ParseFloat(n.String(), 64)
	printed, _ := ParseNumber(strconv.FormatFloat(float, 'g', -1, 64))
	return float, err == nil && printed == n
}
