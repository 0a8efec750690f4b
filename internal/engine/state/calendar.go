package state

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

const (
	calendarKey = "calendar"
	// missesKept is how many of the newest missed slots a calendar lists.
	missesKept = 10
)

// A Calendar is where a spider stands in its schedule. Package schedule moves it on.
type Calendar struct {
	// Schedule identifies the schedule that the calendar is for.
	Schedule string `cbor:"1,keyasint,omitempty"`
	// Anchor is when that schedule was first served. No slot lies before it.
	Anchor time.Time `cbor:"2,keyasint,omitzero"`
	// Last is the newest slot that has a batch, waits for one or was missed.
	Last time.Time `cbor:"3,keyasint,omitzero"`
	// Waiting is a slot that waits for the running batch to end, or zero.
	Waiting time.Time `cbor:"4,keyasint,omitzero"`
	// Missed lists the newest slots that got no batch.
	Missed []MissedSlot `cbor:"5,keyasint,omitempty"`
	// The slots between PausedAt and ResumedAt get no batch. ResumedAt is zero during a pause.
	PausedAt  time.Time `cbor:"6,keyasint,omitzero"`
	ResumedAt time.Time `cbor:"7,keyasint,omitzero"`
}

// A MissedSlot got no batch.
type MissedSlot struct {
	Slot time.Time `cbor:"1,keyasint,omitzero"`
	Why  string    `cbor:"2,keyasint,omitempty"`
}

// Paused reports whether the schedule is paused.
func (c *Calendar) Paused() bool { return !c.PausedAt.IsZero() && c.ResumedAt.IsZero() }

func getCalendar(r store.Reader) (Calendar, error) {
	calendar, _, err := getValue[Calendar](r, spiderWide, calendarKey)
	return calendar, err
}

// ReadCalendar returns the zero value for a spider that has never been served.
func ReadCalendar(ctx context.Context, s store.Store) (Calendar, error) {
	return store.Read(ctx, s, getCalendar)
}

// A CalendarStep is what became of the slots that were due.
type CalendarStep struct {
	Missed []MissedSlot
	// Open is the slot to open a batch for, or zero.
	Open time.Time
}

// AdvanceCalendar stores what advance does to the calendar, together with the signals
// and the batch that its step asks for. Advance is told whether a batch is running.
func AdvanceCalendar(ctx context.Context, s store.Store, plan Plan, advance func(c *Calendar, running bool) CalendarStep) error {
	_, err := update(ctx, s, func(tx *transaction) error {
		calendar, err := getCalendar(tx)
		if err != nil {
			return err
		}
		step := advance(&calendar, tx.record.State == extensions.Running)
		tx.missSlots(&calendar, step.Missed)
		if !step.Open.IsZero() {
			if err := tx.open(plan, step.Open); err != nil {
				return err
			}
		}
		return putValue(tx, calendarKey, calendar)
	})
	return err
}

func (tx *transaction) missSlots(calendar *Calendar, slots []MissedSlot) {
	for _, missed := range slots {
		tx.emit(extensions.Signal{Kind: extensions.SlotMissed, Status: &extensions.Status{Slot: missed.Slot, Reason: missed.Why}})
	}
	calendar.Missed = append(calendar.Missed, slots...)
	calendar.Missed = calendar.Missed[max(0, len(calendar.Missed)-missesKept):]
}

func (tx *transaction) missWaitingSlot() error {
	calendar, err := getCalendar(tx)
	if err != nil || calendar.Waiting.IsZero() {
		return err
	}
	tx.missSlots(&calendar, []MissedSlot{{Slot: calendar.Waiting, Why: "the batch that it waited for was cancelled"}})
	calendar.Waiting = time.Time{}
	return putValue(tx, calendarKey, calendar)
}

// SetPaused pauses or resumes a spider's schedule. A batch that is running goes
// on, and one can still be opened by hand.
func SetPaused(ctx context.Context, s store.Store, paused bool) error {
	_, err := update(ctx, s, func(tx *transaction) error {
		calendar, err := getCalendar(tx)
		if err != nil || calendar.Paused() == paused {
			return err
		}
		if paused {
			calendar.PausedAt = tx.now
			calendar.ResumedAt = time.Time{}
		} else {
			calendar.ResumedAt = tx.now
		}
		if err := store.Announce(tx.Tx); err != nil {
			return err
		}
		return putValue(tx, calendarKey, calendar)
	})
	return err
}
