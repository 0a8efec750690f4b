package batch

import (
	"context"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// Reasons for which a batch ends by itself.
const (
	ReasonFinished = "finished"
	ReasonHeld     = "checks failed"
)

// closeComplete checks and closes a batch that has no task left. Each step may
// be run again after a kill.
func closeComplete(ctx context.Context, store Store, job *Job, joined *Record) error {
	record, err := Find(ctx, store, joined.Number)
	if err != nil {
		return err
	}
	unknown, err := carryUnknown(ctx, store, &record)
	if err != nil {
		return err
	}
	now, total, err := Tallies(ctx, store, record.Number)
	if err != nil {
		return err
	}
	before, totalBefore := map[string]*Tally{}, &Tally{}
	if record.Baseline != 0 {
		if before, totalBefore, err = Tallies(ctx, store, record.Baseline); err != nil {
			return err
		}
	}
	var empty []string
	for source, tally := range before {
		if tally.Items > 0 && (now[source] == nil || now[source].Items == 0) {
			empty = append(empty, source)
		}
	}
	slices.Sort(empty)

	state, reason := Held, ReasonHeld
	failed := job.Checks.failures(record.Incremental, now, before, total, totalBefore)
	if len(failed) == 0 {
		state, reason = Done, ReasonFinished
		if err := addToSoFar(ctx, store, &record); err != nil {
			return err
		}
	}
	_, err = work(ctx, store, joined, func(l *ledger) error {
		l.record.FailedChecks, l.record.Unknown = failed, unknown
		l.close(state, reason).EmptySources = empty
		return nil
	})
	return err
}

// addToSoFar folds an incremental batch into SoFar.
func addToSoFar(ctx context.Context, store Store, record *Record) error {
	if !record.Incremental {
		return nil
	}
	for rows, err := range itemChunks(ctx, store, record.Number, "") {
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(row ItemRow) bool { return row.Change == extensions.Unchanged })
		if len(rows) == 0 {
			continue
		}
		err = store.Update(ctx, func(tx Tx) error {
			if err := tx.DeleteItems(SoFar, itemIDs(rows)); err != nil {
				return err
			}
			_, err := tx.AddItems(SoFar, rows)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
