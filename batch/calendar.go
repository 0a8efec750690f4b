package batch

import (
	"context"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

const (
	calendarKey = "calendar"
	// lateAfter is how old a slot may be and still count as on time.
	lateAfter = time.Minute
	// slotsPerTick keeps one transaction short after a long downtime.
	slotsPerTick = 1000
	// missesKept is how many of the newest missed slots a Calendar lists.
	missesKept = 10
)

// A Calendar is where a spider stands in its schedule.
type Calendar struct {
	Schedule string
	// Anchor is when the schedule was first served. No slot lies before it.
	Anchor time.Time
	// Last is the newest slot that has a batch, waits for one or was missed.
	Last    time.Time
	Waiting time.Time
	Missed  []MissedSlot
	// The slots between these get no batch. ResumedAt is zero during a pause.
	PausedAt, ResumedAt time.Time
}

// WhyPaused is why the slots of a pause are missed.
const WhyPaused = "the schedule was paused"

// Paused reports whether the schedule is paused.
func (c *Calendar) Paused() bool { return !c.PausedAt.IsZero() && c.ResumedAt.IsZero() }

// SetPaused pauses or resumes a spider's schedule. A batch that is running goes
// on, and one can still be opened by hand.
func SetPaused(ctx context.Context, store Store, paused bool) error {
	_, err := change(ctx, store, func(l *ledger) error {
		calendar, _, err := getValue[Calendar](l, 0, calendarKey)
		if err != nil || calendar.Paused() == paused {
			return err
		}
		if calendar.ResumedAt = l.now; paused {
			calendar.PausedAt, calendar.ResumedAt = l.now, time.Time{}
		}
		return putValue(l, calendarKey, calendar)
	})
	return err
}

// A MissedSlot got no batch.
type MissedSlot struct {
	Slot time.Time
	Why  string
}

// ReadCalendar returns the calendar for a schedule: the stored one, or the one
// that serving it from now would start.
func ReadCalendar(ctx context.Context, store Store, schedule *Schedule, now time.Time) (Calendar, error) {
	return read(ctx, store, func(r Reader) (Calendar, error) {
		calendar, _, err := getCalendar(r, schedule, now)
		return calendar, err
	})
}

func getCalendar(r Reader, schedule *Schedule, now time.Time) (calendar Calendar, isNew bool, err error) {
	calendar, _, err = getValue[Calendar](r, 0, calendarKey)
	if isNew = calendar.Schedule != schedule.identity(); isNew {
		calendar.Schedule, calendar.Anchor, calendar.Last = schedule.identity(), now.Truncate(time.Second), now
	}
	return calendar, isNew, err
}

func nextSlot(r Reader, schedule *Schedule, now time.Time) (time.Time, error) {
	if schedule == nil {
		return time.Time{}, nil
	}
	calendar, _, err := getCalendar(r, schedule, now)
	return schedule.Next(calendar.Anchor, now), err
}

func (c *Calendar) next(schedule *Schedule) time.Time {
	if schedule == nil {
		return time.Time{}
	}
	return schedule.Next(c.Anchor, c.Last)
}

// Due reports whether a slot has come that has no batch yet.
func (c *Calendar) Due(schedule *Schedule, now time.Time) bool {
	return !c.Paused() && (!c.Waiting.IsZero() || isDue(c.next(schedule), now))
}

// Tick gives each slot up to now one batch or one slot_missed, however many
// processes call it. Started is when the caller began to serve. It returns the
// next slot, and whether it opened a batch.
func Tick(ctx context.Context, store Store, job *Job, started, now time.Time) (next time.Time, opened bool, err error) {
	due, err := read(ctx, store, func(r Reader) (bool, error) {
		calendar, isNew, err := getCalendar(r, job.Schedule, now)
		if next = calendar.next(job.Schedule); err != nil || isNew || isDue(next, now) {
			return true, err
		}
		if calendar.Waiting.IsZero() {
			return false, nil
		}
		newest, err := getRecord(r, Newest)
		return newest.State != Running, ignoreNoBatch(err)
	})
	if err != nil || !due {
		return next, false, err
	}

	var missed []MissedSlot
	_, err = change(ctx, store, func(l *ledger) error {
		calendar, _, err := getCalendar(l, job.Schedule, now)
		if err != nil {
			return err
		}
		missed = calendar.advance(job, l.record.State == Running, started, now)
		for _, miss := range missed {
			l.emit(extensions.Signal{Kind: extensions.SlotMissed, Status: &extensions.Status{Slot: miss.Slot, Reason: miss.Why}})
		}
		calendar.Missed = slices.Concat(calendar.Missed, missed)
		calendar.Missed = calendar.Missed[max(0, len(calendar.Missed)-missesKept):]
		next = calendar.next(job.Schedule)
		if opened = !calendar.Waiting.IsZero() && l.record.State != Running && !isDue(next, now); opened {
			if err := l.open(calendar.Waiting, job.Full, job.Incremental); err != nil {
				return err
			}
			calendar.Waiting = time.Time{}
		}
		return putValue(l, calendarKey, calendar)
	})
	if err == nil && len(missed) > 0 {
		last := missed[len(missed)-1]
		job.Log.Warn().Time("slot", last.Slot).Int("slots", len(missed)).Str("why", last.Why).Msg("slot missed")
	}
	return next, opened && err == nil, err
}

func isDue(slot, now time.Time) bool { return !slot.IsZero() && !slot.After(now) }

// advance settles the slots that are due, leaving at most one Waiting.
func (c *Calendar) advance(job *Job, running bool, started, now time.Time) (missed []MissedSlot) {
	const down = "recrawl was not running"
	if c.Paused() && !c.Waiting.IsZero() {
		missed, c.Waiting = append(missed, MissedSlot{c.Waiting, WhyPaused}), time.Time{}
	}
	for slot := c.next(job.Schedule); isDue(slot, now) && len(missed) < slotsPerTick; {
		c.Last = slot
		following := c.next(job.Schedule)
		switch late := slot.Before(started) || now.Sub(slot) > lateAfter; {
		case c.Paused() || slot.After(c.PausedAt) && slot.Before(c.ResumedAt):
			missed = append(missed, MissedSlot{slot, WhyPaused})
		case isDue(following, now) || late && !job.CatchUp:
			missed = append(missed, MissedSlot{slot, down})
		case running && job.SkipOverlap:
			missed = append(missed, MissedSlot{slot, "the previous batch was still running"})
		case !c.Waiting.IsZero():
			missed = append(missed, MissedSlot{slot, "an earlier slot was already waiting"})
		default:
			c.Waiting = slot
		}
		slot = following
	}
	return missed
}
