package export

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// tableRows is how many rows are lined up together, and so held in memory.
const tableRows = 5000

// In a Chinese locale the default would count "…" and "→" as two columns, which
// terminals do not.
var terminal = &runewidth.Condition{StrictEmojiNeutral: true}

type tableCell struct {
	text  string
	width int
}

// A tableWriter lines text up on the left and numbers on the right.
type tableWriter struct {
	grid
	to      *bufio.Writer
	held    []tableCell // row after row, from the header on
	widths  []int
	numeric []bool
}

func newTableWriter(to *bufio.Writer, columns []string) *tableWriter {
	return &tableWriter{to: to, grid: newGrid(columns), widths: make([]int, len(columns)), numeric: make([]bool, len(columns))}
}

func (w *tableWriter) hold(column int, text string, width int) {
	w.held, w.widths[column] = append(w.held, tableCell{text, width}), max(w.widths[column], width)
}

func (w *tableWriter) Write(row spider.Fields) error {
	if len(w.held) == 0 {
		clear(w.widths)
		for i, column := range w.columns {
			w.hold(i, strings.ToUpper(column), len(column))
		}
	}
	for i, value := range w.cells(row) {
		if value.Type == gjson.Number {
			w.hold(i, value.Raw, len(value.Raw))
			w.numeric[i] = true
		} else {
			text := Printable(spider.TextOf(value))
			w.hold(i, text, terminal.StringWidth(text))
		}
	}
	if len(w.held) > tableRows*len(w.columns) {
		return w.Close()
	}
	return nil
}

func (w *tableWriter) Close() error {
	var line []byte
	for row := range slices.Chunk(w.held, len(w.columns)) {
		line = line[:0]
		for i, cell := range row {
			padding := strings.Repeat(" ", w.widths[i]-cell.width)
			if w.numeric[i] {
				line = append(append(line, padding...), cell.text...)
			} else {
				line = append(append(line, cell.text...), padding...)
			}
			line = append(line, "  "...)
		}
		_, _ = w.to.Write(append(bytes.TrimRight(line, " "), '\n')) // Flush reports a failure
	}
	w.held = w.held[:0]
	return w.to.Flush()
}

// Printable turns line breaks, and whatever else would steer a terminal, into spaces.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
