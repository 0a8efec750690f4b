package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// A table is the user's table, as a sink.Target.
type table struct {
	db       *sqldb.DB
	schema   []string
	name     string
	settings *sink.Settings
	spider   string
	// firstName is the spider's name before any rename.
	firstName string
	zone      *time.Location

	// columns is empty if the table does not exist. The maps find them by name, and by name in lower case.
	columns        []*column
	byName, byFold map[string]*column
	// layout is a hash of the columns' names and types.
	layout uint64

	// names maps the prepared rows' fields to the names of their columns.
	names map[string]string
	// hasOtherUniqueIndex is set on MySQL, where an upsert changes the row that it meets in any unique index.
	hasOtherUniqueIndex bool
	// maxRowBytes is set on MySQL, which hangs up on a larger statement.
	maxRowBytes int
}

// A column is one that the table has.
type column struct {
	columnType
	name, quoted string
	nullable     bool
	// ours says that recrawl made the column. So it may widen it, and writes times in the configured zone.
	ours bool
}

// ownerComment is the comment by which recrawl knows its own columns.
const ownerComment = "recrawl"

// String returns the table's quoted name, for a statement.
func (t *table) String() string { return t.inSchema(t.name) }

func (t *table) inSchema(name string) string {
	parts := append(slices.Clone(t.schema), name)
	for i, part := range parts {
		parts[i] = t.db.Quote(part)
	}
	return strings.Join(parts, ".")
}

func (t *table) schemaName() string { return strings.Join(t.schema, ".") }

// statement formats a statement. Its comment keeps a driver from reusing one that it prepared before the table changed.
func (t *table) statement(format string, args ...any) string {
	return fmt.Sprintf(format, args...) + fmt.Sprintf(" /* %x */", t.layout)
}

// Each of these queries gives a column's name, type, whether it takes NULL, and its comment.
const (
	postgreSQLColumns = `SELECT attname::text,
			CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
			NOT attnotnull, coalesce(col_description(attrelid, attnum), '')
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
	mySQLColumns = `SELECT column_name, concat(column_type, coalesce(concat(' character set ', character_set_name), '')),
			is_nullable = 'YES', column_comment
		FROM information_schema.columns
		WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? ORDER BY ordinal_position`
	sqliteColumns = `SELECT name, type, NOT "notnull", '' FROM pragma_table_xinfo(?2, coalesce(nullif(?1, ''), 'main'))`
)

func (t *table) readColumns(ctx context.Context) error {
	query := [...]string{postgreSQLColumns, mySQLColumns, sqliteColumns}[t.db.Dialect]
	arguments := []any{t.schemaName(), t.name}
	if t.db.Dialect == sqldb.PostgreSQL {
		arguments = []any{t.String()}
	}
	rows, err := t.db.QueryContext(ctx, query, arguments...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	t.columns = nil
	t.byName = map[string]*column{}
	t.byFold = map[string]*column{}
	t.layout = 0
	for rows.Next() {
		c := &column{}
		var typeName, comment string
		if err := rows.Scan(&c.name, &typeName, &c.nullable, &comment); err != nil {
			return err
		}
		c.quoted = t.db.Quote(c.name)
		c.columnType = parseType(t.db.Dialect, typeName)
		c.ours = comment == ownerComment || typeName == sqliteTime
		t.columns = append(t.columns, c)
		t.byName[c.name] = c
		t.byFold[strings.ToLower(c.name)] = c
		t.layout = xxh3.HashStringSeed(fmt.Sprint(c.name, " ", typeName, c.ours), t.layout)
	}
	return rows.Err()
}

// keyColumns returns the columns of the key, or an error if the table lacks one.
func (t *table) keyColumns() (key []*column, err error) {
	for _, name := range t.settings.KeyNames() {
		c := t.column(name)
		if c == nil {
			return nil, fmt.Errorf(`the table %s has no column %s; name the fields of its own unique key, as key = ["sku"]`, t, name)
		}
		key = append(key, c)
	}
	return key, nil
}

// inspectMySQL checks that the key has a unique index. Without one, MySQL would add a
// second row for the same key. The other servers refuse the upsert by themselves.
func (t *table) inspectMySQL(ctx context.Context, key []*column) error {
	var names []string
	for _, c := range key {
		names = append(names, strings.ToLower(c.name))
	}
	slices.Sort(names)
	const query = `SELECT count(*), coalesce(sum(names = ?), 0), coalesce(sum(prefixes), 0), @@max_allowed_packet FROM (
			SELECT group_concat(lower(column_name) ORDER BY BINARY lower(column_name)) AS names, count(sub_part) AS prefixes
			FROM information_schema.statistics
			WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? AND non_unique = 0
			GROUP BY index_name
		) AS unique_indexes`
	var all, onKey, prefixes, packetBytes int
	row := t.db.QueryRowContext(ctx, query, strings.Join(names, ","), t.schemaName(), t.name)
	if err := row.Scan(&all, &onKey, &prefixes, &packetBytes); err != nil {
		return err
	}
	if onKey == 0 {
		return fmt.Errorf("the table %s has no unique index on %s", t, strings.Join(names, ", "))
	}
	t.hasOtherUniqueIndex = all > onKey || prefixes > 0
	const overheadBytes = 64 << 10
	t.maxRowBytes = packetBytes - overheadBytes
	return nil
}
