package values

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// Why a text is not a time. Each is also the hint.
var (
	errNoDate      = errors.New(`it holds no date that is known; set layout, such as layout = "%d.%m.%Y"`)
	errBareClock   = errors.New(`it has no day, and may be a duration; give it one, as value = "today {clock}"`)
	errDayOrMonth  = errors.New(`the day and the month could be swapped; set layout = "%d/%m/%Y" or "%m/%d/%Y"`)
	errManyTimes   = errors.New("it holds several times; pick one with re")
	errNoSuchTime  = errors.New("there is no such day or time")
	errTwoClocks   = errors.New("its time of day could mean two things; pick the date with re")
	errUnreadClock = errors.New("its time of day or zone is not understood; pick the date with re")
	errUnknownZone = errors.New("its time zone is not known; pick the rest with re")
	errWhichWeek   = errors.New("its weekday may be the last one or the next; take a field that shows the date")
	errUnreadPart  = errors.New("is not understood, and could change the time; pick the time with re, or set layout")
)

var (
	// epoch captures Unix seconds and their fraction: after a point, or else as
	// the last digits of a count of milli-, micro- or nanoseconds.
	epoch = regexp.MustCompile(`^(\d{9,10})(?:\.(\d{1,9}))?$|^(\d{10})(\d{3}|\d{6}|\d{9})$`)
	// compactDate matches 20270102, 20270102T150405Z and 202701021504.
	compactDate = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(Z|[+-]\d{4})?|(\d\d)(\d\d))?$`)
)

// Time returns the instant that a text shows, in now's zone, which is also that
// of a text that names none. Relative says that the answer depends on now.
func Time(text string, now time.Time) (at time.Time, relative bool, err error) {
	if len(text) > maxTextBytes {
		return at, false, errTooLong
	}
	if at, ok := parseISO(text, now.Location()); ok {
		return at, false, nil
	}
	text = normalize(text)
	if match := epoch.FindStringSubmatch(text); match != nil {
		seconds := atoi(match[1] + match[3])
		fraction := nanoseconds(match[2] + match[4])
		return time.Unix(int64(seconds), int64(fraction)).In(now.Location()), false, nil
	}
	r := newReading(expandCompactDate(text), now)
	if err := r.readAll(); err != nil {
		return at, false, err
	}
	at, relative, err = r.instant()
	if err != nil {
		return time.Time{}, false, err
	}
	return at.In(now.Location()), relative, nil
}

// parseISO is a short cut for the forms that machines write.
func parseISO(text string, zone *time.Location) (time.Time, bool) {
	layout := time.RFC3339
	switch {
	case len(text) < len(time.DateOnly) || text[len("2006")] != '-':
		return time.Time{}, false
	case len(text) == len(time.DateOnly):
		layout = time.DateOnly
	case len(text) == len(time.DateTime):
		layout = time.DateTime
	}
	at, err := time.ParseInLocation(layout, text, zone)
	return at.In(zone), err == nil && at.Year() > 0
}

// instant puts together the parts that were read.
func (r *reading) instant() (at time.Time, relative bool, err error) {
	now := r.now.Truncate(time.Second)
	if r.zone != nil {
		now = now.In(r.zone)
	}
	if r.shift != nil {
		if r.date != nil || r.namedDay != nil || (r.clock != nil && r.shift.seconds != 0) {
			return at, false, errManyTimes
		}
		now = r.shift.from(now)
		if r.clock == nil && r.period == noPeriod {
			return now, true, nil
		}
	}
	day, relative, err := r.day(now)
	if err != nil {
		return at, false, err
	}
	if !day.exists() {
		return at, false, errNoSuchTime
	}
	c, err := r.timeOfDay()
	at = time.Date(day.year, time.Month(day.month), day.day, c.hour, c.minute, c.second, c.nanosecond, now.Location())
	return at, relative, err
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

// nanoseconds reads the digits after the point of a number of seconds.
func nanoseconds(fraction string) int { return atoi((fraction + "000000000")[:9]) }
