package export

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
	"github.com/xuri/excelize/v2"

	"github.com/recrawl/recrawl/spider"
)

// exactDigits is how many digits of a number a spreadsheet keeps.
const exactDigits = 15

// A workbookWriter goes on to a new sheet when one is full. The library keeps
// large sheets in temporary files.
type workbookWriter struct {
	grid
	to     io.Writer
	book   *excelize.File
	sheet  *excelize.StreamWriter
	name   string
	sheets int // of that name
	row    int
}

func newWorkbookWriter(to io.Writer, columns []string) *workbookWriter {
	return &workbookWriter{grid: newGrid(columns), to: to, book: excelize.NewFile(), name: "Sheet"}
}

// A Sheet is one table of a workbook.
type Sheet struct {
	Name    string
	Columns []string
	Rows    iter.Seq[spider.Fields]
}

// Workbook writes an xlsx file of several sheets.
func Workbook(to io.Writer, sheets ...Sheet) error {
	w := newWorkbookWriter(to, nil)
	err := w.book.SetSheetName("Sheet1", sheets[0].Name)
	for _, sheet := range sheets {
		w.grid, w.name, w.sheets = newGrid(sheet.Columns), sheet.Name, 0
		err = cmp.Or(err, w.startSheet())
		for row := range sheet.Rows {
			if err == nil {
				err = w.Write(row)
			}
		}
	}
	if err != nil {
		return errors.Join(err, w.book.Close())
	}
	return w.Close()
}

func (w *workbookWriter) startSheet() (err error) {
	if w.sheet != nil {
		if err := w.sheet.Flush(); err != nil {
			return err
		}
	}
	w.sheets++
	name := w.name
	if name == "Sheet" || w.sheets > 1 {
		name += strconv.Itoa(w.sheets)
	}
	if _, err := w.book.NewSheet(name); err != nil {
		return err
	}
	if w.sheet, err = w.book.NewStreamWriter(name); err != nil {
		return err
	}
	bold, err := w.book.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}})
	header := make([]any, len(w.columns))
	for i, column := range w.columns {
		header[i] = excelize.Cell{StyleID: bold, Value: column}
	}
	w.row = 1
	return errors.Join(err,
		w.sheet.SetColWidth(1, max(1, len(w.columns)), 16),
		w.sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}),
		w.sheet.SetRow("A1", header))
}

func (w *workbookWriter) Write(row spider.Fields) error {
	if w.sheet == nil || w.row == excelize.TotalRows {
		if err := w.startSheet(); err != nil {
			return err
		}
	}
	cells := make([]any, len(w.columns))
	for i, value := range w.cells(row) {
		switch text := spider.TextOf(value); {
		case value.Type == gjson.Null:
		case value.IsBool():
			cells[i] = value.Bool()
		case value.Type == gjson.Number && fitsCell(value.Raw):
			cells[i] = value.Float()
		case len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars:
			return fmt.Errorf("%s of %s is longer than the %d characters that a cell holds; export as csv or jsonl",
				w.columns[i], row.Text("_url"), excelize.TotalCellChars)
		default:
			cells[i] = text
		}
	}
	w.row++
	return w.sheet.SetRow("A"+strconv.Itoa(w.row), cells)
}

// fitsCell is false for a long id, which stays text to keep its last digits.
func fitsCell(number string) bool {
	whole, _, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	_, err := strconv.ParseFloat(number, 64)
	return err == nil && len(whole) <= exactDigits
}

func (w *workbookWriter) Close() (err error) {
	if w.sheet == nil {
		err = w.startSheet()
	}
	if err == nil {
		err = w.sheet.Flush()
	}
	if err == nil {
		err = w.book.Write(w.to)
	}
	return errors.Join(err, w.book.Close())
}
