package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"

	"github.com/recrawl/recrawl/stats"
)

// Batches implements stats.Database.
func (d *Database) Batches(ctx context.Context, ranges []stats.BatchRange) ([]*stats.Batch, error) {
	const query = `SELECT json_remove(document, '$.sources', '$.response_status_count', '$.item_dropped_reasons_count')
		FROM batch_stats WHERE spider = ? AND batch BETWEEN ? AND ?`
	var batches []*stats.Batch
	collect := func(row *sql.Rows) error {
		var document []byte
		if err := row.Scan(&document); err != nil {
			return d.wrap(err)
		}
		batch := new(stats.Batch)
		batches = append(batches, batch)
		return d.wrap(json.Unmarshal(document, batch))
	}
	for _, r := range ranges {
		if err := d.eachRow(ctx, query, []any{r.Spider, r.From, r.To}, collect); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// DaysOf implements stats.Database.
func (d *Database) DaysOf(ctx context.Context, batches []stats.BatchKey) ([]*stats.Day, error) {
	var days []*stats.Day
	collect := func(day *stats.Day) error {
		days = append(days, new(*day))
		return nil
	}
	for _, key := range batches {
		if err := d.eachDay(ctx, allColumns, whereBatch, []any{key.Store, key.Spider, key.Batch}, collect); err != nil {
			return nil, err
		}
	}
	return days, nil
}

// Days implements stats.Database.
func (d *Database) Days(ctx context.Context, filter stats.Filter, visit func(*stats.Day)) error {
	const where = " WHERE day BETWEEN ?1 AND ?2 AND ?3 IN ('', source) AND ?4 IN ('', spider)"
	args := []any{filter.From, cmp.Or(filter.To, "9999"), filter.Source, filter.Spider}
	return d.eachDay(ctx, reportColumns, where, args, func(day *stats.Day) error {
		visit(day)
		return nil
	})
}

// eachDay visits rows of daily_stats, reusing one value.
func (d *Database) eachDay(ctx context.Context, columns, where string, args []any, visit func(*stats.Day) error) error {
	var day stats.Day
	fields := dayFields(&day, columns)
	return d.eachRow(ctx, "SELECT "+columns+" FROM daily_stats"+where, args, func(row *sql.Rows) error {
		if err := row.Scan(fields...); err != nil {
			return d.wrap(err)
		}
		return visit(&day)
	})
}

// eachRow runs a query. It stops at the first error of visit, and returns it as it is.
func (d *Database) eachRow(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := d.db.QueryContext(ctx, query, args...)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return d.wrap(rows.Err())
}
