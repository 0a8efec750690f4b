package sql

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// An errorKind lists how each server says one thing.
type errorKind struct {
	// states are SQLSTATEs, or their classes, of PostgreSQL and MySQL.
	states []string
	mySQL  []uint16
	sqlite []int
}

var (
	// badValue is for a value that a type, a constraint or a trigger refuses.
	badValue = errorKind{
		states: []string{"01", "21", "22", "23", "44", "45", "54", "P0"},
		mySQL:  []uint16{1118, 1267, 1270, 1271, 1364, 1366, 3819, 3988},
		sqlite: []int{sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG},
	}
	// refused is for a statement that is not allowed, or names what does not exist. It would fail again.
	refused = errorKind{
		states: []string{"0A", "2B", "42", "54"},
		mySQL:  []uint16{1005, 1025, 1117, 1832, 1833, 3780},
		sqlite: []int{sqlite3.SQLITE_ERROR},
	}
	// madeMeanwhile is for a table or a column that another process has just made.
	madeMeanwhile = errorKind{states: []string{"42701", "42P07", "42S01", "42S21"}}
	rowTooLarge   = errorKind{states: []string{"54000"}, mySQL: []uint16{1118}}
)

func (k *errorKind) matches(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return k.hasState(failure.Code)
	}
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return k.hasState(string(failure.SQLState[:])) || slices.Contains(k.mySQL, failure.Number)
	}
	failure, ok := errors.AsType[*sqlite.Error](err)
	const primaryCodeMask = 0xFF
	return ok && slices.Contains(k.sqlite, failure.Code()&primaryCodeMask)
}

func (k *errorKind) hasState(state string) bool {
	return slices.ContainsFunc(k.states, func(prefix string) bool { return strings.HasPrefix(state, prefix) })
}
