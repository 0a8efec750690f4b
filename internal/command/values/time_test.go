package values

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

var now = time.Date(2027, time.March, 31, 12, 0, 0, 0, time.FixedZone("CST", 8*3600))

const shown = "2006-01-02 15:04:05.999"

func TestTime(t *testing.T) {
	for relative, tests := range map[bool]map[string]string{
		false: {
			"Sat, 02 Jan 2027 01:00:00 GMT": "2027-01-02 09:00:00", "02 Jan 27 01:00 EST": "2027-01-02 14:00:00", "2027-01-02T01:00:00.5Z": "2027-01-02 09:00:00.5",
			"2027-01-02T10:00-05:00": "2027-01-02 23:00:00", "Sat Jan 02 10:00:00 +0800 2027": "2027-01-02 10:00:00", "2027-01-02 10:00:00 CST": "2027-01-02 10:00:00",
			"1798851600": "2027-01-02 09:00:00", "1798851600123": "2027-01-02 09:00:00.123", "20270102": "2027-01-02 00:00:00", "20270102T010000Z": "2027-01-02 09:00:00",
			"2027年1月2日": "2027-01-02 00:00:00", "发布时间：２０２７年01月02日 下午3点半 来源": "2027-01-02 15:30:00", "2027/1/2 12:05 AM": "2027-01-02 00:05:00",
			"2027-01-02 3:04:05 下午":       "2027-01-02 15:04:05",
			"January 2nd, 2027 at 3:04pm": "2027-01-02 15:04:00", "13/02/2027": "2027-02-13 00:00:00", "2027.01.02": "2027-01-02 00:00:00",
		},
		true: {
			"3小时前": "2027-03-31 09:00:00", "半小时前": "2027-03-31 11:30:00", "更新于 2 天前": "2027-03-29 12:00:00", "1个月前": "2027-02-28 12:00:00", "刚刚": "2027-03-31 12:00:00",
			"yesterday at 3pm": "2027-03-30 15:00:00", "12月31日": "2026-12-31 00:00:00", "5月1日": "2027-05-01 00:00:00",
			"10:04am": "2027-03-31 10:04:00", "12:30 a.m.": "2027-03-31 00:30:00", "下午3点半": "2027-03-31 15:30:00",
			"an hour ago": "2027-03-31 11:00:00", "昨天 08:30": "2027-03-30 08:30:00", "1月2日 10:00": "2027-01-02 10:00:00", "yesterday": "2027-03-30 00:00:00",
		},
	} {
		for text, want := range tests {
			if got, isRelative, err := Time(text, now); got.Format(shown) != want || isRelative != relative {
				t.Errorf("%q: got %v, %v, %v; want %s", text, got, isRelative, err, want)
			}
		}
	}
	for text, want := range map[string]error{
		"2027-01-02 晚上1点": errTwoClocks, "2027-01-02 上午12:30": errTwoClocks,
		"01/02/2027": errDayOrMonth, "2027-02-30": errNoSuchTime, "2027-01-02 25:00": errNoSuchTime, "2027-01-02 10:00 IST": errUnknownZone,
		"2027-01-02 至 2027-01-09": errManyTimes, "2027-01-02 10:00-12:00": errManyTimes, "10:00": errBareClock, "2027": errNoDate,
		"mardi 10:04am": errNoDate, "下午": errNoDate,
	} {
		if got, _, err := Time(text, now); !errors.Is(err, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestLayout(t *testing.T) {
	for _, source := range []string{"%d/%m/%Y", "DD/MM/YYYY", "02/01/2006"} {
		layout, err := ParseLayout(source)
		testenv.Check(t, err)
		got, _, err := layout.Time("01/02/2027", now)
		testenv.Check(t, err)
		testenv.Equal(t, got.Format(time.RFC3339), "2027-02-01T00:00:00+08:00")
		_, _, err = layout.Time("2027-02-01", now)
		testenv.Contains(t, err, "layout")
	}
	_, err := ParseLayout("dmy")
	testenv.Contains(t, err, "not a layout")
}

func TestAnInstantReadsBackHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	withZone := []string{time.RFC3339, time.RFC1123Z, time.RubyDate, "20060102T150405-0700"}
	local := []string{time.DateTime, time.ANSIC, "2006年1月2日 15时04分05秒", "Jan 2, 2006 3:04:05 PM", "2 January 2006, 15:04:05", "2006/1/2 15:04:05"}
	for range 3000 {
		want := time.Unix(1e9+random.Int64N(2e9), 0).In(now.Location())
		elsewhere := want.In(time.FixedZone("", (random.IntN(48)-22)*1800))
		for _, text := range []string{elsewhere.Format(withZone[random.IntN(len(withZone))]), want.Format(local[random.IntN(len(local))]), strconv.FormatInt(want.Unix(), 10)} {
			if got, _, err := Time(text, now); !got.Equal(want) {
				t.Fatalf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func FuzzTime(f *testing.F) {
	f.Add("2027年1月2日 下午3:04:05.6 GMT+8")
	f.Add("3 hours ago")
	f.Fuzz(func(t *testing.T, text string) {
		at, _, err := Time(text, now)
		if err != nil || at.Year() < 1 || at.Year() > 9999 {
			return
		}
		if again, _, err := Time(at.Format(time.RFC3339Nano), now); !again.Equal(at) {
			t.Fatalf("%q gave %v, which reads back as %v, %v", text, at, again, err)
		}
	})
}
