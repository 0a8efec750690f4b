package values

// A clock is a time of day as it is written, before its period is applied.
type clock struct {
	hour, minute, second, nanosecond int
	isTimestamp                      bool // it has seconds, or ISO 8601's T
	isNamed                          bool // it is noon or midnight
}

// A period is a part of the day.
type period int

const (
	noPeriod period = iota
	am
	morning
	midday
	pm
	afternoon
	night
)

func (r *reading) setClock(m match, c clock) error {
	if r.clock != nil {
		return errManyTimes
	}
	// 24:00 is the end of a day, and 60 is a leap second.
	pastEndOfDay := c.hour > 24 || (c.hour == 24 && c.minute > 0)
	if pastEndOfDay || c.minute > 59 || c.second > 60 {
		return errNoSuchTime
	}
	r.clock = &c
	r.clockEnd = r.at + m.length()
	return nil
}

// readClock reads a match whose groups are a T, the hour, the minute, the second and its fraction.
func (r *reading) readClock(m match) error {
	return r.setClock(m, clock{
		hour: m.value(2), minute: m.value(3), second: m.value(4), nanosecond: nanoseconds(m.text(5)),
		isTimestamp: m.has(1) || m.has(4),
	})
}

// readMinutesPast reads "half past 3".
func (r *reading) readMinutesPast(m match) error {
	return r.setClock(m, clock{hour: m.value(2), minute: m.value(1)})
}

// readNamedHour reads noon and midnight, with or without a 12 before them.
func (r *reading) readNamedHour(m match) error {
	if (m.has(1) && m.value(1) != 12) || m.value(2) != 0 {
		return errNoMatch
	}
	return r.setClock(m, clock{hour: m.value(3), isNamed: true})
}

func (r *reading) readPeriod(m match) error {
	word := m.first(0)
	if word.class == meridiem && !r.followsClock() {
		return errNoMatch
	}
	if word.class == partOfDay && r.startsName() {
		return errNoMatch
	}
	if r.followsClock() {
		r.clockEnd = r.at + m.length()
	}
	return r.setPeriod(word.period)
}

// setPeriod lets two periods stand together if they agree, as in "tonight at 8pm".
func (r *reading) setPeriod(p period) error {
	if r.period != noPeriod && p != noPeriod && (r.period >= pm) != (p >= pm) {
		return errTwoClocks
	}
	if r.period == noPeriod || p == am || p == pm {
		r.period = p
	}
	return nil
}

// timeOfDay returns the clock with its period applied, or midnight if there is none.
func (r *reading) timeOfDay() (clock, error) {
	if r.clock == nil && r.period != noPeriod {
		return clock{}, errUnreadClock
	}
	if r.clock == nil {
		return clock{}, nil
	}
	c := *r.clock
	isMorning := r.period == am || r.period == morning
	switch {
	case r.period == night && (c.hour == 12 || (c.isNamed && c.hour == 0)):
		c.hour = 24
	case r.period == night && c.hour < 5, r.period == morning && c.hour == 12, isMorning && c.hour > 12:
		return c, errTwoClocks
	case r.period >= pm && c.hour < 12, r.period == midday && c.hour < 3:
		c.hour += 12
	case r.period == am && c.hour == 12:
		c.hour = 0
	}
	return c, nil
}
