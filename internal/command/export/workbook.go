package export

import (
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

const (
	// exactDigits is how many digits of a number a spreadsheet keeps.
	exactDigits = 15
	// columnWidth is the width of every column, in characters.
	columnWidth = 16
	// defaultSheetName always gets a number after it, as in "Sheet1".
	defaultSheetName = "Sheet"
)

// A workbookWriter goes on to a new sheet when one is full. The library keeps
// large sheets in temporary files.
type workbookWriter struct {
	grid
	to     io.Writer
	book   *excelize.File
	sheet  *excelize.StreamWriter
	name   string
	sheets int // This counts the sheets that the current table has filled or begun.
	row    int

	isMarked  func(row spider.Fields, column string) bool
	markStyle int
}

func newWorkbookWriter(to io.Writer, columns []string) *workbookWriter {
	return &workbookWriter{grid: newGrid(columns), to: to, book: excelize.NewFile(), name: defaultSheetName}
}

// A Sheet is one table of a workbook.
type Sheet struct {
	Name    string
	Columns []string
	Rows    iter.Seq[spider.Fields]
	// IsMarked, if set, says which cells are to stand out.
	IsMarked func(row spider.Fields, column string) bool
}

// Workbook writes an xlsx file of several sheets.
func Workbook(to io.Writer, sheets ...Sheet) error {
	w := newWorkbookWriter(to, nil)
	if err := w.writeSheets(sheets); err != nil {
		return errors.Join(err, w.book.Close())
	}
	return w.Close()
}

func (w *workbookWriter) writeSheets(sheets []Sheet) error {
	// A new workbook comes with one sheet, which becomes the first of these.
	if err := w.book.SetSheetName("Sheet1", sheets[0].Name); err != nil {
		return err
	}
	mark, err := w.book.NewStyle(&excelize.Style{Fill: excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"FFC7CE"}}})
	if err != nil {
		return err
	}
	w.markStyle = mark
	for _, sheet := range sheets {
		w.isMarked = sheet.IsMarked
		w.grid = newGrid(sheet.Columns)
		w.name = sheet.Name
		w.sheets = 0
		if err := w.startSheet(); err != nil {
			return err
		}
		for row := range sheet.Rows {
			if err := w.Write(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// startSheet finishes the current sheet, if there is one, and begins the next.
func (w *workbookWriter) startSheet() (err error) {
	if w.sheet != nil {
		if err := w.sheet.Flush(); err != nil {
			return err
		}
	}
	w.sheets++
	name := w.name
	if name == defaultSheetName || w.sheets > 1 {
		name += strconv.Itoa(w.sheets)
	}
	if _, err := w.book.NewSheet(name); err != nil {
		return err
	}
	w.sheet, err = w.book.NewStreamWriter(name)
	if err != nil {
		return err
	}
	return w.writeHeader()
}

// writeHeader writes the column names in bold, in a row that stays in view.
func (w *workbookWriter) writeHeader() error {
	bold, err := w.book.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}})
	if err != nil {
		return err
	}
	if err := w.sheet.SetColWidth(1, max(1, len(w.columns)), columnWidth); err != nil {
		return err
	}
	if err := w.sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	header := make([]any, len(w.columns))
	for i, column := range w.columns {
		header[i] = excelize.Cell{StyleID: bold, Value: column}
	}
	w.row = 1
	return w.sheet.SetRow("A1", header)
}

func (w *workbookWriter) Write(row spider.Fields) error {
	if w.sheet == nil || w.row == excelize.TotalRows {
		if err := w.startSheet(); err != nil {
			return err
		}
	}
	cells := make([]any, len(w.columns))
	for i, value := range w.cells(row) {
		text := spider.TextOf(value)
		switch {
		case value.Type == gjson.Null:
			// The cell stays empty.
		case value.IsBool():
			cells[i] = value.Bool()
		case value.Type == gjson.Number && fitsNumberCell(value.Raw):
			cells[i] = value.Float()
		case tooLongForCell(text):
			return fmt.Errorf("%s of %s is longer than the %d characters that a cell holds; export as csv or jsonl",
				w.columns[i], row.Text("_url"), excelize.TotalCellChars)
		default:
			cells[i] = text
		}
		if w.isMarked != nil && w.isMarked(row, w.columns[i]) {
			cells[i] = excelize.Cell{StyleID: w.markStyle, Value: cells[i]}
		}
	}
	w.row++
	return w.sheet.SetRow("A"+strconv.Itoa(w.row), cells)
}

// tooLongForCell counts UTF-16 units, as a spreadsheet does. Text never has more of
// them than bytes, so short text needs no conversion.
func tooLongForCell(text string) bool {
	return len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars
}

// fitsNumberCell reports whether a spreadsheet keeps every whole digit of a number.
// A long ID does not fit, and is written as text.
func fitsNumberCell(number string) bool {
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
