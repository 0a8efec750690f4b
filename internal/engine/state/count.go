package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// count updates the batch's counts, tallies and notes, and emits the signals.
func (c *commit) count() error {
	const signalsPerPage = 3 // a response, an item and a task
	c.signals = slices.Grow(c.signals, signalsPerPage*len(c.outcomes))
	notes := notes{}
	// Other copies of the record share its map.
	c.record.Counters = maps.Clone(c.record.Counters)
	for n, o := range c.outcomes {
		if o.Response != nil {
			c.record.Counts.Bytes += o.Response.Bytes
			c.emit(extensions.Signal{Kind: extensions.ResponseReceived, Response: o.Response})
		}
		for i, stored := range c.stored[n] {
			switch {
			case stored == nil:
				c.countDropped(&o.Items[i])
			case slices.Contains(c.replaced, stored.ID):
				// It was counted as the item that it replaces.
			case c.record.owns(stored):
				c.countItem(stored, o.Items[i].Fields, c.tallies.of(o.Items[i].Source))
			}
		}
		notes.add(o)
		if o.Resolves == nil || o.End == extensions.OutcomeFailed {
			c.countTask(o)
			spider.AddCounts(&c.record.Counters, o.Counters)
			c.tallyTask(o)
			c.signalTask(o)
		}
	}
	if err := addValues(c, c.record.Number, notePrefix, notes, (*Note).add); err != nil {
		return err
	}
	return c.tallies.save(c.transaction)
}

func (c *commit) countDropped(item *ScrapedItem) {
	payload := itemPayload(&item.Row)
	payload.Reason = cmp.Or(item.Drop, DropDuplicate)
	// Its fields are not stored.
	payload.Version = 0
	payload.Size = 0

	c.record.Counts.Dropped++
	c.tallies.of(item.Source).countDrop(payload.Reason)
	c.emit(extensions.Signal{Kind: extensions.ItemDropped, Item: payload})
}

func (tx *transaction) countItem(stored *store.ItemRow, fields spider.Fields, tally *Tally) {
	counts := &tx.record.Counts
	counts.Items++
	switch stored.Change {
	case extensions.Added:
		counts.Added++
	case extensions.Changed:
		counts.Changed++
	default:
	}
	tally.countItem(stored.Page, fields)
	tx.emit(extensions.Signal{Kind: extensions.ItemScraped, Item: itemPayload(stored)})
}

// countTask counts a task that has ended in the record.
func (c *commit) countTask(o *Outcome) {
	r := &c.record
	if o.Task.IsFirst() {
		r.work.FirstTasksLeft--
	}
	if !CountsAsPage(r, o) {
		r.work.RoundStart.Finished++
	}
	if o.Task.Empty {
		r.EmptyPages++
	}
	if r.givesUp(o.Task, o.End) {
		r.GivenUp++
	}
	switch o.End {
	case extensions.OutcomeDone:
		r.Counts.Done++
		if o.Unchanged {
			r.Counts.UnchangedPages++
		}
		if o.IsKept() {
			r.KeptPages++
		}
	case extensions.OutcomeGone:
		r.Counts.Gone++
	case extensions.OutcomeSkipped:
		r.Counts.Skipped++
	case extensions.OutcomeFailed:
		r.Counts.Failed++
	}
}

// tallyTask counts it for its source.
func (c *commit) tallyTask(o *Outcome) {
	tally := c.tallies.of(o.Source)
	tally.Tasks++
	if o.End == extensions.OutcomeFailed {
		tally.Failed++
	}
	if o.End == extensions.OutcomeFailed && o.Task.Carries > 0 {
		tally.FailedAgain++
	}
	if c.record.Incremental {
		tally.countYield(o)
	}
}

func (c *commit) signalTask(o *Outcome) {
	t := o.Task
	kind := extensions.TaskDone
	if o.End == extensions.OutcomeFailed {
		kind = extensions.TaskFailed
	}
	payload := &extensions.Task{
		URL: t.URL, Source: o.Source, Page: t.Page, Fields: t.Fields, Outcome: o.End,
		Attempts: o.Attempts, Error: o.Cause, First: t.IsFirst(), Retried: t.Failure, Counters: o.Counters,
	}
	if o.SpiderError {
		c.emit(extensions.Signal{Kind: extensions.SpiderError, Task: payload})
	}
	c.emit(extensions.Signal{Kind: kind, Task: payload})
}
