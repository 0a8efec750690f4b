package values

import (
	"strings"
	"time"
)

// A date is as a text gives it, so it may be one such as 30 February.
type date struct{ year, month, day int }

func (d date) exists() bool {
	normalized := time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC)
	return d.year >= 1 && int(normalized.Month()) == d.month && normalized.Day() == d.day
}

func dateOf(t time.Time) date { return date{year: t.Year(), month: int(t.Month()), day: t.Day()} }

// noYear is the year of a date that is written without one.
const noYear = -1

// setDate takes the groups of a match that hold each part. The year's may be empty.
func (r *reading) setDate(m match, yearGroup, monthGroup, dayGroup int) error {
	found := date{year: noYear, month: m.value(monthGroup), day: m.value(dayGroup)}
	if m.has(yearGroup) {
		found.year = m.value(yearGroup)
		if m.first(yearGroup).class != fourDigits && found.year < 100 {
			found.year = fullYear(found.year)
		}
	}
	return r.setDay(found)
}

func (r *reading) setDay(found date) error {
	if r.date != nil && *r.date != found {
		return errManyTimes
	}
	r.date = &found
	return nil
}

func (r *reading) readYearMonthDay(m match) error { return r.setDate(m, 1, 2, 3) }
func (r *reading) readDayMonthYear(m match) error { return r.setDate(m, 3, 2, 1) }
func (r *reading) readMonthDayYear(m match) error { return r.setDate(m, 3, 1, 2) }

// readYearLast reads 13/02/2027, in which only a number above 12 shows which one is the day.
func (r *reading) readYearLast(m match) error {
	switch {
	case m.value(1) > 12, m.value(1) == m.value(2):
		return r.readDayMonthYear(m)
	case m.value(2) > 12:
		return r.readMonthDayYear(m)
	default:
		return errDayOrMonth
	}
}

// readLateYear reads the year that follows the clock in "Jan 2 15:04:05 2027".
func (r *reading) readLateYear(m match) error {
	if r.date == nil || r.date.year != noYear || !r.followsPart() || m.value(0) < 1900 || m.value(0) > 2199 {
		return errNoMatch
	}
	r.date.year = m.value(0)
	return nil
}

// readDayOfNamedMonth reads 上个月5号.
func (r *reading) readDayOfNamedMonth(m match) error {
	found := dateOf(addMonths(r.now, m.value(1)))
	found.day = m.value(2)
	r.dateIsRelative = true
	return r.setDay(found)
}

func (r *reading) readNamedYear(m match) error {
	r.namedYear = m.first(0)
	return nil
}

func (r *reading) readNamedDay(m match) error {
	if r.namedDay != nil {
		return errManyTimes
	}
	r.namedDay = m.first(0)
	return r.setPeriod(r.namedDay.period)
}

// readWeekday reads a weekday, with any word before or after it that says which one.
func (r *reading) readWeekday(m match) error {
	if r.whichWeek != nil {
		return errManyTimes
	}
	r.weekday = m.first(2)
	r.whichWeek = m.first(1)
	if m.has(3) {
		if !strings.HasSuffix(m.text(3), "week") {
			return errNoMatch // Only English puts it last, as in "Monday next week".
		}
		r.whichWeek = m.first(3)
	}
	return nil
}

// day returns the day that the text means. A date wins over a word for the same day.
func (r *reading) day(now time.Time) (found date, relative bool, err error) {
	switch {
	case r.date != nil && r.date.year != noYear:
		return *r.date, r.dateIsRelative, nil
	case r.date != nil:
		found, err = r.completeYear(now)
		return found, true, err
	case r.namedYear != nil:
		return date{}, false, errNoDate
	case r.namedDay != nil:
		return dateOf(now.AddDate(0, 0, r.namedDay.value)), true, nil
	case r.shift != nil && r.whichWeek != nil:
		return date{}, false, errManyTimes
	case r.shift != nil:
		return dateOf(now), true, nil
	case r.whichWeek != nil:
		return dateOf(now.AddDate(0, 0, r.daysToWeekday(now))), true, nil
	case r.weekday != nil:
		return date{}, false, errWhichWeek
	default: // a time of day that stands alone
		return dateOf(now), true, nil
	}
}

// completeYear gives the date the year that the text names, or else the nearest that fits its weekday.
func (r *reading) completeYear(now time.Time) (date, error) {
	found := *r.date
	if r.namedYear != nil {
		found.year = now.Year() + r.namedYear.value
		return found, nil
	}
	nearest := nearestYear(time.Month(found.month), found.day, now)
	for _, year := range []int{nearest, nearest - 1, nearest + 1} {
		found.year = year
		at := time.Date(year, time.Month(found.month), found.day, 0, 0, 0, 0, time.UTC)
		if r.weekday == nil || daysSinceMonday(at) == r.weekday.value {
			return found, nil
		}
	}
	return date{}, errNoSuchTime
}

// daysToWeekday counts from today. Weeks start on Monday, and "last Friday" is the latest one before today.
func (r *reading) daysToWeekday(now time.Time) int {
	days := r.weekday.value - daysSinceMonday(now)
	if r.whichWeek.class == lastOrNext && days*r.whichWeek.value > 0 {
		return days
	}
	return days + 7*r.whichWeek.value
}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// nearestYear gives a date without a year the one that puts it closest to now.
func nearestYear(month time.Month, day int, now time.Time) int {
	const halfYear = 183 * 24 * time.Hour
	ahead := time.Date(now.Year(), month, day, 0, 0, 0, 0, now.Location()).Sub(now)
	return now.Year() - int(ahead/halfYear)
}

// fullYear reads two digits as a year from 1950 to 2049, as RFC 5322 does.
func fullYear(year int) int { return 1950 + (year+50)%100 }
