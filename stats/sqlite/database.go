// Package sqlite keeps stats in an embedded file.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/stats"
)

// A Database is a stats.Database in one file, which processes may share.
type Database struct {
	path string
	db   *sql.DB
}

var _ stats.Database = (*Database)(nil)

// Open opens the file, making it if need be.
func Open(ctx context.Context, path string) (*Database, error) {
	db, err := sqlitefile.Open(ctx, path, migrations)
	if err != nil {
		return nil, err
	}
	return &Database{path: path, db: db}, nil
}

// Close implements stats.Database.
func (d *Database) Close(context.Context) error { return d.db.Close() }

func (d *Database) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stats file %s: %w", d.path, err)
}

// Position implements stats.Database.
func (d *Database) Position(ctx context.Context, stream extensions.Stream) (int64, error) {
	const query = "SELECT position FROM stats_positions WHERE store = ? AND spider = ?"
	var position int64
	err := d.db.QueryRowContext(ctx, query, stream.Store, stream.Spider).Scan(&position)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return position, d.wrap(err)
}

// dayKeyColumns is how many of dayColumns make the primary key.
const dayKeyColumns = 5

// dayColumns points at a day's fields, in the order of the columns of daily_stats.
func dayColumns(day *stats.Day) []any {
	return []any{
		&day.Day, &day.Source, &day.Store, &day.Spider, &day.Batch,
		&day.Items, &day.Added, &day.Changed, &day.Pages, &day.Failed, &day.Bytes, &day.Elapsed, &day.LastSignal,
	}
}

// Load implements stats.Database.
func (d *Database) Load(ctx context.Context, batches []*stats.Batch, days []*stats.Day) error {
	for _, batch := range batches {
		if err := d.loadBatch(ctx, batch); err != nil {
			return d.wrap(err)
		}
	}
	return d.wrap(d.loadDays(ctx, days))
}

func (d *Database) loadBatch(ctx context.Context, batch *stats.Batch) error {
	const query = "SELECT document FROM batch_stats WHERE store = ? AND spider = ? AND batch = ?"
	var document []byte
	err := d.db.QueryRowContext(ctx, query, batch.Store, batch.Spider, batch.Batch).Scan(&document)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(document, batch)
}

func (d *Database) loadDays(ctx context.Context, days []*stats.Day) error {
	find, err := d.db.PrepareContext(ctx, "SELECT * FROM daily_stats WHERE day = ? AND source = ? AND store = ? AND spider = ? AND batch = ?")
	if err != nil {
		return err
	}
	defer func() { _ = find.Close() }()
	for _, day := range days {
		columns := dayColumns(day)
		err := find.QueryRowContext(ctx, columns[:dayKeyColumns]...).Scan(columns...)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return nil
}

// Save implements stats.Database.
func (d *Database) Save(ctx context.Context, batches []*stats.Batch, days []*stats.Day, stream extensions.Stream, position int64) error {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := sqlitefile.CheckFormat(ctx, tx, migrations); err != nil {
		return d.wrap(err)
	}
	if err := saveBatches(ctx, tx, batches); err != nil {
		return d.wrap(err)
	}
	if err := saveDays(ctx, tx, days); err != nil {
		return d.wrap(err)
	}
	_, err = tx.ExecContext(ctx, "INSERT OR REPLACE INTO stats_positions VALUES (?, ?, ?)", stream.Store, stream.Spider, position)
	if err != nil {
		return d.wrap(err)
	}
	return d.wrap(tx.Commit())
}

func saveBatches(ctx context.Context, tx *sql.Tx, batches []*stats.Batch) error {
	const replace = "INSERT OR REPLACE INTO batch_stats VALUES (?, ?, ?, ?)"
	for _, batch := range batches {
		document, err := json.Marshal(batch)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, replace, batch.Store, batch.Spider, batch.Batch, string(document)); err != nil {
			return err
		}
	}
	return nil
}

func saveDays(ctx context.Context, tx *sql.Tx, days []*stats.Day) error {
	replace, err := tx.PrepareContext(ctx, "INSERT OR REPLACE INTO daily_stats VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	defer func() { _ = replace.Close() }()
	for _, day := range days {
		if _, err := replace.ExecContext(ctx, dayColumns(day)...); err != nil {
			return err
		}
	}
	return nil
}

// Days implements stats.Database.
func (d *Database) Days(ctx context.Context, filter stats.Filter, visit func(*stats.Day)) error {
	return d.eachDay(ctx, filter, func(day *stats.Day) error {
		visit(day)
		return nil
	})
}

// eachDay is like Days, but stops at the first error of visit and returns it.
func (d *Database) eachDay(ctx context.Context, filter stats.Filter, visit func(*stats.Day) error) error {
	const query = "SELECT * FROM daily_stats WHERE day BETWEEN ?1 AND ?2 AND ?3 IN ('', source) AND ?4 IN ('', spider)"
	rows, err := d.db.QueryContext(ctx, query, filter.From, cmp.Or(filter.To, "9999"), filter.Source, filter.Spider)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = rows.Close() }()
	var day stats.Day
	columns := dayColumns(&day)
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return d.wrap(err)
		}
		if err := visit(&day); err != nil {
			return err
		}
	}
	return d.wrap(rows.Err())
}
