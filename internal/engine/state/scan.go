package state

import (
	"context"
	"iter"
	"math"
	"sync"

	"github.com/recrawl/recrawl/batch/store"
)

// chunkRows is how many rows one short transaction of a long job takes.
const chunkRows = 2000

// chunks runs a scan to its end, one short read at a time.
func chunks[K, R any](
	ctx context.Context, s store.Store, from K, scan func(r store.Reader, after K) ([]R, error), key func(R) K,
) iter.Seq2[[]R, error] {
	return func(yield func([]R, error) bool) {
		after := from
		for {
			rows, err := store.Read(ctx, s, func(r store.Reader) ([]R, error) { return scan(r, after) })
			if err != nil {
				yield(nil, err)
				return
			}
			if len(rows) == 0 {
				return
			}
			after = key(rows[len(rows)-1])
			if !yield(rows, nil) {
				return
			}
		}
	}
}

func itemChunks(ctx context.Context, s store.Store, batch int, after store.ItemID) iter.Seq2[[]store.ItemRow, error] {
	scan := func(r store.Reader, after store.ItemID) ([]store.ItemRow, error) {
		return r.ScanItems(batch, after, chunkRows)
	}
	return chunks(ctx, s, after, scan, itemID)
}

// unfetchedChunks yields the tasks that failed or were skipped.
func unfetchedChunks(ctx context.Context, s store.Store, batch int) iter.Seq2[[]store.TaskRow, error] {
	scan := func(r store.Reader, after store.TaskID) ([]store.TaskRow, error) {
		return r.ScanUnfetched(batch, after, chunkRows)
	}
	return chunks(ctx, s, store.TaskID{}, scan, taskRowID)
}

// queuedChunks claims and yields every queued task of a batch. The caller
// releases them.
func queuedChunks(ctx context.Context, s store.Store, batch int) iter.Seq2[[]store.TaskRow, error] {
	scan := func(r store.Reader, after string) ([]string, error) { return r.ScanHosts(batch, after, chunkRows) }
	return func(yield func([]store.TaskRow, error) bool) {
		for host, err := range flatten(chunks(ctx, s, "", scan, func(host string) string { return host })) {
			for err == nil {
				var rows []store.TaskRow
				rows, err = s.Claim(ctx, batch, host, math.MinInt, chunkRows)
				if err != nil || len(rows) == 0 {
					break
				}
				if !yield(rows, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

func itemID(row store.ItemRow) store.ItemID { return row.ID }

func itemRequest(row store.ItemRow) store.RequestID { return row.Request }

func itemVersion(row store.ItemRow) store.VersionRef {
	return store.VersionRef{ID: row.ID, Version: row.Version}
}

func taskRowID(row store.TaskRow) store.TaskID { return row.ID }

// column takes one value from each row.
func column[R, C any](rows []R, get func(R) C) []C {
	values := make([]C, len(rows))
	for i, row := range rows {
		values[i] = get(row)
	}
	return values
}

// countWithin counts the leading values that it takes to reach a size, or all of them.
func countWithin[T any](values []T, size int, sizeOf func(*T) int) int {
	for i := range values {
		size -= sizeOf(&values[i])
		if size <= 0 {
			return i + 1
		}
	}
	return len(values)
}

// flatten yields each row of each chunk, and ends after an error.
func flatten[T any](chunks iter.Seq2[[]T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for rows, err := range chunks {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// regroup gathers rows into chunks of up to chunkRows, or of about store.ScanBytes.
func regroup[T any](rows iter.Seq2[T, error], sizeOf func(*T) int) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		var chunk []T
		size := 0
		for row, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			chunk = append(chunk, row)
			size += sizeOf(&chunk[len(chunk)-1])
			if len(chunk) < chunkRows && size < store.ScanBytes {
				continue
			}
			if !yield(chunk, nil) {
				return
			}
			chunk = make([]T, 0, len(chunk))
			size = 0
		}
		if len(chunk) > 0 {
			yield(chunk, nil)
		}
	}
}

// convertChunks converts each chunk, and ends after an error.
func convertChunks[T, U any](chunks iter.Seq2[[]T, error], convert func([]T) ([]U, error)) iter.Seq2[[]U, error] {
	return func(yield func([]U, error) bool) {
		for rows, err := range chunks {
			var converted []U
			if err == nil {
				converted, err = convert(rows)
			}
			if !yield(converted, err) || err != nil {
				return
			}
		}
	}
}

// readAhead reads the next chunk on another goroutine while this one is used.
func readAhead[T any](chunks iter.Seq2[[]T, error]) iter.Seq2[[]T, error] {
	type chunk struct {
		rows []T
		err  error
	}
	return func(yield func([]T, error) bool) {
		ready := make(chan chunk)
		unwanted := make(chan struct{})
		var reading sync.WaitGroup
		defer reading.Wait()
		defer close(unwanted)
		reading.Go(func() {
			defer close(ready)
			for rows, err := range chunks {
				select {
				case ready <- chunk{rows, err}:
				case <-unwanted:
					return
				}
			}
		})
		for c := range ready {
			if !yield(c.rows, c.err) {
				return
			}
		}
	}
}
