package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// sqliteTime has the affinity of text. SQLite keeps no comments, so the name marks the column as recrawl's.
const sqliteTime = "LOCALTIME_TEXT"

// The types of new columns, by dialect: PostgreSQL, MySQL, SQLite.
var (
	textTypes = [...]string{"TEXT", "LONGTEXT CHARACTER SET utf8mb4", "TEXT"}
	timeTypes = [...]string{"TIMESTAMPTZ", "DATETIME(3)", sqliteTime}
	// Each of the number types holds all that the one before it does.
	numberTypes  = [...][]string{{"BIGINT", "NUMERIC"}, {"BIGINT", "DECIMAL(30,0)", "DECIMAL(48,18)", "DECIMAL(65,30)"}}
	booleanTypes = [...]string{"BOOLEAN", "TINYINT(1)"}
)

// typeFor returns the narrowest type that suits a field's values, and all that its column
// holds if it has one. It returns "" for a column to which the user has given another type.
func (t *table) typeFor(ctx context.Context, f *field, current *column) (string, error) {
	dialect := t.db.Dialect
	switch {
	case f.name == sink.ScrapedAt || f.name == sink.RemovedAt:
		return timeTypes[dialect], nil
	case f.name == sink.Removed:
		return "BOOLEAN", nil
	case f.name == sink.Batch:
		return "BIGINT", nil
	case dialect == sqldb.SQLite && slices.ContainsFunc(f.values, isNumberOrBoolean):
		// A column without a type converts nothing, so it never needs widening.
		return "", nil
	case dialect == sqldb.SQLite || len(f.values) == 0:
		return textTypes[dialect], nil
	}

	isKey := slices.Contains(t.settings.KeyNames(), f.name)
	candidates := append([]string{booleanTypes[dialect]}, numberTypes[dialect]...)
	if current != nil {
		// MariaDB adds a width to the name of an integer type.
		i := slices.IndexFunc(candidates, func(name string) bool { return strings.HasPrefix(current.sqlName, strings.ToLower(name)) })
		if i < 0 {
			return "", nil
		}
		candidates = candidates[i+1:]
	}
	for _, name := range candidates {
		candidate := parseType(dialect, name)
		wasBoolean := current != nil && current.family == booleanFamily
		// A key is a whole number or text, so that widening it never changes its spelling.
		unfitForKey := isKey && (candidate.scale > 0 || candidate.family == booleanFamily)
		if !wasBoolean && !unfitForKey && suitsAll(candidate, f.values) {
			return name, nil
		}
	}
	if isKey && dialect == sqldb.MySQL {
		return t.mySQLKeyType(ctx)
	}
	return textTypes[dialect], nil
}

func isNumberOrBoolean(value gjson.Result) bool { return value.Type == gjson.Number || value.IsBool() }

func suitsAll(t columnType, values []gjson.Result) bool {
	return !slices.ContainsFunc(values, func(value gjson.Result) bool { return !t.suits(value) })
}

// mySQLKeyType returns the longest text that an index takes, in a collation that tells all texts apart.
func (t *table) mySQLKeyType(ctx context.Context) (string, error) {
	const indexCharacters = 768
	const query = `SELECT coalesce(max(collation_name), 'utf8mb4_bin') FROM information_schema.collations
		WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')`
	var collation string
	err := t.db.QueryRowContext(ctx, query).Scan(&collation)
	length := indexCharacters / len(t.settings.KeyNames())
	if len(t.settings.Key) == 0 {
		const idCharacters = 32
		length = idCharacters
	}
	return fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE %s", length, collation), err
}
