package stats

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A Collector is the subscriber that keeps a Database up to date.
type Collector struct {
	Database Database
	Zone     *time.Location
}

// Subscribe resumes from the database's own position, so that an empty one is
// filled from the journal.
func (c *Collector) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if err := c.adopt(ctx, stream); err != nil {
		return extensions.Subscription{}, err
	}
	position, err := c.Database.Position(ctx, stream)
	return extensions.Subscription{Resume: true, Position: position, Recounts: true}, err
}

// Receive counts the signals that its documents do not hold yet.
func (c *Collector) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	position, err := c.Database.Position(ctx, delivery.Stream)
	if err != nil {
		return err
	}
	if position < delivery.After {
		return errors.New("the stats database has lost signals that it had; it will be filled again")
	}

	// A first pass, whose counts are thrown away, finds out which documents the signals touch.
	touched := newTally(c.Zone, delivery.Store)
	touched.count(delivery.Signals)
	if err := c.deleteEarlierCounts(ctx, touched.batches); err != nil {
		return err
	}
	t, err := c.load(ctx, touched)
	if err != nil {
		return err
	}
	t.count(delivery.Signals)

	batches := slices.Collect(maps.Values(t.batches))
	days := slices.Collect(maps.Values(t.days))
	days = slices.DeleteFunc(days, func(day *Day) bool { return day.LastSignal <= delivery.After })
	return c.Database.Save(ctx, batches, days, delivery.Stream, max(position, delivery.Through))
}

// load returns a tally of the stored documents that another tally has touched.
func (c *Collector) load(ctx context.Context, touched *tally) (*tally, error) {
	t := newTally(c.Zone, touched.store)
	var batches []*Batch
	for key := range touched.batches {
		batch := t.batch(key)
		batches = append(batches, batch)
	}
	var days []*Day
	for key := range touched.days {
		day := t.day(key)
		// The days of a moved batch are all read below.
		if !touched.moved[key.BatchKey] {
			days = append(days, day)
		}
	}
	if err := c.Database.Load(ctx, batches, days); err != nil {
		return nil, err
	}
	moved, err := c.Database.DaysOf(ctx, slices.Collect(maps.Keys(touched.moved)))
	for _, stored := range moved {
		day := t.day(stored.DayKey)
		*day = *stored
	}
	return t, err
}
