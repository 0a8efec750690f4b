package state

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch/store"
)

// spiderWide stands for a batch number where a value belongs to no batch.
const spiderWide = 0

// valuesPerScan is how many values one short read takes.
const valuesPerScan = 256

// getValue gives the zero value for a missing key.
func getValue[T any](r store.Reader, batch int, key string) (value T, found bool, err error) {
	data, err := r.Values(batch, []string{key})
	if err != nil {
		return value, false, err
	}
	value, err = decode[T](data[0])
	return value, data[0] != nil, err
}

// putValue writes a spider-wide value.
func putValue(tx store.Tx, key string, value any) error {
	return tx.PutValues(spiderWide, []store.Value{{Key: key, Data: encode(value)}})
}

// addValues adds each addition to the stored value under prefix and its key.
func addValues[T any](tx store.Tx, batch int, prefix string, additions map[string]*T, add func(sum, more *T)) error {
	if len(additions) == 0 {
		return nil
	}
	keys := make([]string, 0, len(additions))
	for key := range additions {
		keys = append(keys, prefix+key)
	}
	stored, err := tx.Values(batch, keys)
	if err != nil {
		return err
	}
	values := make([]store.Value, len(keys))
	for i, key := range keys {
		sum, err := decode[T](stored[i])
		if err != nil {
			return err
		}
		add(&sum, additions[key[len(prefix):]])
		values[i] = store.Value{Key: key, Data: encode(&sum)}
	}
	return tx.PutValues(batch, values)
}

// scanPrefix lists the values under a prefix whose keys are above after.
func scanPrefix(r store.Reader, batch int, prefix, after string) ([]store.Value, error) {
	values, err := r.ScanValues(batch, max(prefix, after), valuesPerScan)
	beyond := func(value store.Value) bool { return !strings.HasPrefix(value.Key, prefix) }
	return slices.DeleteFunc(values, beyond), err
}

// valueChunks yields the values under a prefix in key order.
func valueChunks(ctx context.Context, s store.Store, batch int, prefix string) iter.Seq2[[]store.Value, error] {
	scan := func(r store.Reader, after string) ([]store.Value, error) { return scanPrefix(r, batch, prefix, after) }
	return chunks(ctx, s, "", scan, func(value store.Value) string { return value.Key })
}

// eachValue visits the values under a prefix in key order, with the prefix cut off.
func eachValue[T any](ctx context.Context, s store.Store, batch int, prefix string, visit func(key string, value T)) error {
	for stored, err := range flatten(valueChunks(ctx, s, batch, prefix)) {
		if err != nil {
			return err
		}
		value, err := decode[T](stored.Data)
		if err != nil {
			return err
		}
		visit(stored.Key[len(prefix):], value)
	}
	return nil
}
