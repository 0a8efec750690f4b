package sqlite

import (
	"context"
	"database/sql"

	"github.com/recrawl/recrawl/extensions"
)

var renameStatements = []string{
	"UPDATE OR REPLACE daily_stats SET spider = ?1 WHERE store = ?2 AND spider = ?3",
	"UPDATE OR REPLACE batch_stats SET spider = ?1, document = json_set(document, '$.spider', ?1) WHERE store = ?2 AND spider = ?3",
	"UPDATE OR REPLACE stats_positions SET spider = ?1 WHERE store = ?2 AND spider = ?3",
}

// Rename implements stats.Database.
func (d *Database) Rename(ctx context.Context, from extensions.Stream, to string) error {
	return d.update(ctx, func(tx *sql.Tx) error {
		for _, statement := range renameStatements {
			if _, err := tx.ExecContext(ctx, statement, to, from.Store, from.Spider); err != nil {
				return err
			}
		}
		return nil
	})
}
