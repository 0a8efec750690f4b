package sink

import (
	"context"
	"time"
)

// maxStaleKeys is how many keys of rows to mark are held in memory at once.
const maxStaleKeys = 200_000

// A publication is what has been received of an extensions.Publication.
type publication struct {
	time    time.Time
	whole   bool
	signals int64
	// rows has the rows that are to stay live, by their KeyHash.
	rows map[uint64]publishedRow
	// foundFieldLate says that some rows were written before a field was known, and so may
	// keep an old value of it. The next publication must be a whole one.
	foundFieldLate bool
}

type publishedRow struct {
	// batch is the one in which the row's item was scraped.
	batch int32
	// scan is the number of the last scan of the target that came across the row.
	scan int32
}

// admit returns the rows to write. Under a table's own key, several items may have one row.
// The newest gets it, and of those from one batch all but the first are rejected.
func (p *publication) admit(rows []*Row) (admitted []*Row) {
	for _, row := range rows {
		earlier, taken := p.rows[row.KeyHash]
		switch {
		case !taken || int(earlier.batch) < row.signal.Batch:
			p.keep(row)
			admitted = append(admitted, row)
		case int(earlier.batch) == row.signal.Batch:
			row.Rejection = "another item has the same values in the plugin's key; add a field that tells them apart, such as _source"
		}
	}
	return admitted
}

// keep notes that a row is to stay live. That holds for a rejected item's row too, which is out of date but not removed.
func (p *publication) keep(row *Row) {
	p.rows[row.KeyHash] = publishedRow{batch: int32(row.signal.Batch)}
}

// markOthers sets the marks in each live row that the publication does not have.
func (p *publication) markOthers(ctx context.Context, target Target, marks []Column) error {
	for scan := int32(1); ; scan++ {
		stale, err := p.staleKeys(ctx, target, scan)
		if err != nil || len(stale) == 0 {
			return err
		}
		marked, err := target.Update(ctx, stale, marks)
		if err != nil || marked == 0 || len(stale) < maxStaleKeys {
			return err
		}
	}
}

// staleKeys finds up to maxStaleKeys rows to mark. Where a collection has several documents
// for one key, an upsert changes the first, so the others are stale.
func (p *publication) staleKeys(ctx context.Context, target Target, scan int32) (stale [][]Column, err error) {
	for stored, err := range target.LiveRows(ctx) {
		if err != nil {
			return nil, err
		}
		if row, published := p.rows[stored.KeyHash]; published && row.scan != scan {
			row.scan = scan
			p.rows[stored.KeyHash] = row
			continue
		}
		stale = append(stale, stored.Key)
		if len(stale) == maxStaleKeys {
			break
		}
	}
	return stale, nil
}
