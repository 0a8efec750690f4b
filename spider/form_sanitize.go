package spider

import (
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// formSpace is what the HTML standard calls ASCII whitespace.
const formSpace = " \t\n\f\r"

var (
	withoutNewlines = strings.NewReplacer("\r", "", "\n", "")
	validFloat      = lazyregexp.New(`^-?(?:\d+|\d*\.\d+)(?:[eE][-+]?\d+)?$`)
	validColor      = lazyregexp.New(`^#[0-9a-fA-F]{6}$`)
	validWeek       = lazyregexp.New(`^\d{4,}-W(?:0[1-9]|[1-4]\d|5[0-3])$`)
	validClock      = lazyregexp.New(`^(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,3})?)?$`)
)

// sanitizeValue applies the HTML standard's value sanitization for an input's type.
func sanitizeValue(control *html.Node, value string) string {
	valid := true
	switch controlType(control) {
	case "hidden", "submit":
	case "email":
		return sanitizeEmail(withoutNewlines.Replace(value), hasAttribute(control, "multiple"))
	case "url":
		return strings.Trim(withoutNewlines.Replace(value), formSpace)
	case "range":
		return sanitizeRange(control)
	case "datetime-local":
		return sanitizeLocalTime(value)
	case "color":
		if !validColor.MatchString(value) {
			return "#000000"
		}
		return strings.ToLower(value)
	case "number":
		valid = validFloat.MatchString(value)
	case "date":
		valid = isFormDate(value)
	case "month":
		valid = isFormDate(value + "-01")
	case "week":
		valid = validWeek.MatchString(value)
	case "time":
		valid = validClock.MatchString(value)
	default:
		return withoutNewlines.Replace(value)
	}
	if !valid {
		return ""
	}
	return value
}

func isFormDate(value string) bool {
	date, err := time.Parse(time.DateOnly, value)
	return err == nil && date.Year() > 0
}

func sanitizeEmail(value string, multiple bool) string {
	addresses := []string{value}
	if multiple {
		addresses = strings.Split(value, ",")
	}
	for i, address := range addresses {
		addresses[i] = strings.Trim(address, formSpace)
	}
	return strings.Join(addresses, ",")
}

// sanitizeLocalTime writes a date and time in its shortest form.
func sanitizeLocalTime(value string) string {
	date, clock, _ := strings.Cut(strings.Replace(value, " ", "T", 1), "T")
	if !isFormDate(date) || !validClock.MatchString(clock) {
		return ""
	}
	if strings.Contains(clock, ".") {
		clock = strings.TrimSuffix(strings.TrimRight(clock, "0"), ".")
	}
	if len(clock) == len(time.TimeOnly) {
		clock = strings.TrimSuffix(clock, ":00")
	}
	return date + "T" + clock
}

// sanitizeRange puts a slider within its bounds and on a step. Without a value it is in the middle.
func sanitizeRange(control *html.Node) string {
	const defaultMax, exactDigits = 100, 15
	least := floatAttribute(control, "min", 0)
	most := max(least, floatAttribute(control, "max", defaultMax))
	value := min(most, max(least, floatAttribute(control, "value", (least+most)/2)))
	if !strings.EqualFold(rawAttribute(control, "step"), "any") {
		step := floatAttribute(control, "step", 1)
		if step <= 0 {
			step = 1
		}
		base := floatAttribute(control, "min", floatAttribute(control, "value", 0))
		value = base + math.Floor((value-base)/step+0.5)*step
		if value > most {
			value -= step
		} else if value < least {
			value += step
		}
	}
	return strconv.FormatFloat(value, 'g', exactDigits, 64)
}

func floatAttribute(element *html.Node, name string, fallback float64) float64 {
	text := rawAttribute(element, name)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !validFloat.MatchString(text) {
		return fallback
	}
	return number
}
