package sql

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// A table gains what its rows need. No column is ever changed or dropped.
type table struct {
	db   *sqldb.DB
	path []string
	// columns are quoted, by their name in lower case.
	columns map[string]string
}

func (t *table) String() string {
	parts := slices.Clone(t.path)
	for i, part := range parts {
		parts[i] = t.db.Quote(part)
	}
	return strings.Join(parts, ".")
}

// column returns "" for one that the table lacks.
func (t *table) column(name string) string { return t.columns[strings.ToLower(name)] }

// The types by dialect: PostgreSQL, MySQL, SQLite. A number's column takes
// fractions even if the first value is whole.
var (
	keyTypes    = [...]string{"TEXT", "VARCHAR(191) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "TEXT"}
	textTypes   = [...]string{"TEXT", "LONGTEXT CHARACTER SET utf8mb4", "TEXT"}
	numberTypes = [...]string{"NUMERIC", "DECIMAL(48, 18)", "NUMERIC"}
	timeTypes   = [...]string{"TIMESTAMPTZ", "DATETIME(3)", "TEXT"}
)

// typeOf returns "" for a null, which says nothing of its field's type.
func (t *table) typeOf(column sink.Column, isKey bool) string {
	switch value, isJSON := column.Value.(gjson.Result); {
	case !isJSON:
		return timeTypes[t.db.Dialect]
	case value.Type == gjson.Null:
		return ""
	case value.IsBool():
		return "BOOLEAN"
	case column.Name == "_batch":
		return "BIGINT"
	case value.Type == gjson.Number:
		return numberTypes[t.db.Dialect]
	case isKey:
		return keyTypes[t.db.Dialect]
	default:
		return textTypes[t.db.Dialect]
	}
}

func (t *table) prepare(ctx context.Context, rows []sink.Row) error {
	var definitions, keys []string
	for _, key := range rows[0].Key {
		keys = append(keys, t.db.Quote(key.Name))
		definitions = append(definitions, t.db.Quote(key.Name)+" "+t.typeOf(key, true))
	}
	if err := t.readColumns(ctx); err != nil {
		create := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t, strings.Join(definitions, ", "), strings.Join(keys, ", "))
		if _, createErr := t.db.ExecContext(ctx, create); createErr != nil {
			return fmt.Errorf("%w; and then %w", err, createErr)
		}
		if err := t.readColumns(ctx); err != nil {
			return err
		}
	}
	for _, key := range rows[0].Key {
		if t.column(key.Name) == "" {
			return fmt.Errorf(`it has no column %s; name the fields of its own unique key, as key = ["sku"]`, key.Name)
		}
	}
	if err := t.checkUnique(ctx, rows[0].Key); err != nil {
		return err
	}

	for _, row := range rows {
		for _, column := range slices.Concat(row.Values, row.Owner) {
			if kind := t.typeOf(column, false); kind != "" && t.column(column.Name) == "" {
				if _, err := t.db.ExecContext(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", t, t.db.Quote(column.Name), kind)); err != nil {
					return err
				}
				t.columns[strings.ToLower(column.Name)] = t.db.Quote(column.Name)
			}
		}
	}
	return nil
}

func (t *table) readColumns(ctx context.Context) error {
	// The comment keeps a driver from using what it learnt of the table before it changed.
	rows, err := t.db.QueryContext(ctx, fmt.Sprintf("SELECT * FROM %s WHERE 1 = 0 /* %s */", t, rand.Text()))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	t.columns = map[string]string{}
	for _, name := range names {
		t.columns[strings.ToLower(name)] = t.db.Quote(name)
	}
	return cmp.Or(err, rows.Err())
}

// checkUnique is for MySQL, which would add a second row where the others refuse.
func (t *table) checkUnique(ctx context.Context, key []sink.Column) error {
	if t.db.Dialect != sqldb.MySQL {
		return nil
	}
	var names []string
	for _, column := range key {
		names = append(names, strings.ToLower(column.Name))
	}
	slices.Sort(names)
	var indexes int
	err := t.db.QueryRowContext(ctx, `SELECT count(*) FROM (SELECT group_concat(lower(column_name) ORDER BY BINARY lower(column_name)) AS names
		FROM information_schema.statistics WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? AND non_unique = 0
		GROUP BY index_name) AS own WHERE names = ?`,
		strings.Join(t.path[:len(t.path)-1], "."), t.path[len(t.path)-1], strings.Join(names, ",")).Scan(&indexes)
	if err == nil && indexes == 0 {
		err = fmt.Errorf("it has no unique index on %s", strings.Join(names, ", "))
	}
	return err
}
