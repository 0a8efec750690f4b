package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch/store"
)

// formatKey holds the format of a store's values. Format 1 had no such key.
const formatKey = "format"

// migrations[n] takes the values of a store from format n+1 to format n+2. The back end
// has by then migrated its own tables, and so shut out older programs. A migration works in
// short transactions, and after a kill it is run again from its start.
var migrations = [Format - 1]func(context.Context, *migration) error{
	toFormat2,
}

// Format is the format of the values that this program writes: one more than there are migrations.
const Format = 2

// errMigrated says that another process has finished the migration.
var errMigrated = errors.New("the store is migrated already")

// A migration is one step from a format to the next.
type migration struct {
	store store.Store
	from  int
}

// Upgrade brings a store's values to Format. A back end calls it when it opens a
// store. Several processes may do so at once.
func Upgrade(ctx context.Context, s store.Store) error {
	for {
		from, err := store.Read(ctx, s, getFormat)
		switch {
		case err != nil || from == Format:
			return err
		case from > Format:
			return fmt.Errorf("the store has format %d, and this recrawl reads up to format %d: upgrade recrawl", from, Format)
		}
		m := &migration{store: s, from: from}
		if err := m.run(ctx); err != nil && !errors.Is(err, errMigrated) {
			return fmt.Errorf("migrate spider %s to format %d: %w", s.Stream().Spider, from+1, err)
		}
	}
}

// getFormat needs no write for a new store: its first transaction on the head writes the key.
func getFormat(r store.Reader) (int, error) {
	format, found, err := getValue[int](r, spiderWide, formatKey)
	if err != nil || found {
		return format, err
	}
	heads, err := r.Values(spiderWide, []string{headKey})
	if err != nil || heads[0] == nil {
		return Format, err
	}
	return 1, nil
}

func (m *migration) run(ctx context.Context) error {
	if err := migrations[m.from-1](ctx, m); err != nil {
		return err
	}
	return m.update(ctx, func(tx store.Tx) error { return putValue(tx, formatKey, m.from+1) })
}

// update runs one transaction, unless another process has finished the migration.
func (m *migration) update(ctx context.Context, write func(store.Tx) error) error {
	return m.store.Update(ctx, func(tx store.Tx) error {
		format, err := getFormat(tx)
		if err != nil {
			return err
		}
		if format != m.from {
			return errMigrated
		}
		return write(tx)
	})
}

// rewriteValues replaces each value of a batch under a prefix. Rewrite must leave alone
// what it has already rewritten.
func (m *migration) rewriteValues(ctx context.Context, batch int, prefix string, rewrite func([]byte) ([]byte, error)) error {
	// The scan starts just below the prefix, so as to take a key that equals it.
	after := prefix[:len(prefix)-1]
	for {
		var values []store.Value
		err := m.update(ctx, func(tx store.Tx) (err error) {
			if values, err = tx.ScanValues(batch, after, valuesPerScan); err != nil {
				return err
			}
			values = slices.DeleteFunc(values, func(value store.Value) bool { return !strings.HasPrefix(value.Key, prefix) })
			for i := range values {
				if values[i].Data, err = rewrite(values[i].Data); err != nil {
					return err
				}
			}
			return tx.PutValues(batch, values)
		})
		if err != nil || len(values) == 0 {
			return err
		}
		after = values[len(values)-1].Key
	}
}
