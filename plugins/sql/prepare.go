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

// A field is a name, with what some rows have under it.
type field struct {
	name string
	// values leaves out nulls, which say nothing of a type.
	values []gjson.Result
}

func fieldsOf(rows []*sink.Row) (fields []*field) {
	byName := map[string]*field{}
	note := func(columns []sink.Column) {
		for _, column := range columns {
			f := byName[column.Name]
			if f == nil {
				f = &field{name: column.Name}
				byName[f.name] = f
				fields = append(fields, f)
			}
			if value := column.Value.(gjson.Result); value.Type != gjson.Null {
				f.values = append(f.values, value)
			}
		}
	}
	for _, row := range rows {
		note(row.Key)
		note(row.Fields)
	}
	for _, column := range rows[0].Metadata {
		fields = append(fields, &field{name: column.Name})
	}
	return fields
}

// needsColumn is false for a field that has only been null.
func (f *field) needsColumn() bool {
	return len(f.values) > 0 || slices.Contains(sink.Metadata, f.name)
}

// Prepare creates the table if need be, checks its key, and adds or widens the columns that rows need.
func (t *table) Prepare(ctx context.Context, rows []*sink.Row) error {
	fields := fieldsOf(rows)
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	t.nameColumns(names)
	if homeless := t.fieldsWithoutRoom(fields); len(homeless) > 0 {
		for _, row := range rows {
			moveToOverflow(row, func(_ int, name string) bool { return homeless[name] })
		}
		fields = fieldsOf(rows)
	}
	if len(t.columns) == 0 {
		if err := t.create(ctx, fields); err != nil {
			return fmt.Errorf("create the table %s: %w", t, err)
		}
	}
	key, err := t.keyColumns()
	if err != nil {
		return err
	}
	if t.db.Dialect == sqldb.MySQL {
		if err := t.inspectMySQL(ctx, key); err != nil {
			return err
		}
	}
	if err := t.alterColumns(ctx, fields, rows); err != nil {
		return err
	}
	key, err = t.keyColumns()
	if err != nil {
		return err
	}
	for _, row := range rows {
		row.KeyHash = hashKey(key, t.arguments(row.Key))
	}
	return nil
}

// alterColumns makes the columns suit the fields. If the server refuses a change, it rejects the rows that need it.
func (t *table) alterColumns(ctx context.Context, fields []*field, rows []*sink.Row) error {
	altered := false
	for _, f := range fields {
		statements, err := t.alterations(ctx, f)
		if err != nil {
			return err
		}
		if len(statements) == 0 {
			continue
		}
		altered = true
		switch err := t.define(ctx, statements...); {
		case err == nil:
		case !refused.matches(err) || madeMeanwhile.matches(err):
			return fmt.Errorf("alter the table %s: %w", t, err)
		case slices.Contains(sink.Metadata, f.name):
			return fmt.Errorf("add %s to the table %s, or leave it out of the plugin's columns: %w", f.name, t, err)
		default:
			t.rejectUnsuited(rows, f.name, err)
		}
	}
	if !altered {
		return nil
	}
	return t.readColumns(ctx)
}

func (t *table) rejectUnsuited(rows []*sink.Row, name string, cause error) {
	c := t.column(name)
	for _, row := range rows {
		for _, column := range slices.Concat(row.Key, row.Fields) {
			value := column.Value.(gjson.Result)
			if column.Name == name && value.Type != gjson.Null && (c == nil || !c.suits(value)) {
				row.Rejection = fmt.Sprintf("%s: the table cannot be given a column for this value: %v", name, cause)
			}
		}
	}
}

// alterations returns the statements that give a field a column which suits its values.
func (t *table) alterations(ctx context.Context, f *field) ([]string, error) {
	c := t.column(f.name)
	isMissing := c == nil && f.needsColumn()
	isNarrow := c != nil && c.ours && !suitsAll(c.columnType, f.values)
	if !isMissing && !isNarrow {
		return nil, nil
	}
	sqlType, err := t.typeFor(ctx, f, c)
	if err != nil || sqlType == "" && isNarrow {
		return nil, err
	}
	if isNarrow {
		return t.widening(c, sqlType), nil
	}
	add := fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", t, t.definition(t.names[f.name], sqlType))
	return append([]string{add}, t.comments(t.names[f.name])...), nil
}

// widening returns the statements that change a column's type.
func (t *table) widening(c *column, sqlType string) []string {
	if t.db.Dialect == sqldb.PostgreSQL {
		return []string{fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", t, c.quoted, sqlType)}
	}
	modify := fmt.Sprintf("ALTER TABLE %s MODIFY %s", t, t.definition(c.name, sqlType))
	if !c.nullable {
		modify += " NOT NULL"
	}
	// MySQL turns true into "1", and 7.5 into "7.500000000000000000".
	switch becomesText := parseType(sqldb.MySQL, sqlType).family == textFamily; {
	case becomesText && c.family == booleanFamily:
		return []string{modify, fmt.Sprintf("UPDATE %s SET %[2]s = CASE %[2]s WHEN '1' THEN 'true' WHEN '0' THEN 'false' END", t, c.quoted)}
	case becomesText && c.scale > 0:
		return []string{modify, fmt.Sprintf("UPDATE %s SET %[2]s = TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM %[2]s))", t, c.quoted)}
	default:
		return []string{modify}
	}
}

func (t *table) create(ctx context.Context, fields []*field) error {
	var definitions, comments, key []string
	for _, f := range fields {
		if !f.needsColumn() {
			continue
		}
		sqlType, err := t.typeFor(ctx, f, nil)
		if err != nil {
			return err
		}
		definitions = append(definitions, t.definition(t.names[f.name], sqlType))
		comments = append(comments, t.comments(t.names[f.name])...)
	}
	for _, name := range t.settings.KeyNames() {
		key = append(key, t.db.Quote(t.names[name]))
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t, strings.Join(definitions, ", "), strings.Join(key, ", "))
	if err := t.define(ctx, append([]string{create}, comments...)...); err != nil {
		return err
	}
	return t.readColumns(ctx)
}

func (t *table) definition(name, sqlType string) string {
	if t.db.Dialect == sqldb.MySQL {
		sqlType += " COMMENT '" + ownerComment + "'"
	}
	return t.db.Quote(name) + " " + sqlType
}

// comments returns what marks a new column as recrawl's, where its definition cannot.
func (t *table) comments(name string) []string {
	if t.db.Dialect != sqldb.PostgreSQL {
		return nil
	}
	return []string{fmt.Sprintf("COMMENT ON COLUMN %s.%s IS '%s'", t, t.db.Quote(name), ownerComment)}
}

// define runs statements that change the table, as one change where the server can do that.
func (t *table) define(ctx context.Context, statements ...string) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range statements {
		_, err := tx.ExecContext(ctx, statement)
		if t.db.Dialect == sqldb.MySQL && rowTooLarge.matches(err) {
			// InnoDB refuses about 200 text columns, since a row might not fit. One that does not uses the overflow column.
			if _, err := tx.ExecContext(ctx, "SET SESSION innodb_strict_mode = OFF"); err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, statement)
		}
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}
