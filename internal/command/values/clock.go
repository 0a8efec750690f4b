package values

import (
	"regexp"
	"strings"
	"time"
)

// A clock is a time of day in a zone.
type clock struct {
	hour, minute, second, nanosecond int
	zone                             *time.Location
}

// clockPattern matches a time of day and its zone. See clockText for its groups.
var clockPattern = regexp.MustCompile(`(T|凌晨|早上|上午|中午|下午|傍晚|晚上)?\s*(\d{1,2})` +
	`(?::(\d{2})(?::(\d{2})(?:[.,](\d{1,9}))?)?|[时点](?:(\d{1,2}|半)分?(?:(\d{1,2})秒)?)?)` +
	`(?:\s*([AaPp])\.?[Mm]\b\.?)?` +
	`(?:\s*(?:(GMT|UTC)?([+-])(\d{1,2})(:?)(\d{2})?\b|\(?([A-Z]{1,4}T|UTC?|Z|MSK)\b))?`)

// A clockText holds the groups of clockPattern. Any but hour may be empty.
type clockText struct {
	period                         string // ISO 8601's T, or a Chinese part of the day such as 下午
	hour, minute, second, fraction string
	chineseMinute, chineseSecond   string // as in 3点20分15秒
	meridiem                       string // "a" or "p"

	// An offset such as GMT+08:00 has these parts.
	offsetBase, offsetSign, offsetHours, offsetColon, offsetMinutes string
	zoneName                                                        string
}

func newClockText(match []string) clockText {
	return clockText{
		period: match[1],
		hour:   match[2], minute: match[3], second: match[4], fraction: match[5],
		chineseMinute: match[6], chineseSecond: match[7],
		meridiem:   strings.ToLower(match[8]),
		offsetBase: match[9], offsetSign: match[10], offsetHours: match[11], offsetColon: match[12], offsetMinutes: match[13],
		zoneName: match[14],
	}
}

// maxOffsetHours is the offset of the zone that is furthest from UTC.
const maxOffsetHours = 14

var (
	// bareHour matches 3pm, which cutClock rewrites as 3:00pm.
	bareHour = regexp.MustCompile(`(^|[^:.\d])(\d{1,2})( ?[AaPp]\.?[Mm]\b)`)
	// periodLast matches 3:00 下午, which cutClock rewrites as 下午3:00.
	periodLast = regexp.MustCompile(`(\d{1,2}:[\d:]+) ?([上下]午)`)
	// unreadClock matches what says more of the time or its zone than was understood.
	unreadClock = regexp.MustCompile(`[上中下]午|早上|晚上|傍晚|凌晨|[一二两三四五六七八九十]点|[一三]刻` +
		`|(?:美|欧|太平洋|当地|东京|伦敦|纽约)\p{Han}{0,3}时间` +
		`|(?i:\d ?[ap]\.?m\b|\b(?:noon|midnight|eastern|pacific|central)\b)`)
)

// hoursByZone holds the names of RFC 822 and other common ones that have a
// single meaning. CST is China's too, so the configured zone's own name wins.
var hoursByZone = map[string]int{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
}

// cutClock returns the time of day in a text, midnight if there is none, and the
// text without it.
func cutClock(text string, now time.Time) (c clock, rest string, err error) {
	rest = bareHour.ReplaceAllString(text, "$1$2:00$3")
	rest = periodLast.ReplaceAllString(rest, "$2$1")
	match := clockPattern.FindStringSubmatch(rest)
	if match != nil {
		rest = strings.Replace(rest, match[0], " ", 1)
	}
	switch {
	case clockPattern.MatchString(rest):
		return c, rest, errManyTimes
	case unreadClock.MatchString(rest):
		return c, rest, errUnreadClock
	case match == nil:
		return clock{zone: now.Location()}, rest, nil
	}
	c, err = newClockText(match).read(now)
	return c, rest, err
}

func (t clockText) read(now time.Time) (c clock, err error) {
	c.hour, err = t.hourOfDay()
	if err != nil {
		return c, err
	}
	c.minute = atoi(t.minute + t.chineseMinute)
	if t.chineseMinute == "半" {
		c.minute = 30
	}
	c.second = atoi(t.second + t.chineseSecond)
	c.nanosecond = nanoseconds(t.fraction)
	// 24:00 is the end of a day, and 60 is a leap second.
	writtenHour := atoi(t.hour)
	pastEndOfDay := writtenHour > 24 || (writtenHour == 24 && c.minute > 0)
	if pastEndOfDay || c.minute > 59 || c.second > 60 {
		return c, errNoSuchTime
	}
	c.zone, err = t.zone(now)
	return c, err
}

// hourOfDay applies am, pm or the Chinese part of the day to the hour.
func (t clockText) hourOfDay() (int, error) {
	const (
		beforeDawn = "凌晨"
		morning    = "上午"
		noon       = "中午"
		afternoon  = "下午"
		dusk       = "傍晚"
		night      = "晚上"
	)
	hour := atoi(t.hour)
	lateInDay := t.period == afternoon || t.period == dusk || t.period == night
	isPM := t.meridiem == "p" || lateInDay || (t.period == noon && hour < 3)
	switch {
	case t.period == night && hour < 5, t.period == morning && hour == 12:
		return 0, errTwoClocks
	case t.period == night && hour == 12:
		return 24, nil
	case isPM && hour < 12:
		return hour + 12, nil
	case (t.meridiem == "a" || t.period == beforeDawn) && hour == 12:
		return 0, nil
	default:
		return hour, nil
	}
}

// zone returns the zone that the text names, or else that of now.
func (t clockText) zone(now time.Time) (*time.Location, error) {
	if t.offsetSign != "" {
		return t.offsetZone()
	}
	ownName, _ := now.Zone()
	hours, known := hoursByZone[t.zoneName]
	switch {
	case t.zoneName == "CST" && ownName == "CST":
		return now.Location(), nil
	case known:
		return time.FixedZone(t.zoneName, hours*3600), nil
	case t.zoneName == "" || t.zoneName == ownName:
		return now.Location(), nil
	default:
		return nil, errUnknownZone
	}
}

func (t clockText) offsetZone() (*time.Location, error) {
	// 10:00-12:00 is a span, unless a T, seconds or GMT mark it as a timestamp.
	isTimestamp := t.period == "T" || t.second != "" || t.offsetBase != ""
	isSpan := t.offsetSign == "-" && t.offsetColon != "" && !isTimestamp
	hours := atoi(t.offsetHours)
	if isSpan || hours > maxOffsetHours {
		return nil, errManyTimes
	}
	seconds := hours*3600 + atoi(t.offsetMinutes)*60
	if t.offsetSign == "-" {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), nil
}
