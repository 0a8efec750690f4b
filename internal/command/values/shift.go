package values

import (
	"math"
	"strconv"
	"time"
)

// A shift is a distance from now, as in "3 hours ago". It is negative for the past.
type shift struct{ months, days, seconds float64 }

func (s *shift) add(count float64, unitSeconds int) {
	switch {
	case unitSeconds >= secondsPerMonth:
		s.months += count * float64(unitSeconds/secondsPerMonth)
	case unitSeconds >= secondsPerDay:
		s.days += count * float64(unitSeconds/secondsPerDay)
	default:
		s.seconds += count * float64(unitSeconds)
	}
}

// from applies the shift. Half a month is 15 days.
func (s *shift) from(now time.Time) time.Time {
	months, partOfMonth := math.Modf(s.months)
	days, partOfDay := math.Modf(s.days + 30*partOfMonth)
	seconds := math.Round(s.seconds + secondsPerDay*partOfDay)
	if months != 0 || days != 0 {
		now = addMonths(now, int(months)).AddDate(0, 0, int(days))
	}
	return now.Add(time.Duration(seconds) * time.Second)
}

// addMonths stays within the month that it reaches: a month before 31 March is the last day of February.
func addMonths(t time.Time, months int) time.Time {
	lastDay := time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return t.AddDate(0, months, min(0, lastDay-t.Day()))
}

// readShift reads counts of units, after "in" or before a word such as "ago".
func (r *reading) readShift(m match) error {
	if m.has(1) == m.has(3) {
		return errNoMatch
	}
	sign := 1.0
	if m.has(3) {
		sign = float64(m.value(3))
	}
	var total shift
	var count float64
	var lastUnit int
	tokens := m.group(2)
	for i, t := range tokens {
		switch t.class {
		case ',', '.':
		case half:
			count += 0.5
		case article:
			if count == 0 { // In "half an hour" it adds nothing.
				count = 1
			}
		case shortNumber, longNumber, fourDigits, numberWord:
			count = float64(t.value)
			if i > 0 && tokens[i-1].class == '.' {
				count, _ = strconv.ParseFloat(tokens[i-2].text+"."+t.text, 64)
			}
		default:
			// Units must get smaller. 3点前 and 2027年前 name a deadline, not a distance.
			if t.value == 0 || (lastUnit > 0 && t.value >= lastUnit) || count > maxCount(t) {
				return errNoMatch
			}
			total.add(sign*count, t.value)
			lastUnit = t.value
			count = 0
		}
	}
	total.add(sign*count, lastUnit) // the half of "an hour and a half"
	return r.setShift(m, total)
}

// maxCount is the largest count of a unit that is taken for a distance.
func maxCount(unit token) float64 {
	if unit.value == secondsPerYear {
		return 999
	}
	return 99999
}

func (r *reading) readJustNow(m match) error { return r.setShift(m, shift{}) }

func (r *reading) setShift(m match, s shift) error {
	if r.date != nil && m.first(0).bracketed {
		return nil // It repeats the date, as in "2 Jan 2027 (3 days ago)".
	}
	if r.shift != nil {
		return errManyTimes
	}
	r.shift = &s
	return nil
}
