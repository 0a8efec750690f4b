package state

import (
	"fmt"
	"math"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Stored values are CBOR, and each field is known by the number in its tag. So a
// field may be renamed or added, but a number is never used again.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)

// encode takes only this package's own types, all of which CBOR can hold.
func encode(value any) []byte {
	data, err := encoding.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// decode gives the zero value for nil.
func decode[T any](data []byte) (value T, err error) {
	if data == nil {
		return value, nil
	}
	if err := decoding.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("the store holds a damaged %T: %w", value, err)
	}
	return value, nil
}

// Clip cuts text to at most limit bytes of valid UTF-8.
func Clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
