package batch

import (
	"context"
	"math"
	"slices"
)

// droppingKey lists the batches that are being deleted, so that a kill leaves
// neither a half batch in view nor its rows behind for good.
const droppingKey = "dropping"

// slowestPosition is how far all subscribers of the job have read.
func slowestPosition(ctx context.Context, store Store, job *Job) (int64, error) {
	cursors, err := Cursors(ctx, store)
	position := int64(math.MaxInt64)
	for name := range job.Subscribers {
		position = min(position, cursors[name].Position)
	}
	return position, err
}

// prune deletes the batches beyond Keep. It spares the newest done batch, the
// newest one's baseline, and what a subscriber has yet to read.
func prune(ctx context.Context, store Store, job *Job) error {
	if job.Keep == 0 {
		return nil
	}
	records, err := List(ctx, store)
	if err != nil || len(records) == 0 {
		return err
	}
	position, err := slowestPosition(ctx, store, job)
	if err != nil {
		return err
	}
	spared := map[int]bool{}
	for i, record := range records {
		unread, newest := record.LastSignal > position, i == len(records)-1
		if unread || i >= len(records)-job.Keep {
			spared[record.Number] = true
		}
		if unread || newest {
			spared[record.Baseline] = true
		}
	}
	var kept []Record
	var dropping []int
	for _, record := range records {
		if spared[record.Number] {
			kept = append(kept, record)
		} else {
			dropping = append(dropping, record.Number)
		}
	}

	if dropping, err = markDropping(ctx, store, dropping); err != nil || len(dropping) == 0 {
		return err
	}
	for _, number := range dropping {
		if err := dropVersions(ctx, store, number, kept); err != nil {
			return err
		}
		if err := store.DropBatch(ctx, number); err != nil {
			return err
		}
	}
	if err := dropPages(ctx, store, kept); err != nil {
		return err
	}
	return store.Update(ctx, func(tx Tx) error { return tx.PutValues(0, []Value{{Key: droppingKey}}) })
}

// markDropping hides batches, and returns them with those hidden earlier.
func markDropping(ctx context.Context, store Store, numbers []int) (all []int, err error) {
	err = store.Update(ctx, func(tx Tx) error {
		earlier, _, err := getValue[[]int](tx, 0, droppingKey)
		if all = slices.Concat(earlier, numbers); err != nil || len(numbers) == 0 {
			return err
		}
		hidden := column(numbers, func(number int) Value { return Value{Key: recordKey(number)} })
		return tx.PutValues(0, append(hidden, Value{Key: droppingKey, Data: encode(all)}))
	})
	return all, err
}

// dropVersions deletes the fields that only this batch points at.
func dropVersions(ctx context.Context, store Store, batch int, kept []Record) error {
	holders := append(column(kept, func(r Record) int { return r.Number }), SoFar)
	for rows, err := range itemChunks(ctx, store, batch, "") {
		if err != nil {
			return err
		}
		var candidates []Version
		for _, row := range rows {
			candidates = append(candidates, Version{VersionRef: VersionRef{ID: row.ID, Version: row.Version}})
			if row.Previous != 0 && row.Previous != row.Version {
				candidates = append(candidates, Version{VersionRef: VersionRef{ID: row.ID, Version: row.Previous}})
			}
		}
		err = store.Update(ctx, func(tx Tx) error {
			unused := candidates
			for _, holder := range holders {
				held, err := tx.Items(holder, column(unused, func(v Version) ItemID { return v.ID }))
				if err != nil {
					return err
				}
				var still []Version
				for i, version := range unused {
					if held[i].Version != version.Version && (holder == SoFar || held[i].Previous != version.Version) {
						still = append(still, version)
					}
				}
				unused = still
			}
			return tx.PutVersions(unused)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dropPages forgets the pages that no kept batch saw or is in doubt about. An
// incremental spider forgets none, or it would fetch them again.
func dropPages(ctx context.Context, store Store, kept []Record) error {
	newest := kept[len(kept)-1]
	if newest.Incremental || newest.State != Done {
		return nil
	}
	doubted, err := inDoubt(ctx, store, newest.Number)
	if err != nil {
		return err
	}
	scan := func(r Reader, after RequestID) ([]RequestID, error) { return r.ScanPages(after, chunkRows) }
	for requests, err := range chunks(ctx, store, RequestID{}, scan, func(id RequestID) RequestID { return id }) {
		if err != nil {
			return err
		}
		requests = slices.DeleteFunc(requests, func(id RequestID) bool { return doubted[id] })
		err = store.Update(ctx, func(tx Tx) error {
			unseen := requests
			for _, record := range slices.Backward(kept) {
				outcomes, err := tx.Outcomes(record.Number, unseen)
				if err != nil {
					return err
				}
				var still []RequestID
				for i, id := range unseen {
					if len(outcomes[i]) == 0 {
						still = append(still, id)
					}
				}
				unseen = still
			}
			return tx.PutPages(column(unseen, func(id RequestID) PageRow { return PageRow{Request: id} }))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
