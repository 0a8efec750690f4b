package schedule

import (
	"fmt"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

var midnight = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

func hour(h float64) time.Time { return midnight.Add(time.Duration(h * float64(time.Hour))) }

// describe gives each missed slot and the opened one by its hour.
func describe(step state.CalendarStep) (fates []string) {
	for _, missed := range step.Missed {
		fates = append(fates, fmt.Sprint(missed.Slot.Hour(), ": ", missed.Why))
	}
	if !step.Open.IsZero() {
		fates = append(fates, fmt.Sprint(step.Open.Hour(), ": opened"))
	}
	return fates
}

func TestWhatBecomesOfSlots(t *testing.T) {
	hourly, err := Parse("@hourly", time.UTC)
	testenv.Check(t, err)
	for name, test := range map[string]struct {
		policy   Policy
		calendar state.Calendar
		at       moment
		want     []string
		waiting  time.Time
	}{
		"none has come":       {at: moment{now: hour(0.9)}},
		"on time":             {at: moment{now: hour(1)}, want: []string{"1: opened"}},
		"late":                {at: moment{now: hour(1.5)}, want: []string{"1: " + whyDown}},
		"before serve began":  {at: moment{now: hour(1.01), servingSince: hour(1.005)}, want: []string{"1: " + whyDown}},
		"caught up":           {policy: Policy{CatchUp: true}, at: moment{now: hour(2.5)}, want: []string{"1: " + whyDown, "2: opened"}},
		"waits":               {at: moment{now: hour(1), batchRunning: true}, waiting: hour(1)},
		"skips":               {policy: Policy{SkipOverlap: true}, at: moment{now: hour(1), batchRunning: true}, want: []string{"1: " + whyOverlap}},
		"only one waits":      {calendar: state.Calendar{Waiting: hour(0)}, at: moment{now: hour(1), batchRunning: true}, want: []string{"1: " + whyWaiting}, waiting: hour(0)},
		"the wait ends":       {calendar: state.Calendar{Waiting: hour(0)}, at: moment{now: hour(0.5)}, want: []string{"0: opened"}},
		"paused":              {calendar: state.Calendar{Waiting: hour(0), PausedAt: hour(0.5)}, at: moment{now: hour(1)}, want: []string{"0: " + WhyPaused, "1: " + WhyPaused}},
		"resumed in downtime": {calendar: state.Calendar{PausedAt: hour(0.5), ResumedAt: hour(1.5)}, at: moment{now: hour(2)}, want: []string{"1: " + WhyPaused, "2: opened"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.policy.Schedule = hourly
			adopt(&test.calendar, hourly, midnight)
			testenv.Equal(t, describe(test.policy.advance(&test.calendar, test.at)), test.want)
			testenv.Equal(t, test.calendar.Waiting, test.waiting)
		})
	}
}

func TestALongDowntimeIsWorkedOffInShortSteps(t *testing.T) {
	hourly, err := Parse("@hourly", time.UTC)
	testenv.Check(t, err)
	policy := Policy{Schedule: hourly, CatchUp: true}
	var calendar state.Calendar
	adopt(&calendar, hourly, midnight)
	first := policy.advance(&calendar, moment{now: hour(1500)})
	second := policy.advance(&calendar, moment{now: hour(1500)})
	testenv.Equal(t, []int{len(first.Missed), len(second.Missed)}, []int{slotsPerStep, 499})
	testenv.Equal(t, []time.Time{first.Open, second.Open}, []time.Time{{}, hour(1500)})
}

func TestAnEditedScheduleStartsFromNow(t *testing.T) {
	hourly, err := Parse("@hourly", time.UTC)
	testenv.Check(t, err)
	calendar := state.Calendar{Schedule: "@daily UTC", Last: midnight}
	testenv.Equal(t, describe(Policy{Schedule: hourly, CatchUp: true}.advance(&calendar, moment{now: hour(5.5)})), nil)
	testenv.Equal(t, nextSlot(&calendar, hourly), hour(6))
}
