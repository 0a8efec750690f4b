package state

import (
	"context"
	"slices"
	"sync"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// Novelty tells an incremental batch whether a page of a list has anything that earlier batches had not.
type Novelty struct {
	Store store.Store
	Batch *Record

	mu sync.Mutex
	// hasHole is nil until it is known.
	hasHole *bool
}

// HasNew reports whether one of a page's links or items is new. It also does so for every
// page if the batch before may have left a hole in a list, since that could now be on any page.
func (n *Novelty) HasNew(ctx context.Context, links []store.RequestID, items []store.ItemID) (bool, error) {
	if hasHole, err := n.mayHaveHole(ctx); hasHole || err != nil {
		return hasHole, err
	}
	return store.Read(ctx, n.Store, func(r store.Reader) (bool, error) {
		rows, err := r.Items(Cumulative, items)
		if err != nil || slices.ContainsFunc(rows, func(row store.ItemRow) bool { return row.Version == 0 }) {
			return true, err
		}
		return n.hasNewLink(r, links)
	})
}

func (n *Novelty) hasNewLink(r store.Reader, links []store.RequestID) (bool, error) {
	pages, err := r.Pages(links)
	if err != nil {
		return false, err
	}
	// A page that was gone or forbidden is not cached, and is not new either.
	outcomes, err := r.Outcomes(n.Batch.Baseline, links)
	if err != nil {
		return false, err
	}
	for i, data := range pages {
		if len(outcomes[i]) > 0 {
			continue
		}
		if data == nil {
			return true, nil
		}
		// Another list of this batch may have led there first.
		if page, err := decode[CachedPage](data); err != nil || page.ParsedIn == n.Batch.Number {
			return true, err
		}
	}
	return false, nil
}

func (n *Novelty) mayHaveHole(ctx context.Context) (bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hasHole == nil {
		hasHole, err := n.findHole(ctx)
		if err != nil {
			return false, err
		}
		n.hasHole = &hasHole
	}
	return *n.hasHole, nil
}

func (n *Novelty) findHole(ctx context.Context) (bool, error) {
	if n.Batch.Baseline != n.Batch.Number-1 || n.Batch.Baseline == 0 {
		return true, nil
	}
	for rows, err := range unfetchedChunks(ctx, n.Store, n.Batch.Baseline) {
		if err != nil {
			return false, err
		}
		tasks, err := decodeTasks(slices.DeleteFunc(rows, func(row store.TaskRow) bool { return row.Outcome != extensions.OutcomeFailed }))
		if err != nil || slices.ContainsFunc(tasks, func(t *Task) bool { return t.UntilSeen }) {
			return true, err
		}
	}
	return false, nil
}
