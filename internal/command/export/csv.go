package export

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

type csvWriter struct {
	grid
	to     *csv.Writer
	record []string
}

// newCSVWriter writes the header at once.
func newCSVWriter(to io.Writer, columns []string) *csvWriter {
	w := &csvWriter{to: csv.NewWriter(to), grid: newGrid(columns), record: make([]string, len(columns))}
	for i, column := range columns {
		w.record[i] = escapeFormula(column)
	}
	_ = w.to.Write(w.record) // Close reports a failure
	return w
}

func (w *csvWriter) Write(row spider.Fields) error {
	for i, value := range w.cells(row) {
		if value.Type == gjson.String {
			w.record[i] = escapeFormula(value.Str)
		} else {
			w.record[i] = spider.TextOf(value)
		}
	}
	return w.to.Write(w.record)
}

func (w *csvWriter) Close() error {
	w.to.Flush()
	return w.to.Error()
}

var negativeNumber = regexp.MustCompile(`^-\d+(?:\.\d+)?$`)

// escapeFormula puts an apostrophe before text that a spreadsheet would run as a formula.
func escapeFormula(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " "))
	if strings.ContainsRune("=+-@\t\r\n＝＋－＠", first) && !negativeNumber.MatchString(text) {
		return "'" + text
	}
	return text
}
