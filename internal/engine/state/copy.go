package state

import (
	"context"
	"errors"
	"iter"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

// Copy writes all that one store holds into an empty one, in short transactions.
// It leads the first meanwhile. After a failure it may be called again.
func Copy(ctx context.Context, from, to store.Store) error {
	ctx, resign, err := from.Lead(ctx)
	if err != nil {
		return err
	}
	defer resign()
	defer func() { _ = from.Release(context.WithoutCancel(ctx)) }() // only its own claims are at stake

	before, err := NewJournal(from).Head(ctx)
	if err != nil {
		return err
	}
	if err := (copier{from, to}).all(ctx); err != nil {
		return err
	}
	after, err := NewJournal(from).Head(ctx)
	if err == nil && after != before {
		return errors.New("the store changed while it was being copied; stop `serve` and copy it again")
	}
	return err
}

type copier struct{ from, to store.Store }

func (c copier) all(ctx context.Context) error {
	records, err := List(ctx, c.from)
	if err != nil {
		return err
	}
	for _, batch := range append(column(records, recordNumber), spiderWide) {
		for _, step := range []func(context.Context, int) error{c.tasks, c.items, c.values} {
			if err := step(ctx, batch); err != nil {
				return err
			}
		}
	}
	if err := c.cachedPages(ctx); err != nil {
		return err
	}
	return c.journal(ctx)
}

// writeChunks writes each chunk in a transaction of its own.
func writeChunks[R any](ctx context.Context, to store.Store, chunks iter.Seq2[[]R, error], write func(store.Tx, []R) error) error {
	for rows, err := range readAhead(chunks) {
		if err != nil {
			return err
		}
		if err := to.Update(ctx, func(tx store.Tx) error { return write(tx, rows) }); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) tasks(ctx context.Context, batch int) error {
	add := func(tx store.Tx, rows []store.TaskRow) error {
		_, err := tx.AddTasks(batch, rows)
		return err
	}
	scan := func(r store.Reader, after store.TaskID) ([]store.TaskRow, error) {
		return r.ScanFinished(batch, after, chunkRows)
	}
	if err := writeChunks(ctx, c.to, chunks(ctx, c.from, store.TaskID{}, scan, taskRowID), add); err != nil {
		return err
	}
	return writeChunks(ctx, c.to, queuedChunks(ctx, c.from, batch), add)
}

func (c copier) items(ctx context.Context, batch int) error {
	bothVersions := func(row *store.ItemRow) int { return 2 * row.Size }
	for rows, err := range regroup(flatten(itemChunks(ctx, c.from, batch, "")), bothVersions) {
		if err != nil {
			return err
		}
		if err := c.itemsWithVersions(ctx, batch, rows); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) itemsWithVersions(ctx context.Context, batch int, rows []store.ItemRow) error {
	refs := versionsOf(rows)
	fields, err := store.Read(ctx, c.from, func(r store.Reader) ([]spider.Fields, error) { return r.Versions(refs) })
	if err != nil {
		return err
	}
	versions := make([]store.Version, len(refs))
	for i, ref := range refs {
		versions[i] = store.Version{VersionRef: ref, Fields: fields[i]}
	}
	return c.to.Update(ctx, func(tx store.Tx) error {
		if _, err := tx.AddItems(batch, rows); err != nil {
			return err
		}
		return tx.PutVersions(versions)
	})
}

func (c copier) values(ctx context.Context, batch int) error {
	put := func(tx store.Tx, values []store.Value) error { return tx.PutValues(batch, values) }
	return writeChunks(ctx, c.to, valueChunks(ctx, c.from, batch, ""), put)
}

func (c copier) cachedPages(ctx context.Context) error {
	scan := func(r store.Reader, after store.RequestID) ([]store.PageRow, error) {
		requests, err := r.ScanPages(after, chunkRows/4)
		if err != nil {
			return nil, err
		}
		data, err := r.Pages(requests)
		pages := make([]store.PageRow, len(data))
		for i := range data {
			pages[i] = store.PageRow{Request: requests[i], Data: data[i]}
		}
		count := countWithin(pages, store.ScanBytes, func(page *store.PageRow) int { return len(page.Data) })
		return pages[:count], err
	}
	key := func(page store.PageRow) store.RequestID { return page.Request }
	return writeChunks(ctx, c.to, chunks(ctx, c.from, store.RequestID{}, scan, key), store.Tx.PutPages)
}

func (c copier) journal(ctx context.Context) error {
	scan := func(r store.Reader, after int64) ([]store.Entry, error) { return r.ScanJournal(after, chunkRows) }
	key := func(entry store.Entry) int64 { return entry.Last }
	return writeChunks(ctx, c.to, chunks(ctx, c.from, 0, scan, key), store.Tx.Append)
}
