package export

import (
	"io"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// tableRows is how many rows are lined up together, and so held in memory.
const tableRows = 5000

// In a Chinese locale the library would count "…" and "→" as two columns, which
// terminals do not.
func init() { text.OverrideRuneWidthEastAsianWidth(false) }

type tableWriter struct {
	grid
	to      io.Writer
	rows    []table.Row
	numeric map[int]bool
}

func (w *tableWriter) Write(row spider.Fields) error {
	if w.numeric == nil {
		w.numeric = map[int]bool{}
	}
	cells := make(table.Row, len(w.columns))
	for i, value := range w.cells(row) {
		cells[i], w.numeric[i] = Printable(spider.TextOf(value)), w.numeric[i] || value.Type == gjson.Number
	}
	if w.rows = append(w.rows, cells); len(w.rows) == tableRows {
		return w.Close()
	}
	return nil
}

func (w *tableWriter) Close() error {
	if len(w.rows) == 0 {
		return nil
	}
	t := table.NewWriter()
	t.Style().Options = table.OptionsNoBordersAndSeparators
	t.Style().Box.PaddingLeft, t.Style().Box.PaddingRight = "", "  "
	t.SuppressTrailingSpaces()
	var header table.Row
	var configs []table.ColumnConfig
	for i, column := range w.columns {
		if header = append(header, Printable(column)); w.numeric[i] {
			configs = append(configs, table.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	t.AppendHeader(header)
	t.SetColumnConfigs(configs)
	t.AppendRows(w.rows)
	w.rows = nil
	_, err := io.WriteString(w.to, t.Render()+"\n")
	return err
}

// Printable turns line breaks, and whatever else would steer a terminal, into spaces.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
