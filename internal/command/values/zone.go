package values

import (
	"cmp"
	"strings"
	"sync"
	"time"
)

// maxOffsetHours is the offset of the zone that is furthest from UTC.
const maxOffsetHours = 14

// minutesByZone holds the names of RFC 822 and other common ones that have one usual meaning.
var minutesByZone = map[string]int{
	"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "EST": -300, "EDT": -240, "CST": -360, "CDT": -300, "MST": -420, "MDT": -360,
	"PST": -480, "PDT": -420, "AKST": -540, "AKDT": -480, "HST": -600, "BRT": -180, "WET": 0, "WEST": 60, "BST": 60,
	"CET": 60, "CEST": 120, "MEZ": 60, "MESZ": 120, "EET": 120, "EEST": 180, "MSK": 180, "WAT": 60, "SAST": 120, "EAT": 180,
	"PKT": 300, "WIB": 420, "ICT": 420, "HKT": 480, "SGT": 480, "PHT": 480, "AWST": 480, "JST": 540, "KST": 540,
	"ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780,
}

// locationByName gives the IANA name for an abbreviation in capitals, or for words in lower case.
var locationByName = func() map[string]string {
	byName := map[string]string{}
	for location, names := range map[string]string{
		"UTC":                 "utc,gmt,z,greenwich mean time,coordinated universal time,格林尼治时间,格林威治时间,协调世界时",
		"America/New_York":    "ET,eastern time,new york time,美东时间,美東時間,美国东部时间,纽约时间",
		"America/Chicago":     "CT,central time,美国中部时间,芝加哥时间",
		"America/Denver":      "MT,mountain time",
		"America/Los_Angeles": "PT,pacific time,美西时间,美国西部时间,太平洋时间,洛杉矶时间",
		"Etc/GMT+4":           "eastern daylight time",
		"Etc/GMT+5":           "eastern standard time,central daylight time",
		"Etc/GMT+6":           "central standard time,mountain daylight time",
		"Etc/GMT+7":           "mountain standard time,pacific daylight time",
		"Etc/GMT+8":           "pacific standard time",
		"Europe/London":       "london time,uk time,british summer time,伦敦时间,英国时间",
		"Europe/Paris":        "paris time,berlin time,central european time,巴黎时间,柏林时间,欧洲中部时间",
		"Europe/Moscow":       "moscow time,莫斯科时间",
		"Asia/Kolkata":        "india standard time,india time,印度时间",
		"Asia/Shanghai":       "beijing time,china standard time,北京时间,北京時間,中国标准时间",
		"Asia/Hong_Kong":      "hong kong time,香港时间,香港時間",
		"Asia/Taipei":         "台北时间,台北時間,台灣時間",
		"Asia/Singapore":      "singapore time,新加坡时间",
		"Asia/Tokyo":          "tokyo time,japan time,japan standard time,东京时间,日本时间,日本時間",
		"Asia/Seoul":          "korea time,首尔时间,韩国时间",
		"Australia/Sydney":    "sydney time,悉尼时间",
	} {
		for name := range strings.SplitSeq(names, ",") {
			byName[name] = location
		}
	}
	return byName
}()

// loadedLocations keeps each *time.Location by its name, since loading one reads a file.
var loadedLocations sync.Map

// zoneNamed returns the zone that a name stands for. A name that several zones
// share, such as CST or IST, means the zone of now if that goes by it.
func zoneNamed(name string, now time.Time) (*time.Location, error) {
	ownName, _ := now.Zone()
	minutes, isFixed := minutesByZone[name]
	if name == ownName && (!isFixed || name == "CST") {
		return now.Location(), nil
	}
	if isFixed {
		return time.FixedZone(name, 60*minutes), nil
	}
	iana := cmp.Or(locationByName[name], locationByName[strings.ToLower(name)])
	if cached, ok := loadedLocations.Load(iana); ok {
		return cached.(*time.Location), nil
	}
	if iana == "" {
		return nil, errUnknownZone
	}
	location, err := time.LoadLocation(iana)
	if err != nil {
		return nil, errUnknownZone
	}
	loadedLocations.Store(iana, location)
	return location, nil
}

// readZoneName reads a zone's name. After an offset, a name only repeats it.
func (r *reading) readZoneName(name string) error {
	if r.hasOffset {
		return nil
	}
	zone, err := zoneNamed(name, r.now)
	if err != nil {
		return err
	}
	if r.zone != nil && r.zone.String() != zone.String() {
		return errManyTimes
	}
	r.zone = zone
	return nil
}

// readOffset reads +08:00, -0500 or GMT+8.
func (r *reading) readOffset(m match) error {
	hasBase := m.has(1)
	if !hasBase && !r.followsClock() {
		return errNoMatch
	}
	hours := m.value(3)
	minutes := m.value(4)
	isPacked := len(m.text(3)) > 2
	if isPacked {
		minutes = hours % 100
		hours /= 100
	}
	isWest := m.first(2).class == '-'
	// 10:00-12:00 is a span, unless a T, seconds or GMT mark it as a timestamp.
	isSpan := isWest && !hasBase && !isPacked && !r.clock.isTimestamp
	if isSpan || hours > maxOffsetHours || minutes > 59 || r.hasOffset {
		return errManyTimes
	}
	if hasBase && minutesByZone[strings.ToUpper(m.text(1))] != 0 {
		return errUnknownZone
	}
	seconds := hours*3600 + minutes*60
	if isWest {
		seconds = -seconds
	}
	r.zone = time.FixedZone("", seconds)
	r.hasOffset = true
	return nil
}
