package schedule

import (
	"time"

	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// lateAfter is how old a slot may be and still count as on time.
	lateAfter = time.Minute
	// slotsPerStep keeps one transaction short after a long downtime.
	slotsPerStep = 1000
)

// Why a slot is missed.
const (
	WhyPaused  = "the schedule was paused"
	whyDown    = "recrawl was not running"
	whyOverlap = "the previous batch was still running"
	whyWaiting = "an earlier slot was already waiting"
)

// A Policy is a schedule, and what becomes of slots that cannot run on time.
type Policy struct {
	// Schedule is nil for a spider that has none.
	Schedule *Schedule
	// SkipOverlap misses a slot that comes while a batch is running. Without it, one slot waits.
	SkipOverlap bool
	// CatchUp runs the latest slot of a downtime.
	CatchUp bool
}

// adopt starts the calendar anew if it is for another schedule, and reports whether it did.
func adopt(c *state.Calendar, s *Schedule, now time.Time) bool {
	if c.Schedule == Identity(s) {
		return false
	}
	c.Schedule = Identity(s)
	c.Anchor = now.Truncate(time.Second)
	c.Last = now
	return true
}

// nextSlot returns the first slot that the calendar has not dealt with, or zero.
func nextSlot(c *state.Calendar, s *Schedule) time.Time {
	if s == nil {
		return time.Time{}
	}
	return s.Next(c.Anchor, c.Last)
}

func hasCome(slot, now time.Time) bool { return !slot.IsZero() && !slot.After(now) }

// IsDue reports whether a slot has come that has no batch yet.
func IsDue(c *state.Calendar, s *Schedule, now time.Time) bool {
	return !c.Paused() && (!c.Waiting.IsZero() || hasCome(nextSlot(c, s), now))
}

// A moment is what decides the fate of the slots that have come.
type moment struct {
	now time.Time
	// servingSince is when this process began to serve.
	servingSince time.Time
	batchRunning bool
	// lacksTurn leaves a slot waiting although no batch is running.
	lacksTurn bool
}

// advance deals with the slots that have come, leaving at most one Waiting.
func (p Policy) advance(c *state.Calendar, at moment) (step state.CalendarStep) {
	adopt(c, p.Schedule, at.now)
	if c.Paused() && !c.Waiting.IsZero() {
		step.Missed = append(step.Missed, state.MissedSlot{Slot: c.Waiting, Why: WhyPaused})
		c.Waiting = time.Time{}
	}
	next := nextSlot(c, p.Schedule)
	for hasCome(next, at.now) && len(step.Missed) < slotsPerStep {
		c.Last = next
		next = nextSlot(c, p.Schedule)
		if why := p.whyMissed(c, next, at); why != "" {
			step.Missed = append(step.Missed, state.MissedSlot{Slot: c.Last, Why: why})
		} else {
			c.Waiting = c.Last
		}
	}
	if !at.batchRunning && !at.lacksTurn && !hasCome(next, at.now) {
		step.Open = c.Waiting
		c.Waiting = time.Time{}
	}
	return step
}

// whyMissed says why the calendar's Last slot gets no batch, or returns "" if it gets one.
func (p Policy) whyMissed(c *state.Calendar, next time.Time, at moment) string {
	slot := c.Last
	inPause := c.Paused() || slot.After(c.PausedAt) && slot.Before(c.ResumedAt)
	late := slot.Before(at.servingSince) || at.now.Sub(slot) > lateAfter
	switch {
	case inPause:
		return WhyPaused
	case hasCome(next, at.now) || late && !p.CatchUp:
		return whyDown
	case at.batchRunning && p.SkipOverlap:
		return whyOverlap
	case !c.Waiting.IsZero():
		return whyWaiting
	default:
		return ""
	}
}
