package state

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// A transaction changes the newest batch. Whatever it does to the record is stored
// together with the signals that tell of it.
type transaction struct {
	store.Tx
	spider  string
	now     time.Time
	head    head
	record  Record // Number is 0 before the first batch
	signals []extensions.Signal
}

// update runs a transaction and returns the newest batch as that leaves it.
func update(ctx context.Context, s store.Store, apply func(*transaction) error) (Record, error) {
	var record Record
	err := s.Update(ctx, func(raw store.Tx) error {
		tx, err := begin(raw, s.Stream().Spider)
		if err != nil {
			return err
		}
		before := tx.record
		if err := apply(tx); err != nil {
			return err
		}
		if err := tx.save(); err != nil {
			return err
		}
		record = tx.record
		if record.Number != before.Number || record.State != before.State {
			return store.Announce(raw)
		}
		return nil
	})
	return record, err
}

func begin(raw store.Tx, spider string) (tx *transaction, err error) {
	tx = &transaction{Tx: raw, spider: spider, now: raw.Now().Truncate(time.Millisecond)}
	if tx.head, err = getHead(raw); err != nil {
		return nil, err
	}
	if tx.head == (head{}) {
		// A head without the format beside it would be taken for one of format 1.
		if err := putValue(raw, formatKey, Format); err != nil {
			return nil, err
		}
	}
	tx.record, err = getRecord(raw, tx.head.Newest)
	if err == nil {
		tx.record.Spider = spider // It may have been renamed since the batch opened.
	}
	return tx, IgnoreNoBatch(err)
}

func (tx *transaction) emit(signal extensions.Signal) { tx.signals = append(tx.signals, signal) }

// emitStatus signals the record as it is now, and returns the payload to add to.
func (tx *transaction) emitStatus(kind extensions.Kind) *extensions.Status {
	r := &tx.record
	status := &extensions.Status{
		State: r.State, Reason: r.Reason, Slot: r.Slot, Baseline: r.Baseline, Counts: r.Counts,
		EstimatedFinish: r.EstimatedFinish(), FailedChecks: r.FailedChecks, GivenUp: r.GivenUp, Started: r.StartedAt,
	}
	if kind != extensions.Progress {
		status.Counters = r.Counters
	}
	tx.emit(extensions.Signal{Kind: kind, Status: status})
	return status
}

// save writes the signals so far, the head and the record.
func (tx *transaction) save() error {
	if len(tx.signals) > 0 {
		if err := tx.Append(packSignals(tx.signals, tx.head.Signals, &tx.record, tx.now)); err != nil {
			return err
		}
		tx.head.Signals += int64(len(tx.signals))
		tx.record.LastSignal = tx.head.Signals
		tx.signals = nil
	}
	values := []store.Value{{Key: headKey, Data: encode(tx.head)}}
	if tx.record.Number != 0 {
		stored := storedRecord{tx.record, tx.record.work}
		values = append(values, store.Value{Key: recordKey(tx.record.Number), Data: encode(&stored)})
	}
	return tx.PutValues(spiderWide, values)
}

// A Plan is what a batch takes from its job when it opens and begins.
type Plan struct {
	Full, Incremental bool
	// Rules identifies all that shapes the items.
	Rules string
	// Keyless says that the job names no key.
	Keyless bool
	// FromQueue says that the source gives each task once. MarksDone says that it gives
	// a task until it hears that the task is done.
	FromQueue, MarksDone bool
	// Limited says that max_pages or max_duration is set.
	Limited bool
	// KeepsPages says that a reparse may follow. SourceID and LocalSource are as in the job.
	KeepsPages, LocalSource bool
	SourceID                string
}

// open makes a new batch the newest. None may be running.
func (tx *transaction) open(plan Plan, slot time.Time) error {
	// The signals so far belong to the batch before.
	if err := tx.save(); err != nil {
		return err
	}
	baseline, err := getNewestDone(tx)
	if IgnoreNoBatch(err) != nil {
		return err
	}
	tx.head.Newest++
	tx.record = Record{
		Spider: tx.spider, Number: tx.head.Newest, State: extensions.Running, Slot: slot, StartedAt: tx.now,
		Baseline: baseline.Number, Full: plan.Full, Incremental: plan.Incremental,
		work: bookkeeping{BaselineTasks: baseline.Counts.Tasks},
	}
	tx.emitStatus(extensions.SpiderOpened)
	return nil
}

// close ends the batch, and returns the payload of spider_closed.
func (tx *transaction) close(state extensions.State, reason string) *extensions.Status {
	tx.record.State = state
	tx.record.Reason = reason
	tx.record.FinishedAt = tx.now
	tx.record.Counts.Failed += tx.record.work.Retrying
	if state == extensions.Done || tx.record.work.WasDone {
		tx.markDone()
	}
	return tx.emitStatus(extensions.SpiderClosed)
}

func (tx *transaction) markDone() {
	tx.record.State = extensions.Done
	tx.record.work.WasDone = true
	tx.head.PublishedBefore = tx.head.PublishedAt
	tx.head.PublishedAt = 0
	if tx.record.Incremental {
		tx.head.PublishedAt = tx.now.UnixMilli()
		tx.head.Unmerged = batchRound{tx.record.Number, tx.record.work.Round}
	}
}
