package batch

import (
	"context"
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
	var add []ItemRow
	var settled []ItemID
	flush := func() error {
		defer func() { add, settled = nil, nil }()
		return store.Update(ctx, func(tx Tx) error {
			if err := tx.DeleteItems(record.Number, settled); err != nil {
				return err
			}
			_, err := tx.AddItems(record.Number, add)
			return err
		})
	}
	for pair, err := range joinItems(ctx, store, record.Baseline, record.Number, "", true) {
		switch {
		case err != nil:
			return 0, err
		case pair.before == nil || pair.after != nil && pair.after.Change != extensions.Unknown:
		case doubted[pair.before.Request]:
			row := *pair.before
			row.Change, row.Previous = extensions.Unknown, row.Version
			add, count = append(add, row), count+1
		case pair.after != nil:
			settled = append(settled, pair.after.ID)
		}
		if len(add)+len(settled) == chunkRows {
			if err := flush(); err != nil {
				return 0, err
			}
		}
	}
	return count, flush()
}

// wasRead reports whether every task that made a request got its answer.
func wasRead(outcomes []extensions.Outcome) bool {
	return len(outcomes) > 0 && !slices.ContainsFunc(outcomes, func(o extensions.Outcome) bool {
		return o != extensions.OutcomeDone && o != extensions.OutcomeGone
	})
}
