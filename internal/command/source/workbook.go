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

// An id that shows as 1,234,567 is asked for without its commas.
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
	sheets := book.GetSheetList()
	if f.sheet != "" {
		if !slices.Contains(sheets, f.sheet) {
			return fatal("there is no sheet %q; %s", f.sheet, strict.Suggest(f.sheet, sheets))
		}
		sheets = []string{f.sheet}
	}

	var chosen *header
	var fitting []string
	var seen []numberedRow
	for _, sheet := range sheets {
		var rows []numberedRow
		err := eachRow(book, sheet, func(r numberedRow) (bool, error) {
			rows = append(rows, r)
			return len(rows) < headerRows+f.headerRow, nil
		})
		if err != nil {
			return err
		}
		h := f.findHeader(rows, to)
		if h == nil {
			h = columnOfURLs(rows, to)
		}
		if seen = append(seen, rows...); h != nil && len(rows) > 0 {
			chosen, fitting = h, append(fitting, sheet)
		}
	}
	switch {
	case len(fitting) > 1:
		return fatal("the sheets %s all hold tasks; choose one with sheet = %q", strings.Join(fitting, ", "), fitting[0])
	case len(seen) == 0:
		return nil
	case chosen == nil:
		return noHeader(seen, to)
	}
	if err := chosen.check(to); err != nil {
		return err
	}
	merged, err := findMerges(content, book, fitting[0])
	if err != nil {
		return fatal("sheet %s: %v", fitting[0], err)
	}
	return eachRow(book, fitting[0], func(r numberedRow) (bool, error) {
		merged.fill(&r)
		r.cells = r.cells[:min(len(r.cells), len(chosen.names))] // what stands beside the table is a remark
		for i, cell := range r.cells {
			if slices.Contains(to.needed, chosen.names[i]) && groupedDigits.MatchString(cell) {
				r.cells[i] = strings.ReplaceAll(cell, ",", "")
			}
		}
		return true, f.addCells(chosen, r, to)
	})
}

// columnOfURLs returns a header for a sheet that is one column of URLs.
func columnOfURLs(rows []numberedRow, to *sink) *header {
	first := slices.IndexFunc(rows, func(r numberedRow) bool { return len(r.cells) == 1 && startsAsURL.MatchString(r.cells[0]) })
	if first < 0 || !slices.Equal(to.needed, []string{"url"}) || slices.ContainsFunc(rows, func(r numberedRow) bool { return len(r.cells) > 1 }) {
		return nil
	}
	return &header{row: rows[first].number - 1, names: to.needed}
}

func eachRow(book *excelize.File, sheet string, visit func(numberedRow) (more bool, err error)) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return fatal("sheet %s: %v", sheet, err)
	}
	defer func() { _ = rows.Close() }()
	for number, more := 1, true; more && rows.Next(); number++ {
		cells, err := rows.Columns()
		if err != nil {
			return fatal("sheet %s, row %d: %v", sheet, number, err)
		}
		if len(cells) > 0 {
			if more, err = visit(numberedRow{number, cells}); err != nil {
				return err
			}
		}
	}
	if err := rows.Error(); err != nil {
		return fatal("sheet %s: %v", sheet, err)
	}
	return nil
}
