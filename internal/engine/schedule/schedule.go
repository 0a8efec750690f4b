// Package schedule says when a spider's slots come, and gives each slot one batch
// or one slot_missed signal.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/recrawl/recrawl/internal/base/duration"
)

const day = 24 * time.Hour

// A Schedule gives the slots of a spider. robfig/cron reads the fields and finds
// the next match. Daylight saving and @every are settled here, since cron skips
// or repeats a slot when the clocks change, and counts from the process's start.
type Schedule struct {
	spec  string
	zone  *time.Location
	every time.Duration
	cron  *cron.SpecSchedule // nil for @every
	days  dayTest            // takes the place of cron's day fields, if they have L or #
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// Parse reads five cron fields (six with seconds first), a descriptor such as
// "@weekly", or "@every 7d". The day may be L, and a weekday MON#2 or FRIL.
func Parse(spec string, zone *time.Location) (*Schedule, error) {
	fields := strings.Fields(spec)
	s := &Schedule{spec: strings.Join(fields, " "), zone: zone}
	if strings.Contains(s.spec, "TZ=") {
		return nil, errors.New("a schedule takes its zone from the timezone key")
	}
	if interval, ok := strings.CutPrefix(s.spec, "@every "); ok {
		var err error
		if s.every, err = duration.Parse(interval); err == nil && s.every < time.Second {
			err = errors.New("@every needs at least 1s")
		}
		return s, err
	}

	if len(fields) >= 5 {
		fields[len(fields)-1] = sundayFirst(fields[len(fields)-1])
	}
	if err := s.readFields(fields); err != nil {
		return nil, fmt.Errorf(`%w; a schedule is like "0 3 * * MON", "@weekly" or "@every 7d"`, err)
	}
	if s.Next(time.Time{}, time.Now()).IsZero() {
		return nil, fmt.Errorf("%q names a day that never comes", spec)
	}
	return s, nil
}

func (s *Schedule) readFields(fields []string) (err error) {
	s.days, err = cutMonthDays(fields)
	if err != nil {
		return err
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return err
	}
	s.cron = parsed.(*cron.SpecSchedule)
	return nil
}

func (s *Schedule) String() string { return s.spec }

// Identity changes when the slots do. It is empty for nil.
func Identity(s *Schedule) string {
	if s == nil {
		return ""
	}
	return s.spec + " " + s.zone.String()
}

// Next returns the first slot after a time, or zero if there is none. @every
// counts from anchor.
func (s *Schedule) Next(anchor, after time.Time) time.Time {
	const allHours = 1<<24 - 1
	after = after.In(s.zone)
	switch {
	case s.cron == nil && s.every%day != 0:
		return s.nextMultiple(anchor, after).In(s.zone)
	case s.cron != nil && s.cron.Hour&allHours == allHours:
		// What runs every hour also runs in the hour that comes twice.
		return s.nextMatch(after)
	}
	// Any other schedule goes by what the clock on the wall shows.
	wall := wallClock(after)
	for {
		if s.cron != nil {
			wall = s.nextMatch(wall)
		} else {
			wall = s.nextMultiple(wallClock(anchor.In(s.zone)), wall)
		}
		if wall.IsZero() {
			return wall
		}
		if slot := firstInstant(wall, s.zone); slot.After(after) {
			return slot
		}
	}
}

// nextMultiple returns the first time after another that is a whole number of intervals from start.
func (s *Schedule) nextMultiple(start, after time.Time) time.Time {
	passed := max(0, after.Sub(start)) / s.every
	return start.Add((passed + 1) * s.every)
}

// wallClock returns what the clock shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// firstInstant returns when the zone's clock first shows wall or a later time.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	at := wall.Add(-day).In(zone)
	for {
		_, offset := at.Zone()
		start, end := at.ZoneBounds()
		instant := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if instant.Before(start) {
			return start
		}
		if end.IsZero() || instant.Before(end) {
			return instant
		}
		at = end
	}
}
