package batch

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/recrawl/recrawl/internal/base/duration"
)

// A Schedule gives the slots of a spider. robfig/cron reads the fields and finds
// the next match; daylight saving and @every are settled here, since cron skips
// or repeats a slot when the clocks change and counts from the process's start.
type Schedule struct {
	spec  string
	zone  *time.Location
	every time.Duration
	cron  *cron.SpecSchedule
}

var (
	cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	// sundayLast matches Sunday written as 7 or at the end of a range.
	sundayLast = regexp.MustCompile(`(?i)^(?:7|(\w+)-(?:7|sun)(?:/(\d+))?)$`)
)

// ParseSchedule reads five cron fields (six with seconds first), a descriptor
// such as "@weekly", or "@every 7d".
func ParseSchedule(spec string, zone *time.Location) (*Schedule, error) {
	s := &Schedule{spec: strings.Join(strings.Fields(spec), " "), zone: zone}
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

	fields := strings.Fields(s.spec)
	if len(fields) >= 5 {
		fields[len(fields)-1] = sundayFirst(fields[len(fields)-1])
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf(`%w; a schedule is like "0 3 * * MON", "@weekly" or "@every 7d"`, err)
	}
	s.cron = parsed.(*cron.SpecSchedule)
	if s.Next(time.Time{}, time.Now()).IsZero() {
		return nil, fmt.Errorf("%q names a day that never comes", spec)
	}
	return s, nil
}

// sundayFirst spells out the weekdays that reach Sunday as day 7.
func sundayFirst(weekdays string) string {
	const names = "sunmontuewedthufrisat"
	parts := strings.Split(weekdays, ",")
	for i, part := range parts {
		match := sundayLast.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		first, step := 7, 1
		if at := strings.Index(names, strings.ToLower(match[1])); len(match[1]) == 3 && at%3 == 0 && at > 0 {
			first = at / 3
		} else if _, err := fmt.Sscan(match[1], &first); match[1] != "" && (err != nil || first > 7) {
			continue
		}
		_, _ = fmt.Sscan(match[2], &step) // without one, the step stays 1
		var days []string
		for day := first; day <= 7 && step > 0; day += step {
			days = append(days, fmt.Sprint(day%7))
		}
		parts[i] = strings.Join(days, ",")
	}
	return strings.Join(parts, ",")
}

func (s *Schedule) String() string { return s.spec }

// identity changes when the slots do.
func (s *Schedule) identity() string {
	if s == nil {
		return ""
	}
	return s.spec + " " + s.zone.String()
}

// Next returns the first slot after a time, or zero if there is none. @every
// counts from anchor.
func (s *Schedule) Next(anchor, after time.Time) time.Time {
	const day, allHours = 24 * time.Hour, 1<<24 - 1
	after = after.In(s.zone)
	switch {
	case s.cron == nil && s.every%day != 0:
		return anchor.Add((max(0, after.Sub(anchor))/s.every + 1) * s.every).In(s.zone)
	case s.cron != nil && s.cron.Hour&allHours == allHours:
		// What runs every hour also runs in the hour that comes twice.
		return s.cron.Next(after)
	}
	for wall := wallClock(after); ; {
		if s.cron != nil {
			wall = s.cron.Next(wall)
		} else {
			start := wallClock(anchor.In(s.zone))
			wall = start.Add((max(0, wall.Sub(start))/s.every + 1) * s.every)
		}
		if wall.IsZero() {
			return wall
		}
		if slot := firstInstant(wall, s.zone); slot.After(after) {
			return slot
		}
	}
}

// wallClock returns what the clock shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// firstInstant returns when the zone's clock first shows wall or a later time.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	for at := wall.Add(-24 * time.Hour).In(zone); ; {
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
