package state

import (
	"cmp"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// count updates the batch's counts, tallies and notes, and emits the signals.
func (c *commit) count() error {
	const signalsPerPage = 3 // a response, an item and a task
	c.signals = slices.Grow(c.signals, signalsPerPage*len(c.outcomes))
	notes := notes{}
	for n, o := range c.outcomes {
		if o.Response != nil {
			c.record.Counts.Bytes += o.Response.Bytes
			c.emit(extensions.Signal{Kind: extensions.ResponseReceived, Response: o.Response})
		}
		for i, stored := range c.stored[n] {
			switch {
			case stored == nil:
				c.countDropped(&o.Items[i])
			case slices.Contains(o.Task.StandIns, stored.ID):
				// It replaces a stand-in, and was counted as that.
			case c.record.owns(stored):
				c.countStored(&o.Items[i], stored)
			}
		}
		notes.add(o)
		if o.Resolves == nil || o.End == extensions.OutcomeFailed {
			c.countTask(o)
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

func (c *commit) countStored(item *ScrapedItem, stored *store.ItemRow) {
	counts := &c.record.Counts
	counts.Items++
	switch stored.Change {
	case extensions.Added:
		counts.Added++
	case extensions.Changed:
		counts.Changed++
	default:
	}
	c.tallies.of(item.Source).countItem(stored.Page, item.Fields)
	c.emit(extensions.Signal{Kind: extensions.ItemScraped, Item: itemPayload(stored)})
}

func (c *commit) countTask(o *Outcome) {
	t := o.Task
	if t.IsFirst() {
		c.record.work.FirstTasksLeft--
	}
	counts := &c.record.Counts
	tally := c.tallies.of(o.Source)
	tally.Tasks++
	kind := extensions.TaskDone
	switch o.End {
	case extensions.OutcomeDone:
		counts.Done++
		if o.Unchanged {
			counts.UnchangedPages++
		}
	case extensions.OutcomeGone:
		counts.Gone++
	case extensions.OutcomeSkipped:
		counts.Skipped++
	case extensions.OutcomeFailed:
		kind = extensions.TaskFailed
		counts.Failed++
		tally.Failed++
	}

	payload := &extensions.Task{
		URL: t.URL, Source: o.Source, Page: t.Page, Fields: t.Fields, Outcome: o.End,
		Attempts: o.Attempts, Error: o.Cause, First: t.IsFirst(), Retried: t.Failure,
	}
	if o.SpiderError {
		c.emit(extensions.Signal{Kind: extensions.SpiderError, Task: payload})
	}
	c.emit(extensions.Signal{Kind: kind, Task: payload})
}
