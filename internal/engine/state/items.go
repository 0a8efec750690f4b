package state

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

// An Item is a stored item.
type Item struct {
	ID                store.ItemID
	Source, Kind, Key string
	Page, URL         string
	Batch             int
	ScrapedAt         time.Time
	Fields            spider.Fields
}

// errPruned is met by a long read of a batch that `keep` deletes meanwhile.
var errPruned = errors.New("the batch was deleted while it was being read")

// Items yields the items of a batch, or the Cumulative ones, in the order of their
// IDs and from just above after. It reads in short transactions and flat memory.
func Items(ctx context.Context, s store.Store, batch int, after store.ItemID) iter.Seq2[Item, error] {
	var rows iter.Seq2[store.ItemRow, error]
	if batch == Cumulative {
		rows = cumulativeRows(ctx, s, after)
	} else {
		rows = ownRows(ctx, s, batch, after)
	}
	load := func(rows []store.ItemRow) ([]Item, error) { return loadItems(ctx, s, rows) }
	return flatten(readAhead(convertChunks(readAhead(regroup(rows, fieldBytes)), load)))
}

func fieldBytes(row *store.ItemRow) int { return row.Size }

// ownRows yields the rows of a batch's own items.
func ownRows(ctx context.Context, s store.Store, batch int, after store.ItemID) iter.Seq2[store.ItemRow, error] {
	return func(yield func(store.ItemRow, error) bool) {
		record, err := Find(ctx, s, batch)
		if err != nil {
			yield(store.ItemRow{}, err)
			return
		}
		for row, err := range flatten(itemChunks(ctx, s, record.Number, after)) {
			if err != nil {
				yield(row, err)
				return
			}
			if record.owns(&row) && !yield(row, nil) {
				return
			}
		}
		// A scan of a batch that is being deleted just ends early.
		if _, err := Find(ctx, s, record.Number); errors.Is(err, ErrNoBatch) {
			yield(store.ItemRow{}, errPruned)
		} else if err != nil {
			yield(store.ItemRow{}, err)
		}
	}
}

func loadItems(ctx context.Context, s store.Store, rows []store.ItemRow) ([]Item, error) {
	fields, err := loadVersions(ctx, s, column(rows, itemVersion))
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(rows))
	for i, row := range rows {
		source, kind, key := row.ID.Parts()
		items[i] = Item{
			ID: row.ID, Source: source, Kind: kind, Key: key, Page: row.Page, URL: row.URL,
			Batch: row.Batch, ScrapedAt: row.ScrapedAt, Fields: fields[i],
		}
	}
	return items, nil
}

// loadVersions reads two halves side by side, because the fields of items that were
// crawled in no order lie all over the store.
func loadVersions(ctx context.Context, s store.Store, refs []store.VersionRef) ([]spider.Fields, error) {
	fields := make([]spider.Fields, len(refs))
	half := max(chunkRows/4, (len(refs)+1)/2)
	var halves errgroup.Group
	for start := 0; start < len(refs); start += half {
		halves.Go(func() error {
			wanted := refs[start:min(start+half, len(refs))]
			loaded, err := store.Read(ctx, s, func(r store.Reader) ([]spider.Fields, error) { return r.Versions(wanted) })
			copy(fields[start:], loaded)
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
