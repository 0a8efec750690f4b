package values

import (
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	justNow = regexp.MustCompile(`(?i)^\D*(?:刚刚|剛剛|刚才|just now)\D*$`)
	// ago captures the count and the unit of "3 hours ago" or 半个月前.
	ago = regexp.MustCompile(`(?i)^[^\d一二两三四五六七八九十百半几数]*?(\d{1,4}|半|[一二两三四五六七八九十]|\ban?)\s*[个個]?\s*` +
		`(秒钟?|分钟|分鐘|分|小时|小時|天|日|周|週|星期|月|年|sec(?:ond)?|min(?:ute)?|h(?:ou)?r|h|day|d|week|month|year)s?\s*(?:[之以]?前|ago)\D*$`)
	// secondsByUnit goes by how a unit starts. It lacks months and years, whose lengths vary.
	secondsByUnit = map[string]int{
		"秒": 1, "sec": 1, "分": 60, "min": 60, "小": 3600, "h": 3600, "天": 86400, "日": 86400, "d": 86400,
		"周": 604800, "週": 604800, "星": 604800, "week": 604800,
	}
	countByWord = map[string]float64{
		"a": 1, "an": 1, "半": 0.5,
		"一": 1, "二": 2, "两": 2, "三": 3, "四": 4, "五": 5, "六": 6, "七": 7, "八": 8, "九": 9, "十": 10,
	}
)

// timeAgo reads a text such as "3 hours ago", and reports whether it is one.
func timeAgo(text string, now time.Time) (time.Time, bool) {
	now = now.Truncate(time.Second)
	if justNow.MatchString(text) {
		return now, true
	}
	match := ago.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return now, false
	}
	count, isWord := countByWord[match[1]]
	if !isWord {
		count = float64(atoi(match[1]))
	}
	unit := match[2]
	for prefix, seconds := range secondsByUnit {
		if strings.HasPrefix(unit, prefix) {
			return now.Add(-time.Duration(count*float64(seconds)) * time.Second), true
		}
	}
	if unit == "年" || unit == "year" {
		count *= 12
	}
	return monthsBefore(now, count), true
}

// monthsBefore stays within the month that it reaches: a month before 31 March
// is the last day of February. Half a month is 15 days.
func monthsBefore(now time.Time, months float64) time.Time {
	whole, fraction := math.Modf(months)
	firstOfMonth := now.AddDate(0, 0, 1-now.Day()).AddDate(0, -int(whole), 0)
	lastDay := firstOfMonth.AddDate(0, 1, -1).Day()
	day := min(now.Day(), lastDay) - int(30*fraction)
	return firstOfMonth.AddDate(0, 0, day-1)
}
