package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	daysInWeek = 7
	// starBit is how robfig/cron marks a field that is * or ?.
	starBit = 1 << 63
	// searchYears covers the longest wait for any day: a fifth Monday in February may be 40 years away.
	searchYears = 41
)

var (
	// lastDay matches L and L-2, and nthWeekday matches MON#2, 5L and FRIL.
	lastDay    = regexp.MustCompile(`(?i)^L(?:-([12]?\d|30))?$`)
	nthWeekday = regexp.MustCompile(`(?i)^(\d|[a-z]{3})(?:#([1-5])|L)$`)
)

// A dayTest says whether a schedule runs on the day of a time.
type dayTest func(time.Time) bool

// cutMonthDays reads the two day fields if they count within the month, which robfig/cron cannot.
// It then puts * in their place. Otherwise it returns nil.
func cutMonthDays(fields []string) (dayTest, error) {
	if len(fields) < 5 {
		return nil, nil
	}
	dateAt := len(fields) - 3
	weekdayAt := len(fields) - 1
	dates, plainDates := cutLastDays(fields[dateAt])
	weekdays, plainWeekdays, err := cutNthWeekdays(fields[weekdayAt])
	if err != nil || len(dates)+len(weekdays) == 0 {
		return nil, err
	}
	var starred uint64
	for _, part := range plainDates {
		parsed, err := cron.NewParser(cron.Dom).Parse(part)
		if err != nil {
			return nil, err
		}
		bits := parsed.(*cron.SpecSchedule).Dom
		starred |= bits & starBit
		dates = append(dates, func(t time.Time) bool { return bits&(1<<t.Day()) != 0 })
	}
	for _, part := range plainWeekdays {
		parsed, err := cron.NewParser(cron.Dow).Parse(part)
		if err != nil {
			return nil, err
		}
		bits := parsed.(*cron.SpecSchedule).Dow
		starred |= bits & starBit
		weekdays = append(weekdays, func(t time.Time) bool { return bits&(1<<t.Weekday()) != 0 })
	}
	fields[dateAt] = "*"
	fields[weekdayAt] = "*"
	return func(t time.Time) bool {
		// As in cron, a day needs to match only one of the fields if both name days.
		if starred == 0 {
			return passesAny(dates, t) || passesAny(weekdays, t)
		}
		return passesAny(dates, t) && passesAny(weekdays, t)
	}, nil
}

func passesAny(tests []dayTest, t time.Time) bool {
	return slices.ContainsFunc(tests, func(test dayTest) bool { return test(t) })
}

// cutLastDays returns a test for each L of the day field, and the field's other parts.
func cutLastDays(field string) (tests []dayTest, plain []string) {
	for part := range strings.SplitSeq(field, ",") {
		match := lastDay.FindStringSubmatch(part)
		if match == nil {
			plain = append(plain, part)
			continue
		}
		before, _ := strconv.Atoi(match[1]) // 0 for a bare L
		tests = append(tests, func(t time.Time) bool { return daysLeft(t) == before })
	}
	return tests, plain
}

// cutNthWeekdays returns a test for each # and L of the weekday field, and the field's other parts.
func cutNthWeekdays(field string) (tests []dayTest, plain []string, err error) {
	for part := range strings.SplitSeq(field, ",") {
		if !strings.ContainsAny(part, "#Ll") {
			plain = append(plain, part)
			continue
		}
		test := readNthWeekday(part)
		if test == nil {
			return nil, nil, fmt.Errorf("%q is not a weekday of the month, such as MON#2 (from #1 to #5) or FRIL (the last Friday)", part)
		}
		tests = append(tests, test)
	}
	return tests, plain, nil
}

// readNthWeekday returns nil for a part that it cannot read.
func readNthWeekday(part string) dayTest {
	match := nthWeekday.FindStringSubmatch(part)
	if match == nil {
		return nil
	}
	number, known := weekdayNumber(match[1])
	if !known && !strings.EqualFold(match[1], "sun") {
		return nil
	}
	weekday := time.Weekday(number % daysInWeek)
	if match[2] == "" {
		return func(t time.Time) bool { return t.Weekday() == weekday && daysLeft(t) < daysInWeek }
	}
	nth, _ := strconv.Atoi(match[2]) // the pattern allows only a digit
	return func(t time.Time) bool { return t.Weekday() == weekday && (t.Day()-1)/daysInWeek+1 == nth }
}

// daysLeft counts the days of the month that come after that of t.
func daysLeft(t time.Time) int {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day() - t.Day()
}

// nextMatch returns the first time after another that matches all fields, in that time's zone, or zero.
func (s *Schedule) nextMatch(after time.Time) time.Time {
	next := s.cron.Next(after)
	for s.days != nil && !next.IsZero() && !s.days(next) {
		if next.Year() > after.Year()+searchYears {
			return time.Time{}
		}
		midnight := time.Date(next.Year(), next.Month(), next.Day()+1, 0, 0, 0, 0, time.UTC)
		next = s.cron.Next(firstInstant(midnight, next.Location()).Add(-time.Second))
	}
	return next
}
