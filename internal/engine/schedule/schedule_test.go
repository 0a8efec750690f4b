package schedule_test

import (
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestSlots(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	testenv.Check(t, err)
	for _, test := range []struct {
		spec, from string
		want       []string
	}{
		{"30 2 * * 0", "2027-03-08T00:00:00-05:00", []string{"03-14 03:00 -04", "03-21 02:30 -04"}},
		{"0,30 2 * * *", "2027-03-14T00:00:00-05:00", []string{"03-14 03:00 -04", "03-15 02:00 -04"}},
		{"30 1 * * 0", "2027-11-01T00:00:00-04:00", []string{"11-07 01:30 -04", "11-14 01:30 -05"}},
		{"30 1 * * *", "2027-11-07T01:10:00-05:00", []string{"11-08 01:30 -05"}},
		{"30 * * * *", "2027-11-07T01:00:00-04:00", []string{"11-07 01:30 -04", "11-07 01:30 -05", "11-07 02:30 -05"}},
		{"@every 7d", "2027-03-08T03:00:00-05:00", []string{"03-15 03:00 -04", "03-22 03:00 -04"}},
		{"@every 90m", "2027-03-14T01:00:00-05:00", []string{"03-14 03:30 -04", "03-14 05:00 -04"}},
		{"0 3 L * *", "2028-01-31T04:00:00-05:00", []string{"02-29 03:00 -05", "03-31 03:00 -04", "04-30 03:00 -04"}},
		{"0 0 3 1,l-1 * ?", "2027-02-02T00:00:00-05:00", []string{"02-27 03:00 -05", "03-01 03:00 -05", "03-30 03:00 -04"}},
		{"0 3 * * MON#2", "2027-01-01T00:00:00-05:00", []string{"01-11 03:00 -05", "02-08 03:00 -05", "03-08 03:00 -05"}},
		{"30 2 * * SUN#2", "2027-03-01T00:00:00-05:00", []string{"03-14 03:00 -04", "04-11 02:30 -04"}},
		{"30 1 * * 7#1", "2027-11-01T00:00:00-04:00", []string{"11-07 01:30 -04", "12-05 01:30 -05"}},
		{"30 * * * 0#1", "2027-11-01T00:00:00-04:00", []string{"11-07 00:30 -04", "11-07 01:30 -04", "11-07 01:30 -05"}},
		{"0 3 * * 5L,fril,1#1", "2027-01-05T00:00:00-05:00", []string{"01-29 03:00 -05", "02-01 03:00 -05", "02-26 03:00 -05"}},
		{"0 3 L * SAT-SUN", "2027-03-28T04:00:00-04:00", []string{"03-31 03:00 -04", "04-03 03:00 -04", "04-04 03:00 -04"}},
		{"0 3 * FEB MON#5", "2027-01-01T00:00:00-05:00", []string{"02-29 03:00 -05"}},
		{"@weekly", "2027-01-01T00:00:00-05:00", []string{"01-03 00:00 -05"}},
		{"0 3 * * 7", "2027-01-01T00:00:00-05:00", []string{"01-03 03:00 -05", "01-10 03:00 -05"}},
		{"0 3 * * sat-SUN", "2027-01-01T04:00:00-05:00", []string{"01-02 03:00 -05", "01-03 03:00 -05", "01-09 03:00 -05"}},
		{"0 3 * * 1-7/3", "2027-01-01T04:00:00-05:00", []string{"01-03 03:00 -05", "01-04 03:00 -05", "01-07 03:00 -05"}},
	} {
		t.Run(test.spec, func(t *testing.T) {
			schedule, err := schedule.Parse(test.spec, newYork)
			testenv.Check(t, err)
			anchor, err := time.Parse(time.RFC3339, test.from)
			testenv.Check(t, err)
			var got []string
			for slot := schedule.Next(anchor, anchor); len(got) < len(test.want); slot = schedule.Next(anchor, slot) {
				got = append(got, slot.Format("01-02 15:04 -07"))
			}
			testenv.Equal(t, got, test.want)
		})
	}
}

func TestBadSchedulesSayWhy(t *testing.T) {
	for spec, want := range map[string]string{
		"0 0 30 2 *": "never comes", "@every 0s": "at least 1s", "@every week": "not a duration", "CRON_TZ=UTC": "timezone key",
		"0 3 * * MON#6": "#1 to #5", "0 3 * * L": "FRIL", "0 3 * * 8L": "FRIL", "0 3 L-30 2 *": "never comes", "0 3 L,32 * *": "above maximum",
		"@every 1M": "minutes or months", "weekly": "@weekly", "": "@weekly", "0 25 * * *": "above maximum", "0 3 * * 8": "above maximum",
	} {
		_, err := schedule.Parse(spec, time.UTC)
		testenv.Contains(t, err, want)
	}
}
