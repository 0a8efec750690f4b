package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// stateID is the key of the spider's row in the table of states. It is a hash, so that no collation mixes two up.
func (t *table) stateID() string {
	return fmt.Sprintf("%016x", sink.HashKey([]string{t.name, t.firstName}))
}

func (t *table) LoadState(ctx context.Context) (state string, err error) {
	query := fmt.Sprintf("SELECT state FROM %s WHERE id = %s", t.inSchema(sink.StateName), t.db.Placeholder(1))
	err = t.db.QueryRowContext(ctx, query, t.stateID()).Scan(&state)
	if errors.Is(err, sql.ErrNoRows) || refused.matches(err) {
		return "", nil
	}
	return state, err
}

func (t *table) SaveState(ctx context.Context, state string) error {
	err := t.upsertState(ctx, state)
	if !refused.matches(err) {
		return err
	}
	const create = "CREATE TABLE IF NOT EXISTS %s (id VARCHAR(16) PRIMARY KEY, target %[2]s, spider %[2]s, state %[2]s)"
	_, err = t.db.ExecContext(ctx, fmt.Sprintf(create, t.inSchema(sink.StateName), textTypes[t.db.Dialect]))
	if err == nil {
		err = t.upsertState(ctx, state)
	}
	if refused.matches(err) {
		return nil
	}
	return err
}

func (t *table) upsertState(ctx context.Context, state string) error {
	statement := fmt.Sprintf("INSERT INTO %s (id, target, spider, state) VALUES %s %s",
		t.inSchema(sink.StateName), t.tuples(1, 4), t.onConflict([]string{"id"}, []string{"spider", "state"}, false))
	_, err := t.db.ExecContext(ctx, statement, t.stateID(), t.name, t.spider, state)
	return err
}
