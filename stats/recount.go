package stats

import (
	"context"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// lostSuffix makes a store id for batches that a restore took out of the store, and whose
// numbers it has used again under the same id.
const lostSuffix = "-lost"

// westernmostZone has the earliest date at any time.
var westernmostZone = time.FixedZone("UTC-12", -12*60*60)

// deleteEarlierCounts makes way for those of a delivery's batches that open in it. It
// deletes what was counted of them under another store id, and what is marked Recount.
//
// It runs before any of the delivery is saved, and a batch's document is deleted after its
// days. So after a kill the batch opens again, and what is left of it is found again.
func (c *Collector) deleteEarlierCounts(ctx context.Context, touched map[BatchKey]*Batch) error {
	opened := map[int]*Batch{}
	var ranges []BatchRange
	for key, batch := range touched {
		if !batch.StartTime.IsZero() {
			opened[key.Batch] = batch
			ranges = append(ranges, BatchRange{key.Spider, key.Batch, key.Batch})
		}
	}
	sameNumbers, err := c.Database.Batches(ctx, ranges)
	if err != nil {
		return err
	}
	var replaced []BatchKey
	for _, stored := range sameNumbers {
		batch := opened[stored.Batch]
		switch {
		case stored.Store != batch.Store && stored.StartTime.Equal(batch.StartTime):
			replaced = append(replaced, stored.BatchKey)
		case stored.Store == batch.Store && stored.Recount:
			if err := c.keepLostBatch(ctx, stored, batch.StartTime); err != nil {
				return err
			}
			replaced = append(replaced, stored.BatchKey)
		}
	}
	if len(replaced) == 0 {
		return nil
	}
	return c.Database.Delete(ctx, replaced)
}

// keepLostBatch copies to another store id whatever a batch that is marked Recount holds of
// an earlier batch of its number. Start is when the batch that now has the number opened.
func (c *Collector) keepLostBatch(ctx context.Context, stored *Batch, start time.Time) error {
	startedEarlier := !stored.StartTime.IsZero() && stored.StartTime.Before(start)
	closedSince := stored.FinishTime != nil && !stored.FinishTime.Before(start)
	onlyLost := startedEarlier && !closedSince

	days, err := c.Database.DaysOf(ctx, []BatchKey{stored.BatchKey})
	if err != nil {
		return err
	}
	var batches []*Batch
	if onlyLost {
		batches = []*Batch{{BatchKey: stored.BatchKey}}
		if err := c.Database.Load(ctx, batches, nil); err != nil {
			return err
		}
	} else {
		// Where two batches were added up, only their days tell them apart. The timezone
		// may have been another when they were counted.
		firstDay := start.In(westernmostZone).Format(DayLayout)
		days = slices.DeleteFunc(days, func(day *Day) bool { return day.Day >= firstDay })
	}
	if len(batches) == 0 && len(days) == 0 {
		return nil
	}

	lost := extensions.Stream{Store: stored.Store + lostSuffix, Spider: stored.Spider}
	for _, batch := range batches {
		batch.Store = lost.Store
		batch.Recount = false
	}
	for _, day := range days {
		day.Store = lost.Store
	}
	return c.Database.Save(ctx, batches, days, lost, stored.LastSignal)
}
