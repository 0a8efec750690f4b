// Package export writes rows as JSON Lines, JSON, CSV, xlsx or a table, and
// turns the items of a batch into such rows.
package export

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// The formats.
const (
	JSONLines = "jsonl"
	JSON      = "json"
	CSV       = "csv"
	XLSX      = "xlsx"
	Table     = "table"
)

// A Writer takes rows one at a time. The output is complete only after Close.
type Writer interface {
	Write(row spider.Fields) error
	Close() error
}

// NewWriter returns a writer of one of the formats. The JSON ones write each row
// as it is, and need no columns.
func NewWriter(format string, to io.Writer, columns []string) Writer {
	buffered := bufio.NewWriterSize(to, 64<<10)
	switch format {
	case JSONLines, JSON:
		return &jsonWriter{to: buffered, isArray: format == JSON}
	case CSV:
		w := &csvWriter{to: csv.NewWriter(buffered), grid: newGrid(columns), record: make([]string, len(columns))}
		for i, column := range columns {
			w.record[i] = inert(column)
		}
		_ = w.to.Write(w.record) // Close reports a failure
		return w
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

// cells are valid until the next call.
func (g *grid) cells(row spider.Fields) []gjson.Result {
	clear(g.values)
	next := 0 // most rows have the columns in order
	for name, value := range row.All() {
		at, ok := next, next < len(g.columns) && g.columns[next] == name
		if !ok {
			at, ok = g.index[name]
		}
		if ok {
			g.values[at], next = value, at+1
		}
	}
	return g.values
}

type jsonWriter struct {
	to      *bufio.Writer
	isArray bool
	started bool
}

func (w *jsonWriter) Write(row spider.Fields) error {
	before, after := "", "\n"
	if w.isArray {
		if before, after = ",\n", ""; !w.started {
			before = "[\n"
		}
	}
	w.started = true
	// A bufio.Writer keeps its first error.
	_, _ = w.to.WriteString(before)
	_, _ = w.to.WriteString(row.JSON())
	_, err := w.to.WriteString(after)
	return err
}

func (w *jsonWriter) Close() error {
	if w.isArray && w.started {
		_, _ = w.to.WriteString("\n]\n")
	} else if w.isArray {
		_, _ = w.to.WriteString("[]\n")
	}
	return w.to.Flush()
}

type csvWriter struct {
	grid
	to     *csv.Writer
	record []string
}

func (w *csvWriter) Write(row spider.Fields) error {
	for i, value := range w.cells(row) {
		if w.record[i] = spider.TextOf(value); value.Type == gjson.String {
			w.record[i] = inert(value.Str)
		}
	}
	return w.to.Write(w.record)
}

func (w *csvWriter) Close() error {
	w.to.Flush()
	return w.to.Error()
}

var negativeNumber = regexp.MustCompile(`^-\d+(?:\.\d+)?$`)

// inert puts an apostrophe before text that a spreadsheet would run as a formula.
func inert(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " "))
	if strings.ContainsRune("=+-@\t\r\n＝＋－＠", first) && !negativeNumber.MatchString(text) {
		return "'" + text
	}
	return text
}
