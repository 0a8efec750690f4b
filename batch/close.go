package batch

import (
	"context"
	"errors"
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
	if len(failed) == 0 || record.WasDone {
		state, reason, failed = Done, ReasonFinished, nil
	}
	_, err = work(ctx, store, joined, func(l *ledger) error {
		l.record.FailedChecks, l.record.Unknown = failed, unknown
		if baseline, err := getRecord(l, record.Baseline); err == nil && !record.Incremental {
			l.record.Removed = max(0, baseline.Counts.Items+baseline.Unknown-(record.Counts.Items-record.Counts.Added)-unknown)
		} else if ignoreNoBatch(err) != nil {
			return err
		}
		l.close(state, reason).EmptySources = empty
		return nil
	})
	if err != nil {
		return err
	}
	return fold(ctx, store)
}

var errFolded = errors.New("another process has folded it")

// fold adds the last done incremental batch to SoFar, if that is still to do.
// Call it before reading SoFar.
func fold(ctx context.Context, store Store) error {
	wanted, err := read(ctx, store, func(r Reader) (unfolded, error) {
		h, _, err := getValue[head](r, 0, headKey)
		return h.Unfolded, err
	})
	if err != nil || wanted.Batch == 0 {
		return err
	}
	step := func(apply func(*ledger) error) error {
		_, err := change(ctx, store, func(l *ledger) error {
			if l.head.Unfolded != wanted {
				return errFolded
			}
			return apply(l)
		})
		return err
	}
	for rows, scanErr := range itemChunks(ctx, store, wanted.Batch, "") {
		rows = slices.DeleteFunc(rows, func(row ItemRow) bool { return row.Change == extensions.Unchanged })
		if err = scanErr; err == nil && len(rows) > 0 {
			err = step(func(l *ledger) error {
				if err := l.DeleteItems(SoFar, itemIDs(rows)); err != nil {
					return err
				}
				_, err := l.AddItems(SoFar, rows)
				return err
			})
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = step(func(l *ledger) error {
			l.head.Unfolded = unfolded{}
			return nil
		})
	}
	if errors.Is(err, errFolded) {
		return nil
	}
	return err
}
