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

const format = 1

const schema = `
CREATE TABLE positions (store TEXT, spider TEXT, position INTEGER NOT NULL, PRIMARY KEY (store, spider));
CREATE TABLE batch_stats (store TEXT, spider TEXT, batch INTEGER, document TEXT NOT NULL, PRIMARY KEY (store, spider, batch));
CREATE TABLE daily_stats (day TEXT, source TEXT, store TEXT, spider TEXT, batch INTEGER,
	items INTEGER, added INTEGER, changed INTEGER, pages INTEGER, failed INTEGER, bytes INTEGER, elapsed_seconds REAL,
	last_signal INTEGER, PRIMARY KEY (day, source, store, spider, batch)) WITHOUT ROWID`

// A Database is a stats.Database in one file, which processes may share.
type Database struct {
	path string
	db   *sql.DB
}

var _ stats.Database = (*Database)(nil)

// Open opens the file, making it if need be.
func Open(ctx context.Context, path string) (*Database, error) {
	db, err := sqlitefile.Open(ctx, path, format, schema)
	if err != nil {
		return nil, err
	}
	return &Database{path: path, db: db}, nil
}

// Close implements stats.Database.
func (d *Database) Close(context.Context) error { return d.db.Close() }

func (d *Database) wrap(err error) error {
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return fmt.Errorf("stats file %s: %w", d.path, err)
}

// Position implements stats.Database.
func (d *Database) Position(ctx context.Context, stream extensions.Stream) (position int64, err error) {
	err = d.db.QueryRowContext(ctx, "SELECT position FROM positions WHERE store = ? AND spider = ?", stream.Store, stream.Spider).Scan(&position)
	return position, d.wrap(err)
}

func dayColumns(day *stats.Day) []any {
	return []any{
		&day.Day, &day.Source, &day.Store, &day.Spider, &day.Batch,
		&day.Items, &day.Added, &day.Changed, &day.Pages, &day.Failed, &day.Bytes, &day.Elapsed, &day.LastSignal,
	}
}

// Load implements stats.Database.
func (d *Database) Load(ctx context.Context, batches []*stats.Batch, days []*stats.Day) error {
	for _, b := range batches {
		var document []byte
		err := d.db.QueryRowContext(ctx, "SELECT document FROM batch_stats WHERE store = ? AND spider = ? AND batch = ?", b.Store, b.Spider, b.Batch).Scan(&document)
		if err == nil {
			err = json.Unmarshal(document, b)
		}
		if err := d.wrap(err); err != nil {
			return err
		}
	}
	find, err := d.db.PrepareContext(ctx, "SELECT * FROM daily_stats WHERE day = ? AND source = ? AND store = ? AND spider = ? AND batch = ?")
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = find.Close() }()
	for _, day := range days {
		columns := dayColumns(day)
		if err := d.wrap(find.QueryRowContext(ctx, columns[:5]...).Scan(columns...)); err != nil {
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
	for _, b := range batches {
		document, err := json.Marshal(b)
		if err == nil {
			_, err = tx.ExecContext(ctx, "INSERT OR REPLACE INTO batch_stats VALUES (?, ?, ?, ?)", b.Store, b.Spider, b.Batch, string(document))
		}
		if err != nil {
			return d.wrap(err)
		}
	}
	replace, err := tx.PrepareContext(ctx, "INSERT OR REPLACE INTO daily_stats VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = replace.Close() }()
	for _, day := range days {
		if _, err := replace.ExecContext(ctx, dayColumns(day)...); err != nil {
			return d.wrap(err)
		}
	}
	if _, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO positions VALUES (?, ?, ?)", stream.Store, stream.Spider, position); err != nil {
		return d.wrap(err)
	}
	return d.wrap(tx.Commit())
}

// Days implements stats.Database.
func (d *Database) Days(ctx context.Context, filter stats.Filter, visit func(*stats.Day)) error {
	rows, err := d.db.QueryContext(ctx, "SELECT * FROM daily_stats WHERE day BETWEEN ?1 AND ?2 AND ?3 IN ('', source) AND ?4 IN ('', spider)",
		filter.From, cmp.Or(filter.To, "9999"), filter.Source, filter.Spider)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = rows.Close() }()
	var day stats.Day
	for columns := dayColumns(&day); rows.Next(); visit(&day) {
		if err := rows.Scan(columns...); err != nil {
			return d.wrap(err)
		}
	}
	return d.wrap(rows.Err())
}

// CopyTo writes every document into another database, and the positions last.
func (d *Database) CopyTo(ctx context.Context, to stats.Database) error {
	const atOnce = 1000
	var days []*stats.Day
	var saveErr error
	err := d.Days(ctx, stats.Filter{}, func(day *stats.Day) {
		if days = append(days, new(*day)); len(days) == atOnce && saveErr == nil {
			saveErr, days = to.Save(ctx, nil, days, extensions.Stream{}, 0), nil
		}
	})
	if err = cmp.Or(err, saveErr, to.Save(ctx, nil, days, extensions.Stream{}, 0)); err != nil {
		return err
	}

	rows, err := d.db.QueryContext(ctx, `SELECT store, spider, position,
		(SELECT json_group_array(json(document)) FROM batch_stats b WHERE b.store = p.store AND b.spider = p.spider) FROM positions p`)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var stream extensions.Stream
		var position int64
		var documents []byte
		var batches []*stats.Batch
		if err := cmp.Or(rows.Scan(&stream.Store, &stream.Spider, &position, &documents), json.Unmarshal(documents, &batches)); err != nil {
			return d.wrap(err)
		}
		// Asking for the position of a new stream also prepares the database.
		known, err := to.Position(ctx, stream)
		if err = cmp.Or(err, to.Save(ctx, batches, nil, stream, max(known, position))); err != nil {
			return err
		}
	}
	return d.wrap(rows.Err())
}
