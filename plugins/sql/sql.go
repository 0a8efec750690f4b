// Package sql is the plugin that upserts items into the user's own table, on
// PostgreSQL, MySQL or SQLite.
package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// One statement stays within every server's limits on parameters and packets.
const (
	maxArguments      = 2000
	maxStatementBytes = 1 << 20
)

// Plugin is its own settings.
type Plugin struct {
	sink.Settings
	DSN string `json:"dsn"`
	// Table defaults to the spider's name. It may have a schema before a dot.
	Table string `json:"table"`

	mu sync.Mutex // two spiders must not add the same column
	db *sqldb.DB
}

// Configure implements plugin.Configurer.
func (p *Plugin) Configure(_ context.Context, settings plugin.Settings) (err error) {
	if err := cmp.Or(settings.Decode(p), p.Check()); err != nil {
		return err
	}
	if p.DSN == "" {
		return errors.New("dsn is missing")
	}
	p.db, err = sqldb.Open(p.DSN, ".", true)
	return err
}

// Close implements plugin.Closer.
func (p *Plugin) Close(context.Context) error { return p.db.Close() }

// Receive writes a delivery in one transaction.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	rows, err := p.Rows(delivery)
	if err != nil || len(rows) == 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.db.PingContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, p.db.Explain(err))
	}
	t := &table{db: p.db, path: []string{delivery.Spider}}
	if p.Table != "" {
		t.path = strings.Split(p.Table, ".")
	}
	if err := t.prepare(ctx, rows); err != nil {
		return p.db.Explain(fmt.Errorf("prepare the table %s: %w", t, err))
	}
	tx, err := p.db.BeginTx(ctx, nil)
	if err != nil {
		return p.db.Explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	for err == nil && len(rows) > 0 {
		count := 1
		if rows[0].Removed {
			err = t.mark(ctx, tx, rows[0])
		} else {
			count, err = t.upsert(ctx, tx, rows)
		}
		rows = rows[count:]
	}
	if err == nil {
		err = tx.Commit()
	}
	return p.db.Explain(err)
}

func (t *table) argument(value any) any {
	switch v := value.(type) {
	case gjson.Result:
		return t.db.Argument(v)
	case time.Time:
		if t.db.Dialect == sqldb.SQLite {
			return v.UTC().Format(time.RFC3339)
		}
	}
	return value
}

func (t *table) mark(ctx context.Context, tx *sql.Tx, row sink.Row) error {
	var arguments []any
	equalities := func(columns []sink.Column, joint string) string {
		var parts []string
		for _, column := range columns {
			arguments = append(arguments, t.argument(column.Value))
			parts = append(parts, t.column(column.Name)+" = "+t.db.Placeholder(len(arguments)))
		}
		return strings.Join(parts, joint)
	}
	statement := fmt.Sprintf("UPDATE %s SET %s WHERE %s", t, equalities(row.Values, ", "), equalities(slices.Concat(row.Key, row.Owner), " AND "))
	_, err := tx.ExecContext(ctx, statement, arguments...)
	return err
}

// upsert writes the leading rows that have the same columns and different keys.
func (t *table) upsert(ctx context.Context, tx *sql.Tx, rows []sink.Row) (count int, err error) {
	var names, tuples []string
	var arguments []any
	seen, size := map[string]bool{}, 0
	for ; count < len(rows) && len(arguments) < maxArguments && size < maxStatementBytes; count++ {
		// A field that has only ever been null has no column yet.
		columns := slices.DeleteFunc(slices.Concat(rows[count].Key, rows[count].Values), func(c sink.Column) bool { return t.column(c.Name) == "" })
		own := make([]string, len(columns))
		for i, column := range columns {
			own[i] = t.column(column.Name)
		}
		key := fmt.Sprint(rows[count].Key)
		if count > 0 && (rows[count].Removed || seen[key] || !slices.Equal(own, names)) {
			break
		}
		names, seen[key] = own, true
		placeholders := make([]string, len(columns))
		for i, column := range columns {
			arguments = append(arguments, t.argument(column.Value))
			text, _ := arguments[len(arguments)-1].(string)
			placeholders[i], size = t.db.Placeholder(len(arguments)), size+len(text)
		}
		tuples = append(tuples, "("+strings.Join(placeholders, ", ")+")")
	}

	keys := len(rows[0].Key)
	conflict, assignment := "ON CONFLICT ("+strings.Join(names[:keys], ", ")+") DO UPDATE SET", "%[1]s = excluded.%[1]s"
	if t.db.Dialect == sqldb.MySQL {
		conflict, assignment = "ON DUPLICATE KEY UPDATE", "%[1]s = VALUES(%[1]s)"
	}
	var assignments []string
	for _, name := range names[keys:] {
		assignments = append(assignments, fmt.Sprintf(assignment, name))
	}
	_, err = tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES %s %s %s",
		t, strings.Join(names, ", "), strings.Join(tuples, ", "), conflict, strings.Join(assignments, ", ")), arguments...)
	return count, err
}
