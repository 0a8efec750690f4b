package sql

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// A table is the user's table. It gains the columns that its rows need, and no column is ever changed or dropped.
type table struct {
	db   *sqldb.DB
	path []string // its schema, if any, and its name
	// columns maps each column's name in lower case to its quoted name.
	columns map[string]string
}

// String returns the table's quoted name, for a statement.
func (t *table) String() string {
	parts := slices.Clone(t.path)
	for i, part := range parts {
		parts[i] = t.db.Quote(part)
	}
	return strings.Join(parts, ".")
}

// column returns the quoted name of a column, or "" if the table lacks it.
func (t *table) column(name string) string { return t.columns[strings.ToLower(name)] }

// The types by dialect: PostgreSQL, MySQL, SQLite. A number's column takes
// fractions even if the first value is whole.
var (
	keyTypes    = [...]string{"TEXT", "VARCHAR(191) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "TEXT"}
	textTypes   = [...]string{"TEXT", "LONGTEXT CHARACTER SET utf8mb4", "TEXT"}
	numberTypes = [...]string{"NUMERIC", "DECIMAL(48, 18)", "NUMERIC"}
	timeTypes   = [...]string{"TIMESTAMPTZ", "DATETIME(3)", "TEXT"}
)

// typeOf returns the SQL type for a new column. It returns "" for a null, which says nothing of its field's type.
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

// prepare creates the table if need be, checks its key, and adds the columns that rows need.
func (t *table) prepare(ctx context.Context, rows []sink.Row) error {
	key := rows[0].Key
	if readErr := t.readColumns(ctx); readErr != nil {
		if err := t.create(ctx, key); err != nil {
			return fmt.Errorf("%w; and then %w", readErr, err)
		}
		if err := t.readColumns(ctx); err != nil {
			return err
		}
	}
	for _, column := range key {
		if t.column(column.Name) == "" {
			return fmt.Errorf(`it has no column %s; name the fields of its own unique key, as key = ["sku"]`, column.Name)
		}
	}
	if err := t.checkUnique(ctx, key); err != nil {
		return err
	}
	return t.addMissingColumns(ctx, rows)
}

// create makes the table with only its primary key.
func (t *table) create(ctx context.Context, key []sink.Column) error {
	var names, definitions []string
	for _, column := range key {
		name := t.db.Quote(column.Name)
		names = append(names, name)
		definitions = append(definitions, name+" "+t.typeOf(column, true))
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t, strings.Join(definitions, ", "), strings.Join(names, ", "))
	_, err := t.db.ExecContext(ctx, statement)
	return err
}

func (t *table) addMissingColumns(ctx context.Context, rows []sink.Row) error {
	for _, row := range rows {
		for _, column := range slices.Concat(row.Values, row.Owner) {
			sqlType := t.typeOf(column, false)
			if sqlType == "" || t.column(column.Name) != "" {
				continue
			}
			quoted := t.db.Quote(column.Name)
			if _, err := t.db.ExecContext(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", t, quoted, sqlType)); err != nil {
				return err
			}
			t.columns[strings.ToLower(column.Name)] = quoted
		}
	}
	return nil
}

func (t *table) readColumns(ctx context.Context) error {
	// The random comment keeps a driver from reusing a statement that it prepared before the table changed.
	rows, err := t.db.QueryContext(ctx, fmt.Sprintf("SELECT * FROM %s WHERE 1 = 0 /* %s */", t, rand.Text()))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	t.columns = map[string]string{}
	for _, name := range names {
		t.columns[strings.ToLower(name)] = t.db.Quote(name)
	}
	return rows.Err()
}

// countUniqueIndexes counts a MySQL table's unique indexes on a set of columns. Its arguments are
// the schema or "", the table, and the columns' names in lower case, sorted and joined by commas.
const countUniqueIndexes = `SELECT count(*) FROM (
		SELECT group_concat(lower(column_name) ORDER BY BINARY lower(column_name)) AS names
		FROM information_schema.statistics
		WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? AND non_unique = 0
		GROUP BY index_name
	) AS unique_indexes WHERE names = ?`

// checkUnique checks that the key has a unique index. Without one, MySQL would add a
// second row for the same key. The other servers refuse the upsert by themselves.
func (t *table) checkUnique(ctx context.Context, key []sink.Column) error {
	if t.db.Dialect != sqldb.MySQL {
		return nil
	}
	var names []string
	for _, column := range key {
		names = append(names, strings.ToLower(column.Name))
	}
	slices.Sort(names)
	last := len(t.path) - 1
	schema := strings.Join(t.path[:last], ".")
	var indexes int
	err := t.db.QueryRowContext(ctx, countUniqueIndexes, schema, t.path[last], strings.Join(names, ",")).Scan(&indexes)
	if err == nil && indexes == 0 {
		err = fmt.Errorf("it has no unique index on %s", strings.Join(names, ", "))
	}
	return err
}
