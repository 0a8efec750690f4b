package state

import (
	"cmp"
	"sort"
)

// This file and the take_ files are the rule that what cannot be had again is never dropped.
//
// A full refresh can simply be run again. An incremental spider's items scroll out of its
// feed, and a queue gives each task once. So a batch of such a spider takes over from the
// ones before it:
//
//   - at its start, their failed and unfinished tasks;
//   - when it has nothing else to do, the pages that they read, to read them again;
//   - at its close, those of their items that it has not found itself.
//
// Pages are not read again if the batch before only reached a limit that this one has too,
// since then no batch would ever finish. This batch adopts those pages as its own.

// unpublishedKey lists the spans of batches whose cached pages are not to be reused.
const unpublishedKey = "unpublished"

// A span is the batches From one To another. The zero value has none.
type span struct {
	From int `cbor:"1,keyasint,omitempty"`
	To   int `cbor:"2,keyasint,omitempty"`
}

func (s span) has(batch int) bool { return s.From <= batch && batch <= s.To }

// handover says what a batch takes from the ones before it. Each number is that of the
// oldest batch to take from, or 0 for none.
type handover struct {
	// TasksFrom is reset once the tasks are taken. TasksLeft counts the queued ones among them.
	TasksFrom int   `cbor:"1,keyasint,omitempty"`
	TasksLeft int64 `cbor:"2,keyasint,omitempty"`
	// Reread is reset once the pages of those batches are queued.
	Reread      span `cbor:"3,keyasint,omitzero"`
	AdoptedFrom int  `cbor:"4,keyasint,omitempty"`
	ItemsFrom   int  `cbor:"5,keyasint,omitempty"`
	TookItems   bool `cbor:"6,keyasint,omitempty"`
}

// passesOn reports whether the batch's work cannot simply be done again.
func (r *Record) passesOn() bool { return r.Incremental || r.work.FromQueue || r.work.MarksDone }

// oldestNeeded is the oldest batch that this one, or the next, may yet take something from.
func (r *Record) oldestNeeded() int {
	h := r.work.Handover
	if h.TookItems {
		h.ItemsFrom = 0
	}
	if r.work.WasDone {
		h.AdoptedFrom = 0
	}
	oldest := r.Number
	for _, from := range []int{h.TasksFrom, h.Reread.From, h.AdoptedFrom, h.ItemsFrom} {
		if from != 0 {
			oldest = min(oldest, from)
		}
	}
	return oldest
}

// lastBegun returns the newest earlier batch that a leader worked on, or the zero record.
func (tx *transaction) lastBegun() (Record, error) {
	for number := tx.record.Number - 1; number > 0; number-- {
		record, err := getRecord(tx, number)
		if err != nil || record.work.Begun {
			return record, IgnoreNoBatch(err)
		}
	}
	return Record{}, nil
}

// planHandover settles, as a batch begins, what it takes from the ones before it.
func (tx *transaction) planHandover(plan Plan) error {
	r := &tx.record
	r.Incremental = plan.Incremental
	r.work.MarksDone = plan.MarksDone
	before, err := tx.lastBegun()
	r.work.FromQueue = plan.FromQueue || before.work.FromQueue && !before.work.WasDone
	if err != nil || before.Number == 0 {
		return err
	}

	takesOver := r.work.FromQueue || r.passesOn() && r.Incremental == before.Incremental
	adopts := takesOver && before.work.AtLimit && plan.Limited && before.work.Rules == plan.Rules
	if takesOver {
		r.work.Handover = handoverFrom(&before, adopts)
	}
	if before.work.WasDone || adopts {
		return nil
	}
	return tx.addUnpublished(span{From: cmp.Or(before.work.Handover.AdoptedFrom, before.Number), To: before.Number})
}

func handoverFrom(before *Record, adopts bool) handover {
	earlier := before.work.Handover
	h := handover{
		TasksFrom: cmp.Or(earlier.TasksFrom, before.Number),
		TasksLeft: earlier.TasksLeft + before.Unfinished() + before.work.Retrying,
	}
	if before.work.WasDone {
		return h
	}
	h.ItemsFrom = before.Number
	if earlier.ItemsFrom != 0 && !earlier.TookItems {
		h.ItemsFrom = earlier.ItemsFrom
	}
	if adopts {
		h.AdoptedFrom = cmp.Or(earlier.AdoptedFrom, before.Number)
		h.Reread = earlier.Reread
	} else {
		h.Reread = span{From: cmp.Or(earlier.Reread.From, earlier.AdoptedFrom, before.Number), To: before.Number}
	}
	return h
}

func (tx *transaction) addUnpublished(more span) error {
	spans, _, err := getValue[[]span](tx, spiderWide, unpublishedKey)
	if err != nil {
		return err
	}
	return putValue(tx, unpublishedKey, withSpan(spans, more))
}

// withSpan appends a later span, joining it to the last if they touch.
func withSpan(spans []span, more span) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].To+1 >= more.From {
		spans[last].To = more.To
		return spans
	}
	return append(spans, more)
}

// isUnpublished reports whether a batch lies in one of some ordered spans.
func isUnpublished(spans []span, batch int) bool {
	at := sort.Search(len(spans), func(i int) bool { return spans[i].To >= batch })
	return at < len(spans) && spans[at].has(batch)
}
