package batch

import (
	"context"
	"errors"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A ledger is a transaction on the newest batch. Whatever it does to the record
// is stored together with the signals that tell of it.
type ledger struct {
	Tx
	spider  string
	now     time.Time
	head    head
	record  Record // Number is 0 before the first batch
	signals []extensions.Signal
}

// errEnded says that the batch that a worker joined is no longer running.
var errEnded = errors.New("the batch has ended")

// change runs a ledger and returns the newest batch as it leaves it.
func change(ctx context.Context, store Store, apply func(*ledger) error) (record Record, err error) {
	err = store.Update(ctx, func(tx Tx) error {
		l := ledger{Tx: tx, spider: store.Stream().Spider, now: tx.Now().Truncate(time.Millisecond)}
		var err error
		if l.head, _, err = getValue[head](tx, 0, headKey); err != nil {
			return err
		}
		if l.record, _, err = getValue[Record](tx, 0, recordKey(l.head.Newest)); err != nil {
			return err
		}
		if err := apply(&l); err != nil {
			return err
		}
		err = l.save()
		record = l.record
		return err
	})
	return record, err
}

// work is change for a worker: it fails with errEnded unless joined is still
// running, and counts the time since the last work as elapsed.
func work(ctx context.Context, store Store, joined *Record, apply func(*ledger) error) (Record, error) {
	return change(ctx, store, func(l *ledger) error {
		if l.record.State != Running || l.record.Number != joined.Number || l.record.Round != joined.Round {
			return errEnded
		}
		// A helper may be the first to work after all others have died.
		if joined.joinedAt.After(l.record.WorkedUntil) {
			l.record.WorkedUntil = joined.joinedAt
		}
		if l.now.After(l.record.WorkedUntil) {
			l.record.Elapsed += l.now.Sub(l.record.WorkedUntil)
			l.record.WorkedUntil = l.now
		}
		return apply(l)
	})
}

func (l *ledger) emit(signal extensions.Signal) { l.signals = append(l.signals, signal) }

// emitStatus signals the record as it is now, and returns the payload to add to.
func (l *ledger) emitStatus(kind extensions.Kind) *extensions.Status {
	r := &l.record
	status := &extensions.Status{
		State: r.State, Reason: r.Reason, Slot: r.Slot, Baseline: r.Baseline, Counts: r.Counts,
		EstimatedFinish: r.EstimatedFinish(), FailedChecks: r.FailedChecks,
	}
	l.emit(extensions.Signal{Kind: kind, Status: status})
	return status
}

func (l *ledger) save() error {
	if len(l.signals) > 0 {
		if err := l.Append(journalEntries(l.signals, l.head.Signals, &l.record, l.now)); err != nil {
			return err
		}
		l.head.Signals += int64(len(l.signals))
		l.record.LastSignal = l.head.Signals
	}
	l.signals = nil
	values := []Value{{Key: headKey, Data: encode(l.head)}}
	if l.record.Number != 0 {
		values = append(values, Value{Key: recordKey(l.record.Number), Data: encode(&l.record)})
	}
	return l.PutValues(0, values)
}

// open makes a new batch the newest. None may be running.
func (l *ledger) open(slot time.Time, full, incremental bool) error {
	if err := l.save(); err != nil {
		return err
	}
	baseline, err := newestDone(l)
	if err != nil && !errors.Is(err, ErrNoBatch) {
		return err
	}
	l.head.Newest++
	l.record = Record{
		Spider: l.spider, Number: l.head.Newest, State: Running, Slot: slot, StartedAt: l.now,
		Baseline: baseline.Number, BaselineTasks: baseline.Counts.Tasks, Full: full, Incremental: incremental,
	}
	l.emitStatus(extensions.SpiderOpened)
	return nil
}

// begin starts the clock of a running batch, for its leader.
func (l *ledger) begin() {
	l.record.WorkedUntil = l.now
	if l.record.Begun {
		l.emitStatus(extensions.SpiderResumed)
	}
	l.record.Begun = true
}

// close ends the batch, and returns the payload of spider_closed.
func (l *ledger) close(state extensions.State, reason string) *extensions.Status {
	l.record.State, l.record.Reason, l.record.FinishedAt = state, reason, l.now
	if state == Done || l.record.WasDone {
		l.makeDone()
	}
	return l.emitStatus(extensions.SpiderClosed)
}

func (l *ledger) makeDone() {
	if l.record.State, l.record.WasDone = Done, true; l.record.Incremental {
		l.head.Unfolded = unfolded{l.record.Number, l.record.Round}
	}
}
