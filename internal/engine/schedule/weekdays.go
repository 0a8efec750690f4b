package schedule

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// lastSunday is Sunday's other number, which robfig/cron does not take.
const lastSunday = 7

var (
	weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// sundayLast matches Sunday written as 7 or at the end of a range, with the range's start and step.
	sundayLast = regexp.MustCompile(`(?i)^(?:7|(\w+)-(?:7|sun)(?:/(\d+))?)$`)
)

// sundayFirst spells out the parts of a weekday field that reach Sunday as day 7.
// It leaves a part that it cannot read for cron to refuse.
func sundayFirst(field string) string {
	parts := strings.Split(field, ",")
	for i, part := range parts {
		match := sundayLast.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		first, ok := weekdayNumber(cmp.Or(match[1], "7"))
		step, err := strconv.Atoi(cmp.Or(match[2], "1"))
		if !ok || err != nil || step == 0 {
			continue
		}
		var days []string
		for weekday := first; weekday <= lastSunday; weekday += min(step, lastSunday+1) {
			days = append(days, strconv.Itoa(weekday%lastSunday))
		}
		parts[i] = strings.Join(days, ",")
	}
	return strings.Join(parts, ",")
}

// weekdayNumber reads a number or the name of a day after Sunday.
func weekdayNumber(text string) (number int, ok bool) {
	if number := slices.Index(weekdayNames, strings.ToLower(text)); number > 0 {
		return number, true
	}
	number, err := strconv.Atoi(text)
	return number, err == nil && number <= lastSunday
}
