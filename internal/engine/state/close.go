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
	unknown, err := markUnknown(ctx, w.store, &record)
	if err != nil {
		return err
	}
	now, err := readTallies(ctx, w.store, record.Number)
	if err != nil {
		return err
	}
	before := tallies{}
	if record.Baseline != 0 {
		if before, err = readTallies(ctx, w.store, record.Baseline); err != nil {
			return err
		}
	}
	var failed []string
	if !record.work.WasDone {
		failed = checks.failures(record.Incremental, now, before)
	}

	_, err = w.update(ctx, func(tx *transaction) error {
		tx.record.FailedChecks = failed
		tx.record.Unknown = unknown
		if err := tx.countRemoved(); err != nil {
			return err
		}
		var closed *extensions.Status
		if len(failed) == 0 {
			closed = tx.close(extensions.Done, ReasonFinished)
		} else {
			closed = tx.close(extensions.Held, ReasonHeld)
		}
		closed.EmptySources = emptySources(now, before)
		return nil
	})
	if err != nil {
		return err
	}
	return mergeCumulative(ctx, w.store)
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

// emptySources lists the sources that had items before and have none now.
func emptySources(now, before tallies) []string {
	var empty []string
	for source, tally := range before {
		if tally.Items > 0 && now.of(source).Items == 0 {
			empty = append(empty, source)
		}
	}
	slices.Sort(empty)
	return empty
}
