// Package export writes rows as JSON Lines, JSON, CSV, xlsx or a table, and
// turns the items of a batch into such rows.
package export

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// The formats.
const (
	JSONLines = "jsonl"
	JSON      = "json"
	CSV       = "csv"
	XLSX      = "xlsx"
	Parquet   = "parquet" // only of Items
	Table     = "table"
)

// bufferSize is how many bytes a Writer gathers before it writes them.
const bufferSize = 64 << 10

// A Writer takes rows one at a time. The output is complete only after Close.
type Writer interface {
	Write(row spider.Fields) error
	Close() error
}

// NewWriter returns a writer of one of the formats. The JSON ones write each row
// as it is, and need no columns.
func NewWriter(format string, to io.Writer, columns []string) Writer {
	buffered := bufio.NewWriterSize(to, bufferSize)
	switch format {
	case JSONLines, JSON:
		return &jsonWriter{to: buffered, isArray: format == JSON}
	case CSV:
		return newCSVWriter(buffered, columns)
	case XLSX:
		return newWorkbookWriter(to, columns)
	default:
		return newTableWriter(buffered, columns)
	}
}

// WriteAll writes a row for each value and closes the writer. After an error the
// output is left incomplete.
func WriteAll[T any](w Writer, all iter.Seq2[T, error], row func(*T) spider.Fields) error {
	for one, err := range all {
		if err == nil {
			err = w.Write(row(&one))
		}
		if err != nil {
			if workbook, ok := w.(*workbookWriter); ok {
				err = errors.Join(err, workbook.book.Close())
			}
			return err
		}
	}
	return w.Close()
}

// A grid lays rows out under columns.
type grid struct {
	columns []string
	index   map[string]int
	values  []gjson.Result
}

func newGrid(columns []string) grid {
	g := grid{columns: columns, index: map[string]int{}, values: make([]gjson.Result, len(columns))}
	for i, column := range columns {
		g.index[column] = i
	}
	return g
}

// cells returns a row's values in the order of the columns. They are valid until
// the next call.
func (g *grid) cells(row spider.Fields) []gjson.Result {
	clear(g.values)
	// Most rows have their fields in the order of the columns, which saves the lookup.
	next := 0
	for name, value := range row.All() {
		column := next
		found := next < len(g.columns) && g.columns[next] == name
		if !found {
			column, found = g.index[name]
		}
		if found {
			g.values[column] = value
			next = column + 1
		}
	}
	return g.values
}
