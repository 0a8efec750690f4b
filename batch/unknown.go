package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/recrawl/recrawl/extensions"
)

// inDoubt returns the requests that a complete batch did not read: those that
// failed or were skipped, and all that their remembered links lead to and that
// the batch did not reach another way.
func inDoubt(ctx context.Context, store Store, batch int) (map[RequestID]bool, error) {
	doubted := map[RequestID]bool{}
	var pending []RequestID
	for rows, err := range unreadChunks(ctx, store, batch) {
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			doubted[row.ID.Request()], pending = true, append(pending, row.ID.Request())
		}
	}
	for len(pending) > 0 {
		rest := max(0, len(pending)-100)
		unreached, err := read(ctx, store, func(r Reader) ([]RequestID, error) { return unreachedLinks(r, batch, pending[rest:]) })
		if err != nil {
			return nil, err
		}
		pending = pending[:rest]
		for _, request := range unreached {
			if !doubted[request] {
				doubted[request], pending = true, append(pending, request)
			}
		}
	}
	return doubted, nil
}

func unreachedLinks(r Reader, batch int, from []RequestID) (unreached []RequestID, err error) {
	pages, err := r.Pages(from)
	if err != nil {
		return nil, err
	}
	var links []RequestID
	var merges []bool
	for _, page := range pages {
		m, err := decode[memory](page)
		if err != nil {
			return nil, err
		}
		for i := range m.Tasks {
			links, merges = append(links, requestID(&m.Tasks[i])), append(merges, m.Tasks[i].Partial != nil)
		}
		links, merges = append(links, m.Former...), append(merges, make([]bool, len(m.Former))...)
	}
	outcomes, err := r.Outcomes(batch, links)
	for i := range outcomes {
		// A page that was read for one partial item was not read for another.
		if len(outcomes[i]) == 0 || merges[i] {
			unreached = append(unreached, links[i])
		}
	}
	return unreached, err
}

// carryUnknown copies into a complete batch, as Unknown, the baseline's missing
// items whose pages are in doubt. So they stay unknown from batch to batch until
// one sees them or finds them removed. It returns how many there are.
func carryUnknown(ctx context.Context, store Store, record *Record) (count int64, err error) {
	unread := record.Counts.Failed + record.Counts.Skipped
	if record.Baseline == 0 || record.Incremental || unread == 0 && record.Round == 0 {
		return 0, nil
	}
	doubted, err := inDoubt(ctx, store, record.Number)
	if err != nil {
		return 0, err
	}
	anyUnreached, err := failedOnNewGround(ctx, store, record)
	if err != nil {
		return 0, err
	}
	var missing []itemPair
	settle := func() error {
		var add []ItemRow
		err := store.Update(ctx, func(tx Tx) error {
			outcomes, err := tx.Outcomes(record.Number, column(missing, func(p itemPair) RequestID { return p.before.Request }))
			if err != nil {
				return err
			}
			add = nil
			var removed []ItemID
			for i, pair := range missing {
				if row := *pair.before; doubted[row.Request] || anyUnreached && len(outcomes[i]) == 0 {
					row.Change, row.Previous = extensions.Unknown, row.Version
					add = append(add, row)
				} else if pair.after != nil {
					removed = append(removed, row.ID)
				}
			}
			_, err = tx.AddItems(record.Number, add)
			return errors.Join(err, tx.DeleteItems(record.Number, removed))
		})
		missing, count = nil, count+int64(len(add))
		return err
	}
	for pair, err := range joinItems(ctx, store, record.Baseline, record.Number, "", true) {
		if err == nil && pair.before != nil && (pair.after == nil || pair.after.Change == extensions.Unknown) {
			if missing = append(missing, itemPair{new(*pair.before), pair.after}); len(missing) == chunkRows {
				err = settle()
			}
		}
		if err != nil {
			return 0, err
		}
	}
	err = settle()
	return count, err
}

// failedOnNewGround reports whether a link that the baseline never had failed, to
// a kind of page that gives links. Nothing says where it led, as with the next
// page of a list whose cursor has moved.
func failedOnNewGround(ctx context.Context, store Store, record *Record) (bool, error) {
	for rows, err := range unreadChunks(ctx, store, record.Number) {
		var suspects []RequestID
		for i := 0; i < len(rows) && err == nil; i++ {
			var q queued
			q, err = decode[queued](rows[i].Data)
			if rows[i].Outcome == extensions.OutcomeFailed && q.Depth > 0 && slices.Contains(record.Linking, q.Task.Page) {
				suspects = append(suspects, rows[i].ID.Request())
			}
		}
		if err != nil {
			return false, err
		}
		before, err := read(ctx, store, func(r Reader) ([][]extensions.Outcome, error) { return r.Outcomes(record.Baseline, suspects) })
		if err != nil || slices.ContainsFunc(before, func(outcomes []extensions.Outcome) bool { return len(outcomes) == 0 }) {
			return err == nil, err
		}
	}
	return false, nil
}

// wasRead reports whether every task that made a request got its answer.
func wasRead(outcomes []extensions.Outcome) bool {
	return len(outcomes) > 0 && !slices.ContainsFunc(outcomes, func(o extensions.Outcome) bool {
		return o != extensions.OutcomeDone && o != extensions.OutcomeGone
	})
}
