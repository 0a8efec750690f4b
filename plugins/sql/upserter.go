package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// An upserter writes rows in one transaction, and undoes each statement that stores one wrongly.
type upserter struct {
	*table
	tx           *sql.Tx
	key, cleared []*column
	statements   map[string]*sql.Stmt
	tooLarge     []*sink.Row
}

// write stores those of the rows that can be stored exactly, and rejects the others.
func (w *upserter) write(ctx context.Context, rows []*boundRow) error {
	switch fault, err := w.try(ctx, rows); {
	case err != nil || fault == nil:
		return err
	case len(rows) == 1:
		rows[0].Rejection = fault.Error()
		if rowTooLarge.matches(fault) && len(rows[0].Fields) > safeFields {
			w.tooLarge = append(w.tooLarge, rows[0].Row)
		}
		return nil
	}
	const parts = 8
	for part := range slices.Chunk(rows, (len(rows)+parts-1)/parts) {
		if err := w.write(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// try writes all of the rows, or returns the fault of one of them and writes none.
func (w *upserter) try(ctx context.Context, rows []*boundRow) (fault, err error) {
	verifies := w.needsVerifying(rows)
	// MySQL and SQLite undo a failed statement by themselves.
	if !verifies && w.db.Dialect != sqldb.PostgreSQL {
		err := w.insert(ctx, rows)
		if badValue.matches(err) {
			return err, nil
		}
		return nil, err
	}
	if _, err := w.tx.ExecContext(ctx, "SAVEPOINT upsert"); err != nil {
		return nil, err
	}
	err = w.insert(ctx, rows)
	if err == nil && verifies {
		fault, err = w.verify(ctx, rows)
	}
	if badValue.matches(err) {
		fault = err
	} else if err != nil {
		return nil, err
	}
	if fault != nil {
		if _, err := w.tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT upsert"); err != nil {
			return nil, err
		}
	}
	_, err = w.tx.ExecContext(ctx, "RELEASE SAVEPOINT upsert")
	return fault, err
}

func (w *upserter) insert(ctx context.Context, rows []*boundRow) error {
	columns := rows[0].columns
	// A column that is updated but not inserted gets its default, which is NULL unless the user chose another.
	updated := slices.Clone(columns[len(w.key):])
	for _, c := range w.cleared {
		if !slices.Contains(columns, c) {
			updated = append(updated, c)
		}
	}
	verb := "INSERT"
	if w.db.Dialect == sqldb.SQLite {
		// A constraint's own ON CONFLICT REPLACE would delete another row.
		verb = "INSERT OR ABORT"
	}
	onConflict := w.onConflict(quotedNames(w.key), quotedNames(updated), w.mayMeetOtherRow())
	query := w.statement("%s INTO %s (%s) VALUES %s %s",
		verb, w.table, strings.Join(quotedNames(columns), ", "), w.tuples(len(rows), len(columns)), onConflict)
	arguments := make([]any, 0, len(rows)*len(columns))
	for _, row := range rows {
		arguments = append(arguments, row.arguments...)
	}
	statement, err := w.prepared(ctx, query)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(ctx, arguments...)
	return err
}

// maxStatements bounds what one transaction keeps prepared on the server.
const maxStatements = 32

func (w *upserter) prepared(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement := w.statements[query]; statement != nil {
		return statement, nil
	}
	if len(w.statements) == maxStatements {
		for _, statement := range w.statements {
			_ = statement.Close() // a lost connection fails the next call too
		}
		clear(w.statements)
	}
	statement, err := w.tx.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	w.statements[query] = statement
	return statement, nil
}

func quotedNames(columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.quoted
	}
	return names
}

// tuples returns the placeholders for so many rows of so many values.
func (t *table) tuples(rows, width int) string {
	tuples := make([]string, rows)
	placeholders := make([]string, width)
	for row := range tuples {
		for i := range placeholders {
			placeholders[i] = t.db.Placeholder(row*width + i + 1)
		}
		tuples[row] = "(" + strings.Join(placeholders, ", ") + ")"
	}
	return strings.Join(tuples, ", ")
}

// onConflict returns the clause that makes an INSERT update the other columns of a row whose key exists.
// On MySQL, whose tables may have no way to roll back, guarded leaves alone a row that has another key.
func (t *table) onConflict(key, others []string, guarded bool) string {
	clause := "ON CONFLICT (" + strings.Join(key, ", ") + ") DO UPDATE SET "
	if t.db.Dialect == sqldb.MySQL {
		clause = "ON DUPLICATE KEY UPDATE "
	}
	var sameKey, assignments []string
	for _, name := range key {
		sameKey = append(sameKey, t.bytesOf(name)+" = "+t.bytesOf("VALUES("+name+")"))
	}
	for _, name := range others {
		value := "excluded." + name
		switch {
		case t.db.Dialect == sqldb.MySQL && guarded:
			value = fmt.Sprintf("IF(%s, VALUES(%[2]s), %[2]s)", strings.Join(sameKey, " AND "), name)
		case t.db.Dialect == sqldb.MySQL:
			value = "VALUES(" + name + ")"
		}
		assignments = append(assignments, name+" = "+value)
	}
	switch {
	case len(assignments) > 0:
		return clause + strings.Join(assignments, ", ")
	case t.db.Dialect == sqldb.MySQL:
		return clause + key[0] + " = " + key[0]
	default:
		return "ON CONFLICT (" + strings.Join(key, ", ") + ") DO NOTHING"
	}
}
