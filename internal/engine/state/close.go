package state

import (
	"context"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// Close checks a complete batch, and ends it as done or held. Each of its steps may
// be run again after a kill.
func (w *Writer) Close(ctx context.Context, checks Checks) error {
	record, err := Find(ctx, w.store, w.Joined.Number)
	if err != nil {
		return err
	}
	if record, err = w.takeItems(ctx, record); err != nil {
		return err
	}
	unknown, err := markUnknown(ctx, w.store, &record)
	if err != nil {
		return err
	}
	superseded, err := w.supersede(ctx, &record)
	if err != nil {
		return err
	}
	failed, empty, err := w.judge(ctx, &record, checks)
	if err != nil {
		return err
	}

	_, err = w.update(ctx, func(tx *transaction) error {
		tx.record.FailedChecks = failed
		tx.record.Unknown = unknown
		tx.record.Removed = superseded
		if err := tx.countRemoved(); err != nil {
			return err
		}
		var closed *extensions.Status
		if len(failed) == 0 {
			closed = tx.close(extensions.Done, ReasonFinished)
		} else {
			closed = tx.close(extensions.Held, ReasonHeld)
		}
		closed.EmptySources = empty
		closed.PassedOnFrom = record.work.Handover.ItemsFrom
		return nil
	})
	if err != nil {
		return err
	}
	return mergeCumulative(ctx, w.store)
}

// judge returns the checks that a batch fails, and the sources that had items in its baseline and have none now.
func (w *Writer) judge(ctx context.Context, record *Record, checks Checks) (failed, empty []string, err error) {
	now, err := readTallies(ctx, w.store, record.Number, tallyPrefix)
	if err != nil {
		return nil, nil, err
	}
	before := tallies{}
	if record.Baseline != 0 {
		if before, err = readTallies(ctx, w.store, record.Baseline, tallyPrefix); err != nil {
			return nil, nil, err
		}
	}
	empty = emptySources(now, before)
	if record.work.WasDone {
		return nil, empty, nil
	}
	if record.Incremental {
		if before, err = readHistory(ctx, w.store, record.Baseline, maxHistoryBatches); err != nil {
			return nil, nil, err
		}
		if err := w.saveHistory(ctx, before); err != nil {
			return nil, nil, err
		}
	}
	return checks.failures(record.Incremental, now, before), empty, nil
}

// countRemoved counts the baseline's items that were neither seen again nor are unknown.
func (tx *transaction) countRemoved() error {
	r := &tx.record
	baseline, err := getRecord(tx, r.Baseline)
	if err != nil || r.Incremental {
		return IgnoreNoBatch(err)
	}
	seenAgain := r.Counts.Items - r.Counts.Added
	r.Removed = max(0, baseline.Counts.Items+baseline.Unknown-seenAgain-r.Unknown)
	return nil
}

func emptySources(now, before tallies) []string {
	var empty []string
	for source, tally := range before {
		if tally.Items > 0 && now.get(source).Items == 0 {
			empty = append(empty, source)
		}
	}
	slices.Sort(empty)
	return empty
}
