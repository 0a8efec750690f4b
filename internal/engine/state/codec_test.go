package state

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/engine/delivery"
)

// checkNumbered fails for a field that would be stored under its name, or under another's number.
func checkNumbered(t *testing.T, stored reflect.Type, seen map[reflect.Type]bool) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, stored.Kind()) {
		stored = stored.Elem()
	}
	if stored.Kind() != reflect.Struct || stored == reflect.TypeFor[time.Time]() || seen[stored] {
		return
	}
	seen[stored] = true
	fields := slices.Collect(stored.Fields())
	numbers := map[string]bool{}
	for i := 0; i < len(fields); i++ {
		field := fields[i]
		number, options, _ := strings.Cut(field.Tag.Get("cbor"), ",")
		switch {
		case field.Anonymous && number == "":
			fields = slices.AppendSeq(fields, field.Type.Fields())
		case !field.IsExported() || number == "-":
		case !strings.HasPrefix(options, "keyasint") || numbers[number]:
			t.Errorf("%s.%s needs a number of its own", stored, field.Name)
		default:
			numbers[number] = true
			checkNumbered(t, field.Type, seen)
		}
	}
}

func TestEveryStoredFieldHasANumber(t *testing.T) {
	for _, stored := range []any{head{}, storedRecord{}, Task{}, DeferredLinks{}, CachedPage{}, Tally{}, Note{}, Calendar{}, span{}, journalEntry{}, delivery.Cursor{}} {
		checkNumbered(t, reflect.TypeOf(stored), map[reflect.Type]bool{})
	}
}
