package sql

import (
	"context"
	"fmt"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

func (t *table) Adopt(ctx context.Context, former string) error {
	c := t.column(sink.Spider)
	if c == nil {
		return nil
	}
	isFormer := func(params *parameters) string {
		return params.equals(t.bytesOf(c.quoted), c, t.argument(c, sink.Text(former)))
	}
	// Mostly there is no such row, and an update would lock the table's rows to find that out.
	var count int64
	counting := &parameters{table: t}
	query := t.statement("SELECT count(*) FROM %s WHERE %s", t, isFormer(counting))
	err := t.db.QueryRowContext(ctx, query, counting.arguments...).Scan(&count)
	if err != nil || count == 0 {
		return err
	}
	updating := &parameters{table: t}
	assignment := updating.assignments([]sink.Column{{Name: sink.Spider, Value: sink.Text(t.spider)}})
	statement := t.statement("UPDATE %s SET %s WHERE %s", t, assignment, isFormer(updating))
	if _, err := t.db.ExecContext(ctx, statement, updating.arguments...); err != nil {
		return fmt.Errorf("change %s from %s to %s in the table %s: %w", sink.Spider, former, t.spider, t, err)
	}
	return nil
}
