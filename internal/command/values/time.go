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
	epoch       = regexp.MustCompile(`^(\d{9,10})(?:\.(\d{1,9}))?$|^(\d{10})(\d{3}|\d{6}|\d{9})$`)
	compactDate = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(Z|[+-]\d{4})?|(\d\d)(\d\d))?$`)

	yearFirst  = regexp.MustCompile(`(?:^|\D)(\d{4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,2})(?:$|\D)`)
	yearLast   = regexp.MustCompile(`(?:^|\D)(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})(?:$|\D)`)
	dayMonth   = regexp.MustCompile(`(?i)\b(\d{1,2})(?:st|nd|rd|th)?[-\s.]*(?:of )?` + monthName + `[-\s.,]*(\d{4}|\d{2})\b`)
	monthDay   = regexp.MustCompile(`(?i)\b` + monthName + `[-\s.]*(\d{1,2})(?:st|nd|rd|th)?[\s,]+(\d{4})\b`)
	yearless   = regexp.MustCompile(`^[^\d年]*(\d{1,2})\s*月\s*(\d{1,2})\s*[日号]\D*$`)
	namedDay   = regexp.MustCompile(`(?i)大前天|前天|昨天|昨日|今天|今日|明天|后天|\b(?:today|yesterday|tomorrow)\b`)
	daysByName = map[string]int{"大前天": -3, "前天": -2, "昨天": -1, "昨日": -1, "yesterday": -1, "明天": 1, "tomorrow": 1, "后天": 2}
)

const monthName = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`

// Time returns the instant that a text shows, in now's zone, which is also that
// of a text that names none. Relative says that the answer depends on now.
func Time(text string, now time.Time) (at time.Time, relative bool, err error) {
	if len(text) > maxText {
		return at, false, errTooLong
	}
	text = plain(text)
	if m := epoch.FindStringSubmatch(text); m != nil {
		return time.Unix(int64(atoi(m[1]+m[3])), int64(nanoseconds(m[2]+m[4]))).In(now.Location()), false, nil
	}
	if m := compactDate.FindStringSubmatch(text); m != nil {
		if text = m[1] + "-" + m[2] + "-" + m[3]; m[4]+m[8] != "" {
			text += "T" + m[4] + m[8] + ":" + m[5] + m[9] + strings.TrimSuffix(":"+m[6], ":") + m[7]
		}
	}
	if at, ok := timeAgo(text, now); ok {
		return at, true, nil
	}

	clock, rest, err := cutClock(text, now)
	if err != nil {
		return at, false, err
	}
	year, month, day, relative, err := findDate(rest, now)
	if err != nil {
		return at, false, err
	}
	if date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC); date.Day() != day || int(date.Month()) != month || year < 1 {
		return at, false, errNoSuchTime
	}
	at = time.Date(year, time.Month(month), day, clock.hour, clock.minute, clock.second, clock.nanosecond, clock.zone)
	return at.In(now.Location()), relative, nil
}

func findDate(text string, now time.Time) (year, month, day int, relative bool, err error) {
	for _, pattern := range []*regexp.Regexp{yearFirst, yearLast, dayMonth, monthDay} {
		at := pattern.FindStringSubmatchIndex(text)
		if at == nil {
			continue
		}
		a, b, c := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		if pattern.MatchString(text[at[7]:]) {
			return 0, 0, 0, false, errManyTimes
		}
		switch {
		case pattern == yearFirst:
			return atoi(a), atoi(b), atoi(c), false, nil
		case pattern == dayMonth:
			return fullYear(c), monthNumber(b), atoi(a), false, nil
		case pattern == monthDay:
			return atoi(c), monthNumber(a), atoi(b), false, nil
		case atoi(a) != atoi(b) && max(atoi(a), atoi(b)) <= 12:
			return 0, 0, 0, false, errDayOrMonth
		default:
			return atoi(c), min(atoi(a), atoi(b)), max(atoi(a), atoi(b)), false, nil
		}
	}
	if m := yearless.FindStringSubmatch(text); m != nil {
		return nearestYear(time.Month(atoi(m[1])), atoi(m[2]), now), atoi(m[1]), atoi(m[2]), true, nil
	}
	if name := namedDay.FindString(text); name != "" {
		date := now.AddDate(0, 0, daysByName[strings.ToLower(name)])
		return date.Year(), int(date.Month()), date.Day(), true, nil
	}
	return 0, 0, 0, false, errNoDate
}

// nearestYear gives a date without a year the one that puts it closest to now.
func nearestYear(month time.Month, day int, now time.Time) int {
	const halfYear = 183 * 24 * time.Hour
	return now.Year() - int(time.Date(now.Year(), month, day, 0, 0, 0, 0, now.Location()).Sub(now)/halfYear)
}

func monthNumber(name string) int {
	return 1 + strings.Index("jan feb mar apr may jun jul aug sep oct nov dec", strings.ToLower(name))/4
}

// fullYear reads two digits as RFC 5322 does.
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

func nanoseconds(fraction string) int { return atoi((fraction + "000000000")[:9]) }

var (
	justNow = regexp.MustCompile(`(?i)^\D*(?:刚刚|剛剛|刚才|just now)\D*$`)
	ago     = regexp.MustCompile(`(?i)^[^\d一二两三四五六七八九十百半几数]*?(\d{1,4}|半|[一二两三四五六七八九十]|\ban?)\s*[个個]?\s*` +
		`(秒钟?|分钟|分鐘|分|小时|小時|天|日|周|週|星期|月|年|sec(?:ond)?|min(?:ute)?|h(?:ou)?r|h|day|d|week|month|year)s?\s*(?:[之以]?前|ago)\D*$`)
	secondsByUnit = map[string]int{
		"秒": 1, "sec": 1, "分": 60, "min": 60, "小": 3600, "h": 3600, "天": 86400, "日": 86400, "d": 86400,
		"周": 604800, "週": 604800, "星": 604800, "week": 604800,
	}
	countByWord = map[string]float64{"a": 1, "an": 1, "半": 0.5, "一": 1, "二": 2, "两": 2, "三": 3, "四": 4, "五": 5, "六": 6, "七": 7, "八": 8, "九": 9, "十": 10}
)

func timeAgo(text string, now time.Time) (time.Time, bool) {
	if now = now.Truncate(time.Second); justNow.MatchString(text) {
		return now, true
	}
	m := ago.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return now, false
	}
	count := float64(atoi(m[1])) + countByWord[m[1]]
	for prefix, seconds := range secondsByUnit {
		if strings.HasPrefix(m[2], prefix) {
			return now.Add(-time.Duration(count*float64(seconds)) * time.Second), true
		}
	}
	if m[2] == "年" || m[2] == "year" {
		count *= 12
	}
	// A month before 31 March is the last day of February.
	first := now.AddDate(0, 0, 1-now.Day()).AddDate(0, -int(count), 0)
	day := min(now.Day(), first.AddDate(0, 1, -1).Day())
	return first.AddDate(0, 0, day-1-int(30*(count-float64(int(count))))), true
}
