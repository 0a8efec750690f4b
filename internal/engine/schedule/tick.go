package schedule

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// ReadCalendar returns the calendar for a schedule: the stored one, or the one
// that serving it from now would start.
func ReadCalendar(ctx context.Context, s store.Store, schedule *Schedule, now time.Time) (state.Calendar, error) {
	calendar, err := state.ReadCalendar(ctx, s)
	adopt(&calendar, schedule, now)
	return calendar, err
}

// NextSlot returns the first slot after now, or zero if there is none.
func NextSlot(ctx context.Context, s store.Store, schedule *Schedule, now time.Time) (time.Time, error) {
	if schedule == nil {
		return time.Time{}, nil
	}
	calendar, err := ReadCalendar(ctx, s, schedule, now)
	return schedule.Next(calendar.Anchor, now), err
}

// A Keeper keeps one spider's calendar. Many processes may do so at once.
type Keeper struct {
	Store  store.Store
	Policy Policy
	// Plan is for the batches that it opens.
	Plan state.Plan
	// ServingSince is when this process began to serve. Earlier slots are late.
	ServingSince time.Time
	Log          zerolog.Logger
}

// Tick gives each slot up to now one batch or one slot_missed. It returns the next
// slot, and whether it opened a batch.
func (k *Keeper) Tick(ctx context.Context, now time.Time) (next time.Time, opened bool, err error) {
	return k.tick(ctx, moment{now: now, servingSince: k.ServingSince})
}

// Note is like Tick, but leaves a slot that is to get a batch waiting for OpenWaiting.
// Such a slot is stored, and never comes to count as late.
func (k *Keeper) Note(ctx context.Context, now time.Time) (next time.Time, err error) {
	next, _, err = k.tick(ctx, moment{now: now, servingSince: k.ServingSince, lacksTurn: true})
	return next, err
}

// OpenWaiting opens a batch for the slot that waits, unless one is running or the schedule is paused.
func (k *Keeper) OpenWaiting(ctx context.Context) error {
	return state.AdvanceCalendar(ctx, k.Store, k.Plan, func(c *state.Calendar, running bool) (step state.CalendarStep) {
		if !running && !c.Paused() {
			step.Open = c.Waiting
			c.Waiting = time.Time{}
		}
		return step
	})
}

func (k *Keeper) tick(ctx context.Context, at moment) (next time.Time, opened bool, err error) {
	next, hasWork, err := k.look(ctx, at)
	if err != nil || !hasWork {
		return next, false, err
	}
	var step state.CalendarStep
	err = state.AdvanceCalendar(ctx, k.Store, k.Plan, func(c *state.Calendar, running bool) state.CalendarStep {
		at.batchRunning = running
		step = k.Policy.advance(c, at)
		next = nextSlot(c, k.Policy.Schedule)
		return step
	})
	if err != nil {
		return next, false, err
	}
	if count := len(step.Missed); count > 0 {
		last := step.Missed[count-1]
		k.Log.Warn().Time("slot", last.Slot).Int("slots", count).Str("why", last.Why).Msg("slot missed")
	}
	return next, !step.Open.IsZero(), nil
}

// look finds out by reads alone whether the calendar needs to change.
func (k *Keeper) look(ctx context.Context, at moment) (next time.Time, hasWork bool, err error) {
	calendar, err := state.ReadCalendar(ctx, k.Store)
	if err != nil {
		return next, false, err
	}
	isNew := adopt(&calendar, k.Policy.Schedule, at.now)
	next = nextSlot(&calendar, k.Policy.Schedule)
	switch {
	case isNew || hasCome(next, at.now):
		return next, true, nil
	case calendar.Waiting.IsZero():
		return next, false, nil
	case at.lacksTurn:
		return next, calendar.Paused(), nil
	}
	newest, err := state.Find(ctx, k.Store, state.Newest)
	return next, newest.State != extensions.Running, state.IgnoreNoBatch(err)
}
