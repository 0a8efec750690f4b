package problem

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/stats"
)

// A Snapshot is what one spider's store said. It is not changed once it has been read.
type Snapshot struct {
	Config *config.Spider
	// Newest is its newest batch, and Ended the newest that is not running. Either may be nil.
	Newest, Ended *batch.Record
	// Done has the newest done batch and the usual ones before it, oldest first.
	Done []batch.Record
	// Calendar is for today's schedule. IsServed says that `serve` has kept it.
	Calendar      state.Calendar
	IsServed      bool
	Subscriptions []app.Subscription
	// Refusals are those of its accounts whose last login was refused.
	Refusals state.Refusals

	// causes explains the failures and empty fields of the batches that have any, by number.
	causes map[int]causes
	readAt time.Time
	// file is the store as it was before the reading, if it was at rest.
	file os.FileInfo
}

// LastDone returns the newest done batch, or nil.
func (s *Snapshot) LastDone() *batch.Record {
	if len(s.Done) == 0 {
		return nil
	}
	return &s.Done[len(s.Done)-1]
}

// NextSlot returns the first slot after a time, or zero if no schedule is in force.
func (s *Snapshot) NextSlot(after time.Time) time.Time {
	if s.Config.Job.Schedule == nil || s.Calendar.Paused() {
		return time.Time{}
	}
	return s.Config.Job.Schedule.Next(s.Calendar.Anchor, after)
}

// DueFrom returns when the schedule began to ask for batches, or zero if it does not.
func (s *Snapshot) DueFrom() time.Time {
	switch {
	case s.Config.Job.Schedule == nil:
		return time.Time{}
	case s.IsServed:
		return s.Calendar.Anchor
	case len(s.Done) > 0:
		return s.Done[0].StartedAt
	default:
		return time.Time{}
	}
}

// SlotAfter is like NextSlot, but for the past: it passes over the slots of the last pause.
func (s *Snapshot) SlotAfter(after time.Time) time.Time {
	from := s.DueFrom()
	if from.IsZero() {
		return from
	}
	cron := s.Config.Job.Schedule
	slot := cron.Next(from, latest(after, from))
	switch pause := &s.Calendar; {
	case pause.PausedAt.IsZero() || slot.Before(pause.PausedAt):
		return slot
	case pause.Paused():
		return time.Time{}
	default:
		return cron.Next(from, latest(after, from, pause.ResumedAt))
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// readSnapshot takes from the old snapshot, which may be nil, what cannot have changed.
func readSnapshot(ctx context.Context, a *app.App, c *config.Spider, old *Snapshot) (*Snapshot, error) {
	s := &Snapshot{Config: c, readAt: time.Now(), causes: map[int]causes{}}
	store, err := a.StoreForReading(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	if s.Calendar, err = schedule.ReadCalendar(ctx, store, c.Job.Schedule, s.readAt); err != nil {
		return nil, err
	}
	// A calendar that has only now been started for this schedule ends now.
	s.IsServed = !s.Calendar.Last.Equal(s.readAt)
	if s.Newest, err = find(ctx, store, batch.Newest); err != nil || s.Newest == nil {
		return s, err
	}
	if s.Subscriptions, err = a.SubscriptionsOf(ctx, c); err != nil {
		return nil, err
	}
	if len(c.Job.Accounts) > 0 {
		if s.Refusals, err = state.ReadRefusals(ctx, store); err != nil {
			return nil, err
		}
	}
	s.Ended = s.Newest
	if s.Newest.State == batch.Running {
		if s.Ended, err = find(ctx, store, s.Newest.Number-1); err != nil {
			return nil, err
		}
	}
	if err := s.readDone(ctx, store, old); err != nil {
		return nil, err
	}
	for _, record := range slices.Compact([]*batch.Record{s.Newest, s.Ended}) {
		if record != nil && (record.State == batch.Held || failsTooOften(record, 0)) {
			if s.causes[record.Number], err = readCauses(ctx, store, record); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// find returns nil for a batch that does not exist.
func find(ctx context.Context, store batch.Store, number int) (*batch.Record, error) {
	if number == 0 {
		return nil, nil
	}
	record, err := batch.Find(ctx, store, number)
	if errors.Is(err, batch.ErrNoBatch) {
		return nil, nil
	}
	return &record, err
}

func (s *Snapshot) readDone(ctx context.Context, store batch.Store, old *Snapshot) (err error) {
	record := s.Newest
	if !record.IsPublished() {
		record, err = find(ctx, store, record.Baseline)
	}
	if err == nil && record != nil && old != nil && old.LastDone() != nil && old.LastDone().LastSignal == record.LastSignal {
		s.Done = old.Done
		return nil
	}
	for err == nil && record != nil {
		s.Done = slices.Insert(s.Done, 0, *record)
		if len(s.Done) > stats.UsualBatches {
			break
		}
		record, err = find(ctx, store, record.Baseline)
	}
	return err
}
