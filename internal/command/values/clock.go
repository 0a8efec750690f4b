package values

import (
	"regexp"
	"strings"
	"time"
)

type clock struct {
	hour, minute, second, nanosecond int
	zone                             *time.Location
}

var clockPattern = regexp.MustCompile(`(T|凌晨|早上|上午|中午|下午|傍晚|晚上)?\s*(\d{1,2})` +
	`(?::(\d{2})(?::(\d{2})(?:[.,](\d{1,9}))?)?|[时点](?:(\d{1,2}|半)分?(?:(\d{1,2})秒)?)?)` +
	`(?:\s*([AaPp])\.?[Mm]\b\.?)?` +
	`(?:(\s*)(?:(GMT|UTC)?([+-])(\d{1,2})(:?)(\d{2})?\b|\(?([A-Z]{1,4}T|UTC?|Z|MSK)\b))?`)

var (
	bareHour   = regexp.MustCompile(`(^|[^:.\d])(\d{1,2})( ?[AaPp]\.?[Mm]\b)`)
	periodLast = regexp.MustCompile(`(\d{1,2}:[\d:]+) ?([上下]午)`)
	// unreadClock matches what says more of the time or its zone than was understood.
	unreadClock = regexp.MustCompile(`[上中下]午|早上|晚上|傍晚|凌晨|[一二两三四五六七八九十]点|[一三]刻|(?:美|欧|太平洋|当地|东京|伦敦|纽约)\p{Han}{0,3}时间|(?i:\d ?[ap]\.?m\b|\b(?:noon|midnight|eastern|pacific|central)\b)`)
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
	c.zone = now.Location()
	text = periodLast.ReplaceAllString(bareHour.ReplaceAllString(text, "$1$2:00$3"), "$2$1")
	m := clockPattern.FindStringSubmatch(text)
	if rest = text; m != nil {
		rest = strings.Replace(text, m[0], " ", 1)
	}
	switch {
	case clockPattern.MatchString(rest):
		return c, rest, errManyTimes
	case unreadClock.MatchString(rest):
		return c, rest, errUnreadClock
	case m == nil:
		return c, rest, nil
	}
	period, meridiem := m[1], strings.ToLower(m[8])
	c.hour, c.minute, c.second, c.nanosecond = atoi(m[2]), atoi(m[3]+m[6]), atoi(m[4]+m[7]), nanoseconds(m[5])
	if m[6] == "半" {
		c.minute = 30
	}
	switch afternoon := meridiem == "p" || period == "下午" || period == "傍晚" || period == "晚上" || period == "中午" && c.hour < 3; {
	case period == "晚上" && c.hour < 5, period == "上午" && c.hour == 12:
		return c, rest, errTwoClocks
	case period == "晚上" && c.hour == 12:
		c.hour = 24
	case afternoon && c.hour < 12:
		c.hour += 12
	case (meridiem == "a" || period == "凌晨") && c.hour == 12:
		c.hour = 0
	case c.hour > 24 || c.hour == 24 && c.minute > 0:
		return c, rest, errNoSuchTime
	}
	if c.minute > 59 || c.second > 60 {
		return c, rest, errNoSuchTime
	}

	base, sign, hours, colon, minutes, name := m[10], m[11], atoi(m[12]), m[13], atoi(m[14]), m[15]
	switch ownName, _ := now.Zone(); {
	case sign == "-" && colon != "" && base == "" && period != "T" && m[4] == "", hours > 14:
		return c, rest, errManyTimes // 10:00-12:00 is a span, not an offset
	case sign != "":
		c.zone = time.FixedZone("", atoi(sign+"1")*(hours*3600+minutes*60))
	case name != "" && (name != "CST" || ownName != name):
		offset, known := hoursByZone[name]
		if !known && name != ownName {
			return c, rest, errUnknownZone
		} else if known {
			c.zone = time.FixedZone(name, offset*3600)
		}
	}
	return c, rest, nil
}
