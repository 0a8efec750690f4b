// Package sqlite keeps stats in an embedded file.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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
	err = sqlitefile.Explain(err, d.path, sqlitefile.StatsRemedy)
	if err == nil || sqlitefile.NamesFile(err) {
		return err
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

// The columns of daily_stats. A report reads only the key and the counts.
const (
	keyColumns    = "day, source, store, spider, batch"
	reportColumns = keyColumns + ", items, added, changed, pages, failed, bytes, elapsed_seconds, held_items, counters"
	allColumns    = reportColumns + ", held_added, held_changed, last_signal"
)

const whereBatch = " WHERE store = ? AND spider = ? AND batch = ?"

// dayFields points at a day's fields for one of the lists of columns above.
func dayFields(day *stats.Day, columns string) []any {
	fields := []any{
		&day.Day, &day.Source, &day.Store, &day.Spider, &day.Batch,
		&day.Items, &day.Added, &day.Changed, &day.Pages, &day.Failed, &day.Bytes, &day.Elapsed, &day.HeldItems,
		(*counters)(&day.Counters), &day.HeldAdded, &day.HeldChanged, &day.LastSignal,
	}
	return fields[:strings.Count(columns, ",")+1]
}

// counters are a JSON object in their column, or NULL if there are none.
type counters map[string]int64

func (c *counters) Scan(stored any) error {
	*c = nil
	text, exists := stored.(string)
	if !exists {
		return nil
	}
	return json.Unmarshal([]byte(text), c)
}

func (c *counters) Value() (driver.Value, error) {
	if len(*c) == 0 {
		return sql.NullString{}.Value()
	}
	text, err := json.Marshal(c)
	return string(text), err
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
	const query = "SELECT document FROM batch_stats" + whereBatch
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
	find, err := d.db.PrepareContext(ctx, "SELECT "+allColumns+" FROM daily_stats WHERE ("+keyColumns+") = (?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	defer func() { _ = find.Close() }()
	for _, day := range days {
		err := find.QueryRowContext(ctx, dayFields(day, keyColumns)...).Scan(dayFields(day, allColumns)...)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return nil
}

// update runs one transaction, unless a newer recrawl has migrated the file.
func (d *Database) update(ctx context.Context, write func(*sql.Tx) error) error {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := sqlitefile.CheckFormat(ctx, tx, migrations); err != nil {
		return d.wrap(err)
	}
	if err := write(tx); err != nil {
		return d.wrap(err)
	}
	return d.wrap(tx.Commit())
}

// Save implements stats.Database.
func (d *Database) Save(ctx context.Context, batches []*stats.Batch, days []*stats.Day, stream extensions.Stream, position int64) error {
	return d.update(ctx, func(tx *sql.Tx) error {
		if err := saveBatches(ctx, tx, batches); err != nil {
			return err
		}
		if err := saveDays(ctx, tx, days); err != nil || position == 0 {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO stats_positions VALUES (?, ?, ?)", stream.Store, stream.Spider, position)
		return err
	})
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
	const query = "INSERT OR REPLACE INTO daily_stats (" + allColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	replace, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = replace.Close() }()
	for _, day := range days {
		if _, err := replace.ExecContext(ctx, dayFields(day, allColumns)...); err != nil {
			return err
		}
	}
	return nil
}

// Delete implements stats.Database.
func (d *Database) Delete(ctx context.Context, batches []stats.BatchKey) error {
	return d.update(ctx, func(tx *sql.Tx) error {
		for _, key := range batches {
			for _, query := range []string{"DELETE FROM daily_stats" + whereBatch, "DELETE FROM batch_stats" + whereBatch} {
				if _, err := tx.ExecContext(ctx, query, key.Store, key.Spider, key.Batch); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
