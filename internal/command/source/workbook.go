package source

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// maxUnzipped is above what the largest sheet that Excel allows takes.
const maxUnzipped = 2 << 30

// groupedDigits matches an id that shows as 1,234,567. It is requested without its commas.
var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}(?:,\d{3})+$`)

// readWorkbook reads cells as they show, so that 00123 keeps its zeros.
func (f *file) readWorkbook(content *os.File, to *sink) error {
	book, err := excelize.OpenReader(content, excelize.Options{
		UnzipSizeLimit: maxUnzipped, ShortDatePattern: "yyyy-mm-dd", CultureInfo: excelize.CultureNameZhCN,
	})
	if err != nil {
		return fatal("it is not a workbook that can be read: %v", err)
	}
	defer func() { _ = book.Close() }()
	sheet, h, err := f.chooseSheet(book, to)
	if err != nil || h == nil {
		return err
	}
	if err := h.check(to); err != nil {
		return err
	}
	merged, err := findMerges(content, book, sheet)
	if err != nil {
		return fatal("sheet %s: %v", sheet, err)
	}
	return eachRow(book, sheet, func(r numberedRow) (bool, error) {
		merged.fill(&r)
		r.cells = r.cells[:min(len(r.cells), len(h.names))] // what stands beside the table is a remark
		for i, cell := range r.cells {
			if slices.Contains(to.needed, h.names[i]) && groupedDigits.MatchString(cell) {
				r.cells[i] = strings.ReplaceAll(cell, ",", "")
			}
		}
		return true, f.addCells(h, r, to)
	})
}

// chooseSheet returns the one sheet that holds tasks, and its header. The header
// is nil for a workbook without any rows.
func (f *file) chooseSheet(book *excelize.File, to *sink) (string, *header, error) {
	sheets := book.GetSheetList()
	if f.sheet != "" {
		if !slices.Contains(sheets, f.sheet) {
			return "", nil, fatal("there is no sheet %q; %s", f.sheet, strict.Suggest(f.sheet, sheets))
		}
		sheets = []string{f.sheet}
	}

	var chosen *header
	var fitting []string
	var seen []numberedRow
	for _, sheet := range sheets {
		rows, err := firstRows(book, sheet, maxHeaderRow+f.headerRow)
		if err != nil {
			return "", nil, err
		}
		seen = append(seen, rows...)
		h := f.findHeader(rows, to)
		if h == nil {
			h = columnOfURLs(rows, to)
		}
		if h != nil && len(rows) > 0 {
			chosen = h
			fitting = append(fitting, sheet)
		}
	}
	switch {
	case len(fitting) > 1:
		return "", nil, fatal("the sheets %s all hold tasks; choose one with sheet = %q", strings.Join(fitting, ", "), fitting[0])
	case len(seen) == 0:
		return "", nil, nil
	case chosen == nil:
		return "", nil, noHeader(seen, to)
	}
	return fitting[0], chosen, nil
}

func firstRows(book *excelize.File, sheet string, count int) ([]numberedRow, error) {
	var rows []numberedRow
	err := eachRow(book, sheet, func(r numberedRow) (bool, error) {
		rows = append(rows, r)
		return len(rows) < count, nil
	})
	return rows, err
}

// columnOfURLs returns a header for a sheet that is one column of URLs.
func columnOfURLs(rows []numberedRow, to *sink) *header {
	first := slices.IndexFunc(rows, func(r numberedRow) bool { return len(r.cells) == 1 && startsAsURL.MatchString(r.cells[0]) })
	hasMoreColumns := slices.ContainsFunc(rows, func(r numberedRow) bool { return len(r.cells) > 1 })
	if first < 0 || hasMoreColumns || !to.needsOnlyURL() {
		return nil
	}
	return &header{row: rows[first].number - 1, names: to.needed}
}

// eachRow visits the rows of a sheet that are not empty, until visit returns false.
func eachRow(book *excelize.File, sheet string, visit func(numberedRow) (more bool, err error)) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return fatal("sheet %s: %v", sheet, err)
	}
	defer func() { _ = rows.Close() }()
	for number := 1; rows.Next(); number++ {
		cells, err := rows.Columns()
		if err != nil {
			return fatal("sheet %s, row %d: %v", sheet, number, err)
		}
		if len(cells) == 0 {
			continue
		}
		more, err := visit(numberedRow{number, cells})
		if err != nil {
			return err
		}
		if !more {
			break
		}
	}
	if err := rows.Error(); err != nil {
		return fatal("sheet %s: %v", sheet, err)
	}
	return nil
}
