package state

import (
	"context"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// droppingKey lists the batches that are being deleted, so that a kill leaves
// neither half a batch in view nor its rows behind for good.
const droppingKey = "dropping"

// Prune deletes all but the newest keep batches, or none if keep is 0. It spares the
// newest one's baseline, what is yet to pass on to a later batch, and what
// the named subscribers have yet to read.
func Prune(ctx context.Context, s store.Store, keep int, subscribers []string) error {
	if keep == 0 {
		return nil
	}
	records, err := List(ctx, s)
	if err != nil || len(records) == 0 {
		return err
	}
	position, err := SlowestPosition(ctx, s, subscribers)
	if err != nil {
		return err
	}
	kept, dropping := chooseKept(records, keep, position)
	if dropping, err = hideBatches(ctx, s, dropping); err != nil || len(dropping) == 0 {
		return err
	}
	for _, number := range dropping {
		if err := dropVersions(ctx, s, number, kept); err != nil {
			return err
		}
		if err := s.DropBatch(ctx, number); err != nil {
			return err
		}
	}
	if err := dropCachedPages(ctx, s, kept); err != nil {
		return err
	}
	return s.Update(ctx, func(tx store.Tx) error { return tx.PutValues(spiderWide, []store.Value{{Key: droppingKey}}) })
}

// chooseKept takes the position up to which every subscriber has read.
func chooseKept(records []Record, keep int, position int64) (kept []Record, dropping []int) {
	spared := map[int]bool{}
	needed := 0
	for _, record := range records {
		if record.work.Begun {
			needed = record.oldestNeeded()
		}
	}
	for i, record := range records {
		undelivered := record.LastSignal > position
		if undelivered || record.Number >= needed || i >= len(records)-keep {
			spared[record.Number] = true
		}
		if undelivered || i == len(records)-1 {
			spared[record.Baseline] = true
		}
	}
	for _, record := range records {
		if spared[record.Number] {
			kept = append(kept, record)
		} else {
			dropping = append(dropping, record.Number)
		}
	}
	return kept, dropping
}

// hideBatches deletes the records of batches, and returns them with those hidden earlier.
func hideBatches(ctx context.Context, s store.Store, numbers []int) (hidden []int, err error) {
	err = s.Update(ctx, func(tx store.Tx) error {
		earlier, _, err := getValue[[]int](tx, spiderWide, droppingKey)
		hidden = slices.Concat(earlier, numbers)
		if err != nil || len(numbers) == 0 {
			return err
		}
		values := column(numbers, func(number int) store.Value { return store.Value{Key: recordKey(number)} })
		values = append(values, store.Value{Key: droppingKey, Data: encode(hidden)})
		return tx.PutValues(spiderWide, values)
	})
	return hidden, err
}

// versionsOf lists the versions that rows point at.
func versionsOf(rows []store.ItemRow) []store.VersionRef {
	var refs []store.VersionRef
	for _, row := range rows {
		refs = append(refs, itemVersion(row))
		if row.Previous != 0 && row.Previous != row.Version {
			refs = append(refs, store.VersionRef{ID: row.ID, Version: row.Previous})
		}
	}
	return refs
}

// dropVersions deletes the fields that only this batch points at.
func dropVersions(ctx context.Context, s store.Store, batch int, kept []Record) error {
	holders := append(column(kept, recordNumber), Cumulative)
	for rows, err := range itemChunks(ctx, s, batch, "") {
		if err != nil {
			return err
		}
		err = s.Update(ctx, func(tx store.Tx) (err error) {
			unused := versionsOf(rows)
			for _, holder := range holders {
				if unused, err = unusedBy(tx, holder, unused); err != nil {
					return err
				}
			}
			return tx.PutVersions(column(unused, func(ref store.VersionRef) store.Version { return store.Version{VersionRef: ref} }))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func recordNumber(r Record) int { return r.Number }

// unusedBy returns the versions that a batch does not point at.
func unusedBy(r store.Reader, batch int, refs []store.VersionRef) ([]store.VersionRef, error) {
	rows, err := r.Items(batch, column(refs, func(ref store.VersionRef) store.ItemID { return ref.ID }))
	var unused []store.VersionRef
	for i, row := range rows {
		// A diff reads the previous version, and no diff is made of the Cumulative rows.
		inDiff := batch != Cumulative && row.Previous == refs[i].Version
		if row.Version != refs[i].Version && !inDiff {
			unused = append(unused, refs[i])
		}
	}
	return unused, err
}

// dropCachedPages forgets the pages that no kept batch saw or is in doubt about. An
// incremental spider forgets none, or it would fetch them again.
func dropCachedPages(ctx context.Context, s store.Store, kept []Record) error {
	newest := kept[len(kept)-1]
	if newest.Incremental || newest.State != extensions.Done {
		return nil
	}
	doubts, err := findDoubts(ctx, s, &newest)
	if err != nil {
		return err
	}
	scan := func(r store.Reader, after store.RequestID) ([]store.RequestID, error) {
		return r.ScanPages(after, chunkRows)
	}
	for requests, err := range chunks(ctx, s, store.RequestID{}, scan, func(id store.RequestID) store.RequestID { return id }) {
		if err != nil {
			return err
		}
		if err := s.Update(ctx, func(tx store.Tx) error { return dropUnseenPages(tx, requests, kept, doubts) }); err != nil {
			return err
		}
	}
	return nil
}

func dropUnseenPages(tx store.Tx, requests []store.RequestID, kept []Record, doubts *doubts) (err error) {
	for _, record := range slices.Backward(kept) {
		if requests, err = unseenBy(tx, record.Number, requests); err != nil {
			return err
		}
	}
	inDoubt, err := doubts.areUnreached(tx, requests)
	if err != nil {
		return err
	}
	var dropped []store.PageRow
	for i, request := range requests {
		if !inDoubt[i] {
			dropped = append(dropped, store.PageRow{Request: request})
		}
	}
	return tx.PutPages(dropped)
}

// unseenBy returns the requests that no task of a batch makes.
func unseenBy(r store.Reader, batch int, requests []store.RequestID) ([]store.RequestID, error) {
	outcomes, err := r.Outcomes(batch, requests)
	var unseen []store.RequestID
	for i := range outcomes {
		if len(outcomes[i]) == 0 {
			unseen = append(unseen, requests[i])
		}
	}
	return unseen, err
}
