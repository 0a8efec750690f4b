package stats

import "github.com/recrawl/recrawl/extensions"

// isHeld reports whether the items of a batch in this state count as held_items.
func isHeld(state extensions.State) bool {
	return state == extensions.Held || state == extensions.Stopped
}

// moveItems applies a signal that changes a batch's state to every day of the batch, and to
// the days of the batches that have passed their items on to it.
func (t *tally) moveItems(key BatchKey, s *extensions.Signal) {
	if isHeld(s.Status.State) {
		t.changeDays(key, s, (*Day).holdItems)
	} else {
		t.changeDays(key, s, (*Day).releaseItems)
	}
	if s.Status.PassedOnFrom == 0 {
		return
	}
	for number := s.Status.PassedOnFrom; number < key.Batch; number++ {
		t.changeDays(BatchKey{key.Store, key.Spider, number}, s, (*Day).clearHeldItems)
	}
}

// changeDays changes the days of a batch that do not hold the signal yet. One that stays
// the same does not take the signal's number, so that it need not be saved.
func (t *tally) changeDays(key BatchKey, s *extensions.Signal, change func(*Day)) {
	t.moved[key] = true
	for _, day := range t.daysOf[key] {
		if s.Number <= day.LastSignal {
			continue
		}
		before := day.itemCounts()
		change(day)
		if day.itemCounts() != before {
			day.LastSignal = s.Number
		}
	}
}

func (d *Day) itemCounts() [6]int64 {
	return [...]int64{d.Items, d.Added, d.Changed, d.HeldItems, d.HeldAdded, d.HeldChanged}
}

// hold moves the items to HeldItems.
func (c *Counts) hold() {
	c.HeldItems += c.Items
	c.Items = 0
	c.Added = 0
	c.Changed = 0
}

// holdItems is like hold, and keeps what releaseItems needs to undo it.
func (d *Day) holdItems() {
	d.HeldAdded += d.Added
	d.HeldChanged += d.Changed
	d.hold()
}

func (d *Day) releaseItems() {
	d.Items += d.HeldItems
	d.Added += d.HeldAdded
	d.Changed += d.HeldChanged
	d.clearHeldItems()
}

func (d *Day) clearHeldItems() {
	d.HeldItems = 0
	d.HeldAdded = 0
	d.HeldChanged = 0
}
