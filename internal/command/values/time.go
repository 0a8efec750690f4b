package values

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Why a text is not a time. Each is also the hint.
var (
	errNoDate      = errors.New(`it holds no date that is known; set layout, such as layout = "%d.%m.%Y"`)
	errDayOrMonth  = errors.New(`the day and the month could be swapped; set layout = "%d/%m/%Y" or "%m/%d/%Y"`)
	errManyTimes   = errors.New("it holds several times; pick one with re")
	errNoSuchTime  = errors.New("there is no such day or time")
	errTwoClocks   = errors.New("its time of day could mean two things; pick the date with re")
	errUnreadClock = errors.New("its time of day or zone is not understood; pick the date with re")
	errUnknownZone = errors.New("its time zone is not known; pick the rest with re")
)

var (
	// epoch captures Unix seconds and their fraction: after a point, or else as
	// the last digits of a count of milli-, micro- or nanoseconds.
	epoch = regexp.MustCompile(`^(\d{9,10})(?:\.(\d{1,9}))?$|^(\d{10})(\d{3}|\d{6}|\d{9})$`)
	// compactDate matches 20270102, 20270102T150405Z and 202701021504.
	compactDate = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(Z|[+-]\d{4})?|(\d\d)(\d\d))?$`)

	// Each of these four captures the three parts of a date, in the order written.
	yearFirst = regexp.MustCompile(`(?:^|\D)(\d{4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,2})(?:$|\D)`)
	yearLast  = regexp.MustCompile(`(?:^|\D)(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})(?:$|\D)`)
	dayMonth  = regexp.MustCompile(`(?i)\b(\d{1,2})(?:st|nd|rd|th)?[-\s.]*(?:of )?` + monthName + `[-\s.,]*(\d{4}|\d{2})\b`)
	monthDay  = regexp.MustCompile(`(?i)\b` + monthName + `[-\s.]*(\d{1,2})(?:st|nd|rd|th)?[\s,]+(\d{4})\b`)

	// yearless captures the month and day of 1月2日.
	yearless   = regexp.MustCompile(`^[^\d年]*(\d{1,2})\s*月\s*(\d{1,2})\s*[日号]\D*$`)
	namedDay   = regexp.MustCompile(`(?i)大前天|前天|昨天|昨日|今天|今日|明天|后天|\b(?:today|yesterday|tomorrow)\b`)
	daysByName = map[string]int{"大前天": -3, "前天": -2, "昨天": -1, "昨日": -1, "yesterday": -1, "明天": 1, "tomorrow": 1, "后天": 2}
)

const monthName = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`

// Time returns the instant that a text shows, in now's zone, which is also that
// of a text that names none. Relative says that the answer depends on now.
func Time(text string, now time.Time) (at time.Time, relative bool, err error) {
	if len(text) > maxTextBytes {
		return at, false, errTooLong
	}
	text = normalize(text)
	if match := epoch.FindStringSubmatch(text); match != nil {
		seconds := atoi(match[1] + match[3])
		fraction := nanoseconds(match[2] + match[4])
		return time.Unix(int64(seconds), int64(fraction)).In(now.Location()), false, nil
	}
	text = expandCompactDate(text)
	if at, ok := timeAgo(text, now); ok {
		return at, true, nil
	}

	clock, rest, err := cutClock(text, now)
	if err != nil {
		return at, false, err
	}
	date, relative, err := findDate(rest, now)
	if err != nil {
		return at, false, err
	}
	if !date.exists() {
		return at, false, errNoSuchTime
	}
	at = time.Date(date.year, time.Month(date.month), date.day, clock.hour, clock.minute, clock.second, clock.nanosecond, clock.zone)
	return at.In(now.Location()), relative, nil
}

// expandCompactDate puts the separators into a compactDate, and leaves any other text as it is.
func expandCompactDate(text string) string {
	match := compactDate.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	day := strings.Join(match[1:4], "-")
	switch {
	case match[4] != "": // hour, minute, second and zone
		return day + "T" + strings.Join(match[4:7], ":") + match[7]
	case match[8] != "": // hour and minute
		return day + "T" + strings.Join(match[8:10], ":")
	default:
		return day
	}
}

// A date is as a text gives it, so it may be one such as 30 February.
type date struct{ year, month, day int }

func (d date) exists() bool {
	normalized := time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC)
	return d.year >= 1 && int(normalized.Month()) == d.month && normalized.Day() == d.day
}

// findDate returns the one date in a text. Relative says that it depends on now.
func findDate(text string, now time.Time) (found date, relative bool, err error) {
	for _, pattern := range []*regexp.Regexp{yearFirst, yearLast, dayMonth, monthDay} {
		bounds := pattern.FindStringSubmatchIndex(text)
		if bounds == nil {
			continue
		}
		if rest := text[bounds[7]:]; pattern.MatchString(rest) {
			return date{}, false, errManyTimes
		}
		part := func(n int) string { return text[bounds[2*n]:bounds[2*n+1]] }
		found, err = orderDate(pattern, part(1), part(2), part(3))
		return found, false, err
	}
	if match := yearless.FindStringSubmatch(text); match != nil {
		found = date{month: atoi(match[1]), day: atoi(match[2])}
		found.year = nearestYear(time.Month(found.month), found.day, now)
		return found, true, nil
	}
	if name := namedDay.FindString(text); name != "" {
		at := now.AddDate(0, 0, daysByName[strings.ToLower(name)])
		return date{year: at.Year(), month: int(at.Month()), day: at.Day()}, true, nil
	}
	return date{}, false, errNoDate
}

// orderDate makes a date of the three parts that a pattern captured.
func orderDate(pattern *regexp.Regexp, first, second, third string) (date, error) {
	switch pattern {
	case yearFirst:
		return date{year: atoi(first), month: atoi(second), day: atoi(third)}, nil
	case dayMonth:
		return date{day: atoi(first), month: monthNumber(second), year: fullYear(third)}, nil
	case monthDay:
		return date{month: monthNumber(first), day: atoi(second), year: atoi(third)}, nil
	}
	// With the year last, only a number above 12 shows which one is the day.
	smaller := min(atoi(first), atoi(second))
	larger := max(atoi(first), atoi(second))
	if smaller != larger && larger <= 12 {
		return date{}, errDayOrMonth
	}
	return date{month: smaller, day: larger, year: atoi(third)}, nil
}

// nearestYear gives a date without a year the one that puts it closest to now.
func nearestYear(month time.Month, day int, now time.Time) int {
	const halfYear = 183 * 24 * time.Hour
	ahead := time.Date(now.Year(), month, day, 0, 0, 0, 0, now.Location()).Sub(now)
	return now.Year() - int(ahead/halfYear)
}

func monthNumber(name string) int {
	return 1 + strings.Index("jan feb mar apr may jun jul aug sep oct nov dec", strings.ToLower(name))/len("jan ")
}

// fullYear reads two digits as a year from 1950 to 2049, as RFC 5322 does.
func fullYear(digits string) int {
	if len(digits) > 2 {
		return atoi(digits)
	}
	return 1950 + (atoi(digits)+50)%100
}

// atoi reads digits that a pattern has matched, and "" as 0.
func atoi(digits string) int {
	number, _ := strconv.Atoi(digits)
	return number
}

// nanoseconds reads the digits after the point of a number of seconds.
func nanoseconds(fraction string) int { return atoi((fraction + "000000000")[:9]) }
