package sql

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// hasLiveRows is false if the table lacks a column that it would have got with its first row.
func (t *table) hasLiveRows() bool {
	lacks := func(condition sink.Column) bool { return t.column(condition.Name) == nil }
	return len(t.columns) > 0 && !slices.ContainsFunc(t.settings.Live(t.spider), lacks)
}

func (t *table) Fingerprint(ctx context.Context) (string, error) {
	var count int64
	if t.hasLiveRows() {
		params := parameters{table: t}
		query := t.statement("SELECT count(*) FROM %s WHERE %s", t, params.isLive())
		if err := t.db.QueryRowContext(ctx, query, params.arguments...).Scan(&count); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%d rows in layout %x", count, t.layout), nil
}

func (t *table) LiveRows(ctx context.Context) iter.Seq2[sink.StoredRow, error] {
	return func(yield func(sink.StoredRow, error) bool) {
		if !t.hasLiveRows() {
			return
		}
		key, err := t.keyColumns()
		if err != nil {
			yield(sink.StoredRow{}, err)
			return
		}
		var expressions []string
		for _, c := range key {
			expressions = append(expressions, t.read(c))
		}
		params := parameters{table: t}
		query := t.statement("SELECT %s FROM %s WHERE %s", strings.Join(expressions, ", "), t, params.isLive())
		for values, err := range queryValues(ctx, t.db, query, params.arguments) {
			if err != nil {
				yield(sink.StoredRow{}, err)
				return
			}
			row := sink.StoredRow{KeyHash: hashKey(key, values)}
			for i, name := range t.settings.KeyNames() {
				row.Key = append(row.Key, sink.Column{Name: name, Value: values[i]})
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

// keysPerTransaction keeps the work that is done if a long update is cut short.
const keysPerTransaction = 20_000

func (t *table) Update(ctx context.Context, keys [][]sink.Column, values []sink.Column) (count int64, err error) {
	if !t.hasLiveRows() {
		return 0, nil
	}
	for chunk := range slices.Chunk(keys, keysPerTransaction) {
		updated, err := t.update(ctx, chunk, values)
		if err != nil {
			return 0, fmt.Errorf("mark rows of the table %s as removed: %w", t, err)
		}
		count += updated
	}
	return count, nil
}

func (t *table) update(ctx context.Context, keys [][]sink.Column, values []sink.Column) (count int64, err error) {
	// A column that the user has dropped comes back only with the next row.
	isMissing := func(column sink.Column) bool { return t.column(column.Name) == nil }
	if slices.ContainsFunc(keys[0], isMissing) {
		return 0, nil
	}
	values = slices.DeleteFunc(slices.Clone(values), isMissing)
	var keyColumns []*column
	for _, part := range keys[0] {
		keyColumns = append(keyColumns, t.column(part.Name))
	}
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	const keysPerStatement = 200
	for chunk := range slices.Chunk(keys, keysPerStatement) {
		arguments := make([][]any, len(chunk))
		for i, key := range chunk {
			arguments[i] = t.arguments(key)
		}
		params := parameters{table: t}
		assignments := params.assignments(values)
		hasKey := params.anyKey(keyColumns, arguments)
		isLive := params.isLive()
		statement := t.statement("UPDATE %s SET %s WHERE (%s) AND %s", t, assignments, hasKey, isLive)
		result, err := tx.ExecContext(ctx, statement, params.arguments...)
		if err != nil {
			return 0, err
		}
		updated, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		count += updated
	}
	return count, tx.Commit()
}
