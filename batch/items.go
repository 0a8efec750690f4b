package batch

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// An Item is a stored item.
type Item struct {
	ID                ItemID
	Source, Kind, Key string
	Page, URL         string
	Batch             int
	ScrapedAt         time.Time
	Fields            spider.Fields
}

// holds reports whether a row is one of the batch's own items, rather than
// being there to say what is unknown or, when incremental, already had.
func (r *Record) holds(row *ItemRow) bool {
	return row.Change != extensions.Unknown && (!r.Incremental || row.Change != extensions.Unchanged)
}

// errPruned is met by a long read of a batch that `keep` deletes meanwhile.
var errPruned = errors.New("the batch was deleted while it was being read")

// Items yields the items of a batch, or of SoFar, in the order of their IDs and
// from just above after. It reads in short transactions and flat memory.
func Items(ctx context.Context, store Store, batch int, after ItemID) iter.Seq2[Item, error] {
	return flatten(ahead(func(yield func([]Item, error) bool) {
		var record Record
		check := func() (err error) {
			if batch == SoFar {
				return fold(ctx, store)
			}
			record, err = Find(ctx, store, batch)
			return err
		}
		if err := check(); err != nil {
			yield(nil, err)
			return
		}
		for rows, err := range ahead(itemChunks(ctx, store, batch, after)) {
			rows = slices.DeleteFunc(rows, func(row ItemRow) bool { return !record.holds(&row) })
			for err == nil && len(rows) > 0 {
				count := leading(rows, ScanBytes, func(row *ItemRow) int { return row.Size })
				var items []Item
				if items, err = withFields(ctx, store, rows[:count]); err == nil && !yield(items, nil) {
					return
				}
				rows = rows[count:]
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		if err := check(); errors.Is(err, ErrNoBatch) {
			yield(nil, errPruned)
		} else if err != nil {
			yield(nil, err)
		}
	}))
}

func withFields(ctx context.Context, store Store, rows []ItemRow) ([]Item, error) {
	fields, err := loadVersions(ctx, store, column(rows, func(row ItemRow) VersionRef { return VersionRef{ID: row.ID, Version: row.Version} }))
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = Item{ID: row.ID, Page: row.Page, URL: row.URL, Batch: row.Batch, ScrapedAt: row.ScrapedAt, Fields: fields[i]}
		items[i].Source, items[i].Kind, items[i].Key = row.ID.Parts()
	}
	return items, nil
}

// loadVersions reads two halves side by side: the fields of items that were
// crawled in no order lie all over the store.
func loadVersions(ctx context.Context, store Store, refs []VersionRef) ([]spider.Fields, error) {
	fields, half := make([]spider.Fields, len(refs)), max(chunkRows/4, (len(refs)+1)/2)
	var halves errgroup.Group
	for start := 0; start < len(refs); start += half {
		halves.Go(func() error {
			some, err := read(ctx, store, func(r Reader) ([]spider.Fields, error) { return r.Versions(refs[start:min(start+half, len(refs))]) })
			copy(fields[start:], some)
			return err
		})
	}
	if err := halves.Wait(); err != nil {
		return nil, err
	}
	if slices.Contains(fields, "") {
		return nil, errPruned
	}
	return fields, nil
}

// A Failure is a task that failed for good.
type Failure struct {
	ID       TaskID
	URL      string
	Attempts int
	Error    string
}

// Failures yields the failed tasks of a batch.
func Failures(ctx context.Context, store Store, batch int) iter.Seq2[Failure, error] {
	return func(yield func(Failure, error) bool) {
		for row, err := range flatten(unreadChunks(ctx, store, batch)) {
			if err == nil && row.Outcome != extensions.OutcomeFailed {
				continue
			}
			var q queued
			if err == nil {
				q, err = decode[queued](row.Data)
			}
			if !yield(Failure{ID: row.ID, URL: q.Task.URL, Attempts: q.Attempts, Error: q.Error}, err) || err != nil {
				return
			}
		}
	}
}
