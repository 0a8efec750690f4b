package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var errOtherRow = errors.New("the table takes it for another row, by a unique index or because it does not tell their keys apart")

// mayMeetOtherRow reports whether an upsert could land on a row whose key is not exactly the same.
func (w *upserter) mayMeetOtherRow() bool {
	mayBeBlind := func(c *column) bool { return c.family != integerFamily && !c.ours }
	hasOwnKey := len(w.settings.Key) > 0
	return w.hasOtherUniqueIndex || hasOwnKey && slices.ContainsFunc(w.key, mayBeBlind)
}

func (w *upserter) needsVerifying(rows []*boundRow) bool {
	return w.mayMeetOtherRow() || slices.ContainsFunc(rows, func(row *boundRow) bool { return len(row.doubtful) > 0 })
}

// verify reads back the keys and the doubtful values of rows that have just been written, and returns the first fault.
func (w *upserter) verify(ctx context.Context, rows []*boundRow) (fault, err error) {
	if len(rows) > 1 && slices.ContainsFunc(w.key, (*column).isRespelt) {
		// Only the server can say which stored key belongs to which row.
		for i := range rows {
			if fault, err := w.verify(ctx, rows[i:i+1]); fault != nil || err != nil {
				return fault, err
			}
		}
		return nil, nil
	}
	positions := w.positionsToRead(rows)
	stored, err := w.readBack(ctx, rows, positions)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		values := stored[row.KeyHash]
		if len(rows) == 1 && len(stored) == 1 {
			values = slices.Collect(maps.Values(stored))[0]
		}
		if fault := w.compare(row, positions, values); fault != nil {
			return fault, nil
		}
		row.KeyHash = hashKey(w.key, values)
	}
	return nil, nil
}

// positionsToRead returns the positions of the key, and then those that are doubtful in any row.
func (w *upserter) positionsToRead(rows []*boundRow) (positions []int) {
	doubtful := make([]bool, len(rows[0].columns))
	for _, row := range rows {
		for _, position := range row.doubtful {
			doubtful[position] = true
		}
	}
	for position := range doubtful {
		if position < len(w.key) || doubtful[position] {
			positions = append(positions, position)
		}
	}
	return positions
}

// readBack returns the stored values at some positions, by the hash of their key.
func (w *upserter) readBack(ctx context.Context, rows []*boundRow, positions []int) (map[uint64][]any, error) {
	var expressions []string
	for _, position := range positions {
		expressions = append(expressions, w.read(rows[0].columns[position]))
	}
	keys := make([][]any, len(rows))
	for i, row := range rows {
		keys[i] = row.arguments[:len(w.key)]
	}
	params := parameters{table: w.table}
	condition := params.anyKey(w.key, keys)
	query := w.statement("SELECT %s FROM %s WHERE %s", strings.Join(expressions, ", "), w.table, condition)
	stored := map[uint64][]any{}
	for values, err := range queryValues(ctx, w.tx, query, params.arguments) {
		if err != nil {
			return nil, err
		}
		stored[hashKey(w.key, values)] = values
	}
	return stored, nil
}

func (w *upserter) compare(row *boundRow, positions []int, stored []any) error {
	if stored == nil {
		return errOtherRow
	}
	for i, position := range positions {
		c := row.columns[position]
		written := row.arguments[position]
		switch {
		case c.isSame(written, stored[i]):
		case position < len(w.key):
			return fmt.Errorf("%s: the table takes the key %.60q for %.60q", c.name, textOf(written), textOf(stored[i]))
		case slices.Contains(row.doubtful, position):
			const format = "%s: its column, of type %s, would hold %.60q in place of %.60q"
			return fmt.Errorf(format, c.name, c.sqlName, textOf(stored[i]), textOf(written))
		}
	}
	return nil
}
