package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// One statement stays within every server's limits on parameters and packets.
const (
	maxArguments      = 2000
	maxStatementBytes = 1 << 20
)

// write applies rows in their order, in one transaction.
func (t *table) write(ctx context.Context, rows []sink.Row) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for len(rows) > 0 {
		written := 1
		if rows[0].Removed {
			err = t.markRemoved(ctx, tx, rows[0])
		} else {
			written, err = t.upsert(ctx, tx, rows)
		}
		if err != nil {
			return err
		}
		rows = rows[written:]
	}
	return tx.Commit()
}

// parameters collects the arguments of one statement.
type parameters struct {
	db        *sqldb.DB
	arguments []any
	textBytes int
}

// bind adds the value of a sink.Column, and returns its placeholder.
func (p *parameters) bind(value any) string {
	switch v := value.(type) {
	case gjson.Result:
		value = p.db.Argument(v)
	case time.Time:
		if p.db.Dialect == sqldb.SQLite {
			value = v.UTC().Format(time.RFC3339)
		}
	}
	if text, isText := value.(string); isText {
		p.textBytes += len(text)
	}
	p.arguments = append(p.arguments, value)
	return p.db.Placeholder(len(p.arguments))
}

func (p *parameters) full() bool {
	return len(p.arguments) >= maxArguments || p.textBytes >= maxStatementBytes
}

func (t *table) markRemoved(ctx context.Context, tx *sql.Tx, row sink.Row) error {
	params := parameters{db: t.db}
	bindEach := func(columns []sink.Column) (equalities []string) {
		for _, column := range columns {
			placeholder := params.bind(column.Value)
			equalities = append(equalities, t.column(column.Name)+" = "+placeholder)
		}
		return equalities
	}
	assignments := bindEach(row.Values)
	conditions := bindEach(slices.Concat(row.Key, row.Owner))
	statement := fmt.Sprintf("UPDATE %s SET %s WHERE %s", t, strings.Join(assignments, ", "), strings.Join(conditions, " AND "))
	_, err := tx.ExecContext(ctx, statement, params.arguments...)
	return err
}

// upsert writes, in one statement, the leading rows that have the same columns and
// different keys. It returns how many those were.
func (t *table) upsert(ctx context.Context, tx *sql.Tx, rows []sink.Row) (written int, err error) {
	params := parameters{db: t.db}
	names, _ := t.storedColumns(rows[0])
	seenKeys := map[string]bool{}
	var tuples []string
	for _, row := range rows {
		if row.Removed || params.full() {
			break
		}
		rowNames, values := t.storedColumns(row)
		key := fmt.Sprint(row.Key)
		if seenKeys[key] || !slices.Equal(rowNames, names) {
			break
		}
		seenKeys[key] = true
		placeholders := make([]string, len(values))
		for i, value := range values {
			placeholders[i] = params.bind(value)
		}
		tuples = append(tuples, "("+strings.Join(placeholders, ", ")+")")
	}

	keyCount := len(rows[0].Key)
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES %s %s",
		t, strings.Join(names, ", "), strings.Join(tuples, ", "), t.onConflict(names[:keyCount], names[keyCount:]))
	_, err = tx.ExecContext(ctx, statement, params.arguments...)
	return len(tuples), err
}

// storedColumns returns the quoted names and the values of a row, with its key first.
// It leaves out a field that has only ever been null, which has no column yet.
func (t *table) storedColumns(row sink.Row) (names []string, values []any) {
	columns := slices.Concat(row.Key, row.Values)
	names = make([]string, 0, len(columns))
	values = make([]any, 0, len(columns))
	for _, column := range columns {
		if name := t.column(column.Name); name != "" {
			names = append(names, name)
			values = append(values, column.Value)
		}
	}
	return names, values
}

// onConflict returns the clause that makes an INSERT update the other columns of a row whose key exists.
func (t *table) onConflict(key, others []string) string {
	clause := "ON CONFLICT (" + strings.Join(key, ", ") + ") DO UPDATE SET "
	assignment := "%[1]s = excluded.%[1]s"
	if t.db.Dialect == sqldb.MySQL {
		clause = "ON DUPLICATE KEY UPDATE "
		assignment = "%[1]s = VALUES(%[1]s)"
	}
	var assignments []string
	for _, name := range others {
		assignments = append(assignments, fmt.Sprintf(assignment, name))
	}
	return clause + strings.Join(assignments, ", ")
}
