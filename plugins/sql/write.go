package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// One statement stays within every server's limits on parameters and packets. SQLite's
// driver takes quadratic time to bind arguments, and a statement costs it no round trip.
var maxArguments = [...]int{4000, 4000, 200}

const maxStatementBytes = 1 << 20

// A boundRow is a row as the arguments of a statement.
type boundRow struct {
	*sink.Row
	// columns has the key first. A field that has only ever been null has no column yet, and is left out.
	columns   []*column
	arguments []any
	bytes     int
	// doubtful lists the positions of the values that must be read back.
	doubtful []int
}

// Upsert writes the rows in one transaction.
func (t *table) Upsert(ctx context.Context, rows []*sink.Row, fields []string) error {
	tooLarge, err := t.upsert(ctx, rows, fields)
	if err != nil || len(tooLarge) == 0 {
		return err
	}
	var moved []string
	for _, row := range tooLarge {
		row.Rejection = ""
		for _, field := range row.Fields {
			moved = append(moved, field.Name)
		}
		moveToOverflow(row, func(position int, _ string) bool { return position >= safeFields })
	}
	if err := t.alterColumns(ctx, fieldsOf(tooLarge), tooLarge); err != nil {
		return err
	}
	_, err = t.upsert(ctx, tooLarge, slices.Concat(fields, moved))
	return err
}

// upsert returns those of the rejected rows that have too many fields for the server's row size.
func (t *table) upsert(ctx context.Context, rows []*sink.Row, fields []string) (tooLarge []*sink.Row, err error) {
	w := &upserter{table: t, statements: map[string]*sql.Stmt{}}
	if w.key, err = t.keyColumns(); err != nil {
		return nil, err
	}
	w.cleared = t.columnsToClear(fields)
	if w.tx, err = t.db.BeginTx(ctx, nil); err != nil {
		return nil, err
	}
	defer func() { _ = w.tx.Rollback() }()
	for _, group := range t.bindAndGroup(rows) {
		for len(group) > 0 {
			count := t.rowsPerStatement(group)
			if err := w.write(ctx, group[:count]); err != nil {
				return nil, fmt.Errorf("write to the table %s: %w", t, err)
			}
			group = group[count:]
		}
	}
	return w.tooLarge, w.tx.Commit()
}

func (t *table) columnsToClear(fields []string) (columns []*column) {
	if len(fields) == 0 {
		return nil
	}
	cleared := map[*column]bool{t.column(overflowColumn): true}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(fields))) {
		cleared[t.column(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !cleared[c] })
}

// bindAndGroup puts together the rows that have the same columns. It leaves out those that are rejected.
func (t *table) bindAndGroup(rows []*sink.Row) (groups [][]*boundRow) {
	positions := map[string]int{}
	var names []byte
	for _, row := range rows {
		bound := t.bind(row)
		if row.Rejection != "" {
			continue
		}
		names = names[:0]
		for _, c := range bound.columns {
			names = append(names, c.quoted...)
		}
		position, found := positions[string(names)]
		if !found {
			position = len(groups)
			positions[string(names)] = position
			groups = append(groups, nil)
		}
		groups[position] = append(groups[position], bound)
	}
	return groups
}

// bind rejects a row that is sure not to be stored exactly.
func (t *table) bind(row *sink.Row) *boundRow {
	values := row.Columns()
	bound := &boundRow{Row: row, columns: make([]*column, 0, len(values)), arguments: make([]any, 0, len(values))}
	for _, value := range values {
		c := t.column(value.Name)
		if c == nil {
			continue
		}
		argument := t.argument(c, value.Value)
		text, _ := argument.(string)
		switch fit := fitOf(c, value.Value, argument); {
		case t.db.Dialect == sqldb.PostgreSQL && strings.Contains(text, "\x00"):
			row.Rejection = value.Name + ": PostgreSQL cannot store a NUL character"
		case fit == doesNotFit:
			row.Rejection = fmt.Sprintf("%s: its column, of type %s, cannot hold %.60q", value.Name, c.sqlName, textOf(argument))
		case fit == mayFit || fit == fits && t.hasOtherUniqueIndex && isJSON(value.Value):
			bound.doubtful = append(bound.doubtful, len(bound.columns))
		}
		bound.columns = append(bound.columns, c)
		bound.arguments = append(bound.arguments, argument)
		bound.bytes += len(text)
	}
	if t.maxRowBytes > 0 && bound.bytes > t.maxRowBytes {
		row.Rejection = "it is larger than the server's max_allowed_packet"
	}
	return bound
}

func isJSON(value any) bool {
	_, ok := value.(gjson.Result)
	return ok
}

func fitOf(c *column, value, argument any) fit {
	switch value, ok := value.(gjson.Result); {
	case !ok || argument == nil && c.nullable:
		return fits
	case argument == nil:
		// Outside strict mode, MySQL stores a zero or an empty text instead.
		return mayFit
	case value.IsBool() && c.family == textFamily:
		return c.fitText(textOf(argument))
	default:
		return c.fit(value)
	}
}

func (t *table) rowsPerStatement(rows []*boundRow) int {
	limit := min(len(rows), max(1, maxArguments[t.db.Dialect]/len(rows[0].arguments)))
	bytes := rows[0].bytes
	for count := 1; count < limit; count++ {
		bytes += rows[count].bytes
		if bytes > maxStatementBytes {
			return count
		}
	}
	return limit
}
