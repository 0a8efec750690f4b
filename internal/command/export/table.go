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

// terminal measures the width of text. In a Chinese locale the library's default
// would count "…" and "→" as two columns, which terminals do not.
var terminal = &runewidth.Condition{StrictEmojiNeutral: true}

type tableCell struct {
	text  string
	width int
}

// A tableWriter lines text up on the left and numbers on the right.
type tableWriter struct {
	grid
	to      *bufio.Writer
	pending []tableCell // These are the cells not yet written, row by row, with the header first.
	widths  []int
	numeric []bool
}

func newTableWriter(to *bufio.Writer, columns []string) *tableWriter {
	return &tableWriter{to: to, grid: newGrid(columns), widths: make([]int, len(columns)), numeric: make([]bool, len(columns))}
}

func (w *tableWriter) addCell(column int, text string, width int) {
	w.pending = append(w.pending, tableCell{text, width})
	w.widths[column] = max(w.widths[column], width)
}

func (w *tableWriter) Write(row spider.Fields) error {
	if len(w.pending) == 0 {
		clear(w.widths)
		for i, column := range w.columns {
			w.addCell(i, strings.ToUpper(column), len(column))
		}
	}
	for i, value := range w.cells(row) {
		if value.Type == gjson.Number {
			w.addCell(i, value.Raw, len(value.Raw))
			w.numeric[i] = true
		} else {
			text := Printable(spider.TextOf(value))
			w.addCell(i, text, terminal.StringWidth(text))
		}
	}
	if len(w.pending) > tableRows*len(w.columns) {
		return w.flush()
	}
	return nil
}

func (w *tableWriter) Close() error { return w.flush() }

// flush writes the pending rows. Any later rows get a new header and new widths.
func (w *tableWriter) flush() error {
	var line []byte
	for row := range slices.Chunk(w.pending, len(w.columns)) {
		line = line[:0]
		for i, cell := range row {
			padding := strings.Repeat(" ", w.widths[i]-cell.width)
			if w.numeric[i] {
				line = append(line, padding...)
				line = append(line, cell.text...)
			} else {
				line = append(line, cell.text...)
				line = append(line, padding...)
			}
			line = append(line, "  "...)
		}
		line = append(bytes.TrimRight(line, " "), '\n')
		_, _ = w.to.Write(line) // Flush reports a failure
	}
	w.pending = w.pending[:0]
	return w.to.Flush()
}

// Printable turns line breaks, and whatever else would steer a terminal, into spaces.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		changesDirection := r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
		if unicode.IsControl(r) || changesDirection {
			return ' '
		}
		return r
	}, text)
}
