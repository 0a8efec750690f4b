package batch

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// What a store holds as bytes is CBOR, with fields known by the number in their
// tag or else by their name. Changing either changes the stored format.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()
)

// encode takes only this package's own types, all of which CBOR can hold.
func encode(value any) []byte {
	data, err := encoding.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func decode[T any](data []byte) (value T, err error) {
	if data == nil {
		return value, nil
	}
	if err := decoding.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("the store holds a damaged %T: %w", value, err)
	}
	return value, nil
}

// getValue gives the zero value for a missing key.
func getValue[T any](r Reader, batch int, key string) (value T, found bool, err error) {
	data, err := r.Values(batch, []string{key})
	if err != nil {
		return value, false, err
	}
	value, err = decode[T](data[0])
	return value, data[0] != nil, err
}

// putValue writes a value of the spider's own, outside any batch.
func putValue(tx Tx, key string, value any) error {
	return tx.PutValues(0, []Value{{Key: key, Data: encode(value)}})
}

// addValues folds each addition into the value under prefix and its key.
func addValues[T any](tx Tx, batch int, prefix string, additions map[string]*T, add func(sum, more *T)) error {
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
	values := make([]Value, len(keys))
	for i, key := range keys {
		sum, err := decode[T](stored[i])
		if err != nil {
			return err
		}
		add(&sum, additions[key[len(prefix):]])
		values[i] = Value{Key: key, Data: encode(&sum)}
	}
	return tx.PutValues(batch, values)
}

// eachValue visits the values under a prefix in key order.
func eachValue[T any](ctx context.Context, store Store, batch int, prefix string, visit func(key string, value T)) error {
	scan := func(r Reader, after string) ([]Value, error) { return r.ScanValues(batch, after, 256) }
	for values, err := range chunks(ctx, store, prefix, scan, func(v Value) string { return v.Key }) {
		if err != nil {
			return err
		}
		for _, stored := range values {
			key, ok := strings.CutPrefix(stored.Key, prefix)
			if !ok {
				return nil
			}
			value, err := decode[T](stored.Data)
			if err != nil {
				return err
			}
			visit(key, value)
		}
	}
	return nil
}
