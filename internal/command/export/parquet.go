package export

import (
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// A columnType is the narrowest that holds every value of a column exactly.
type columnType int

const (
	nullColumn columnType = iota
	boolColumn
	// A shortIntColumn has only integers that a double holds too.
	shortIntColumn
	intColumn
	doubleColumn
	timeColumn
	// A nestedColumn has lists or objects, as JSON.
	nestedColumn
	textColumn
)

// columnTypes has the type of each field, by the values so far.
type columnTypes map[string]columnType

func (types columnTypes) add(name string, value gjson.Result) {
	known := types[name]
	if known == textColumn {
		return
	}
	if joined := joinTypes(known, typeOf(value)); joined != known {
		types[strings.Clone(name)] = joined
	}
}

func typeOf(value gjson.Result) columnType {
	switch value.Type {
	case gjson.Null:
		return nullColumn
	case gjson.True, gjson.False:
		return boolColumn
	case gjson.JSON:
		return nestedColumn
	case gjson.Number:
		return numberType(value)
	default:
		if at, err := time.Parse(time.RFC3339Nano, value.Str); err == nil && at.Nanosecond()%1000 == 0 {
			return timeColumn
		}
		return textColumn
	}
}

func numberType(value gjson.Result) columnType {
	const doubleDigits = 17
	if whole, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		if whole > -1<<53 && whole < 1<<53 {
			return shortIntColumn
		}
		return intColumn
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(value.Raw), "e")
	digits := strings.Trim(strings.NewReplacer("-", "", ".", "").Replace(mantissa), "0")
	if len(digits) > doubleDigits || math.IsInf(value.Num, 0) {
		return textColumn
	}
	return doubleColumn
}

func joinTypes(a, b columnType) columnType {
	narrow := min(a, b)
	wide := max(a, b)
	if narrow == wide || narrow == nullColumn || (narrow == shortIntColumn && wide <= doubleColumn) {
		return wide
	}
	return textColumn
}

func (t columnType) node() parquet.Node {
	switch t {
	case boolColumn:
		return parquet.Leaf(parquet.BooleanType)
	case shortIntColumn, intColumn:
		return parquet.Int(64)
	case doubleColumn:
		return parquet.Leaf(parquet.DoubleType)
	case timeColumn:
		return parquet.Timestamp(parquet.Microsecond)
	case nestedColumn:
		return parquet.JSON()
	default:
		return parquet.String()
	}
}

func (t columnType) value(value gjson.Result) parquet.Value {
	switch t {
	case boolColumn:
		return parquet.BooleanValue(value.Bool())
	case shortIntColumn, intColumn:
		return parquet.Int64Value(value.Int())
	case doubleColumn:
		return parquet.DoubleValue(value.Num)
	case timeColumn:
		return parquet.Int64Value(value.Time().UnixMicro())
	default:
		return parquet.ByteArrayValue([]byte(spider.TextOf(value)))
	}
}

// An orderedGroup keeps its columns in their order, where the library's own sorts them by name.
type orderedGroup struct {
	parquet.Group
	order []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(g.order, a.Name()) - slices.Index(g.order, b.Name()) })
	return fields
}

func (orderedGroup) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

// rowGroupBytes is about how much is held before it is written.
const rowGroupBytes = 48 << 20

type parquetWriter struct {
	grid
	file  *parquet.GenericWriter[any]
	types []columnType
	row   parquet.Row
	held  int
}

func newParquetWriter(to io.Writer, columns []string, types columnTypes) *parquetWriter {
	for _, name := range metadataColumns {
		types[name] = textColumn
	}
	types["_batch"] = intColumn
	types["_scraped_at"] = timeColumn
	w := &parquetWriter{grid: newGrid(columns)}
	group := parquet.Group{}
	for _, name := range columns {
		group[name] = parquet.Optional(types[name].node())
		w.types = append(w.types, types[name])
	}
	schema := parquet.NewSchema("item", orderedGroup{group, columns})
	w.file = parquet.NewGenericWriter[any](to, schema, parquet.Compression(&parquet.Snappy))
	return w
}

func (w *parquetWriter) Write(fields spider.Fields) error {
	w.row = w.row[:0]
	for column, value := range w.cells(fields) {
		if value.Type == gjson.Null {
			w.row = append(w.row, parquet.NullValue().Level(0, 0, column))
		} else {
			w.row = append(w.row, w.types[column].value(value).Level(0, 1, column))
		}
	}
	if _, err := w.file.WriteRows([]parquet.Row{w.row}); err != nil {
		return err
	}
	w.held += len(fields)
	if w.held < rowGroupBytes {
		return nil
	}
	w.held = 0
	return w.file.Flush()
}

func (w *parquetWriter) Close() error { return w.file.Close() }
