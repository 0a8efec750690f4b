package batch

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"

	"github.com/recrawl/recrawl/spider"
)

// Copy writes all that one store holds into an empty one, in short transactions.
// It leads the first meanwhile. After a failure it may be called again.
func Copy(ctx context.Context, from, to Store) error {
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
	records, err := List(ctx, from)
	if err != nil {
		return err
	}
	c := copier{ctx, from, to}
	for _, number := range append(column(records, func(r Record) int { return r.Number }), SoFar) {
		for _, step := range []func(int) error{c.tasks, c.queue, c.items, c.values} {
			if err := step(number); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(c.pages(), c.journal()); err != nil {
		return err
	}
	if after, err := NewJournal(from).Head(ctx); err != nil || after != before {
		return cmp.Or(err, errors.New("the store changed while it was being copied; stop `serve` and copy it again"))
	}
	return nil
}

type copier struct {
	ctx      context.Context
	from, to Store
}

func pour[R any](c copier, chunks iter.Seq2[[]R, error], write func(Tx, []R) error) error {
	for rows, err := range ahead(chunks) {
		if err == nil {
			err = c.to.Update(c.ctx, func(tx Tx) error { return write(tx, rows) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addTasks(number int) func(Tx, []TaskRow) error {
	return func(tx Tx, rows []TaskRow) error {
		_, err := tx.AddTasks(number, rows)
		return err
	}
}

func (c copier) tasks(number int) error {
	scan := func(r Reader, after TaskID) ([]TaskRow, error) { return r.ScanFinished(number, after, chunkRows) }
	return pour(c, chunks(c.ctx, c.from, TaskID{}, scan, func(row TaskRow) TaskID { return row.ID }), addTasks(number))
}

func (c copier) queue(number int) error {
	scan := func(r Reader, after string) ([]string, error) { return r.ScanHosts(number, after, chunkRows) }
	return pour(c, func(yield func([]TaskRow, error) bool) {
		for host, err := range flatten(chunks(c.ctx, c.from, "", scan, func(host string) string { return host })) {
			for rows := []TaskRow{{}}; len(rows) > 0; {
				if err == nil {
					rows, err = c.from.Claim(c.ctx, number, host, math.MinInt, chunkRows)
				}
				if !yield(rows, err) || err != nil {
					return
				}
			}
		}
	}, addTasks(number))
}

func (c copier) items(number int) error {
	for rows, err := range itemChunks(c.ctx, c.from, number, "") {
		for err == nil && len(rows) > 0 {
			count := leading(rows, ScanBytes, func(row *ItemRow) int { return 2 * row.Size })
			err, rows = c.itemsWithVersions(number, rows[:count]), rows[count:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c copier) itemsWithVersions(number int, rows []ItemRow) error {
	var refs []VersionRef
	for _, row := range rows {
		if refs = append(refs, VersionRef{ID: row.ID, Version: row.Version}); row.Previous != 0 && row.Previous != row.Version {
			refs = append(refs, VersionRef{ID: row.ID, Version: row.Previous})
		}
	}
	fields, err := read(c.ctx, c.from, func(r Reader) ([]spider.Fields, error) { return r.Versions(refs) })
	if err != nil {
		return err
	}
	versions := make([]Version, len(refs))
	for i, ref := range refs {
		versions[i] = Version{ref, fields[i]}
	}
	return c.to.Update(c.ctx, func(tx Tx) error {
		_, err := tx.AddItems(number, rows)
		return cmp.Or(err, tx.PutVersions(versions))
	})
}

func (c copier) values(number int) error {
	scan := func(r Reader, after string) ([]Value, error) { return r.ScanValues(number, after, chunkRows) }
	return pour(c, chunks(c.ctx, c.from, "", scan, func(v Value) string { return v.Key }),
		func(tx Tx, values []Value) error { return tx.PutValues(number, values) })
}

func (c copier) pages() error {
	scan := func(r Reader, after RequestID) (pages []PageRow, err error) {
		requests, err := r.ScanPages(after, chunkRows/4)
		if err != nil {
			return nil, err
		}
		data, err := r.Pages(requests)
		for i := range data {
			pages = append(pages, PageRow{requests[i], data[i]})
		}
		return pages[:leading(pages, ScanBytes, func(page *PageRow) int { return len(page.Data) })], err
	}
	return pour(c, chunks(c.ctx, c.from, RequestID{}, scan, func(page PageRow) RequestID { return page.Request }), Tx.PutPages)
}

func (c copier) journal() error {
	scan := func(r Reader, after int64) ([]Entry, error) { return r.ScanJournal(after, chunkRows) }
	return pour(c, chunks(c.ctx, c.from, 0, scan, func(e Entry) int64 { return e.Last }), Tx.Append)
}
