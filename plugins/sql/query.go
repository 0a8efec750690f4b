package sql

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// parameters collects the arguments of one statement. Its parts must be built in the order in which they appear.
type parameters struct {
	table     *table
	arguments []any
}

// bind adds an argument, and returns its placeholder.
func (p *parameters) bind(argument any) string {
	p.arguments = append(p.arguments, argument)
	return p.table.db.Placeholder(len(p.arguments))
}

// operand returns what to compare a column with.
func (p *parameters) operand(c *column, argument any) string {
	// MySQL would compare a number with a text argument as floats, which confuses long ids.
	if p.table.db.Dialect == sqldb.MySQL && c.isNumber() {
		if number, isNumber := sink.ParseNumber(textOf(argument)); isNumber {
			return number.String()
		}
	}
	return p.bind(argument)
}

func (p *parameters) assignments(values []sink.Column) string {
	var assignments []string
	for _, value := range values {
		c := p.table.column(value.Name)
		placeholder := p.bind(p.table.argument(c, value.Value))
		assignments = append(assignments, c.quoted+" = "+placeholder)
	}
	return strings.Join(assignments, ", ")
}

// isLive returns the condition for the spider's live rows.
func (p *parameters) isLive() string {
	t := p.table
	conditions := []string{"1 = 1"}
	for _, condition := range t.settings.Live(t.spider) {
		c := t.column(condition.Name)
		expression := c.quoted
		if condition.Name == sink.Spider {
			expression = t.bytesOf(expression)
		}
		conditions = append(conditions, p.equals(expression, c, t.argument(c, condition.Value)))
	}
	return strings.Join(conditions, " AND ")
}

func (p *parameters) equals(expression string, c *column, argument any) string {
	if argument == nil {
		return expression + " IS NULL"
	}
	return expression + " = " + p.operand(c, argument)
}

// anyKey returns the condition for rows that have one of the keys.
func (p *parameters) anyKey(columns []*column, keys [][]any) string {
	alternatives := make([]string, len(keys))
	hasNull := slices.ContainsFunc(keys, func(key []any) bool { return slices.Contains(key, nil) })
	if len(columns) == 1 && !hasNull {
		for i, key := range keys {
			alternatives[i] = p.operand(columns[0], key[0])
		}
		return columns[0].quoted + " IN (" + strings.Join(alternatives, ", ") + ")"
	}
	equalities := make([]string, len(columns))
	for i, key := range keys {
		for j, c := range columns {
			equalities[j] = p.equals(c.quoted, c, key[j])
		}
		alternatives[i] = strings.Join(equalities, " AND ")
	}
	return strings.Join(alternatives, " OR ")
}

// arguments returns what to bind for values whose columns exist.
func (t *table) arguments(values []sink.Column) []any {
	arguments := make([]any, len(values))
	for i, value := range values {
		arguments[i] = t.argument(t.column(value.Name), value.Value)
	}
	return arguments
}

// hashKey returns the sink.Row.KeyHash of arguments or stored values that start with the key.
func hashKey(key []*column, values []any) uint64 {
	spellings := make([]string, len(key))
	for i, c := range key {
		spellings[i] = c.spell(values[i])
	}
	return sink.HashKey(spellings)
}

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, arguments ...any) (*sql.Rows, error)
}

// queryValues yields the values of each row that a query gives.
func queryValues(ctx context.Context, db querier, query string, arguments []any) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		rows, err := db.QueryContext(ctx, query, arguments...)
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = rows.Close() }()
		names, err := rows.Columns()
		if err != nil {
			yield(nil, err)
			return
		}
		for rows.Next() {
			values, err := scanValues(rows, len(names))
			if !yield(values, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func scanValues(rows *sql.Rows, count int) ([]any, error) {
	values := make([]any, count)
	pointers := make([]any, count)
	for i := range values {
		pointers[i] = &values[i]
	}
	if err := rows.Scan(pointers...); err != nil {
		return nil, err
	}
	for i, value := range values {
		if bytes, isBytes := value.([]byte); isBytes {
			values[i] = string(bytes)
		}
	}
	return values, nil
}
