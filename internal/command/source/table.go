package source

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// maxHeaderRow is how far down a header may stand, below titles and blank rows.
const maxHeaderRow = 50

// A header says where the rows of a table start and what their cells are called.
type header struct {
	row   int // 0 if the config gives the columns
	names []string
	// floatColumns are the needed columns whose ids were saved as 1234.0.
	floatColumns []int
}

// width counts the columns that have a name.
func (h *header) width() (named int) {
	for _, name := range h.names {
		if name != "" {
			named++
		}
	}
	return named
}

// A numberedRow is the cells of one row of a table, counted from 1.
type numberedRow struct {
	number int
	cells  []string
}

// columnNames names columns as the config spells them, or else by their columnKey,
// so that a header gives the same tasks however it is typed.
func (s *sink) columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = s.configSpelling(columnKey(cleanCell(cell)))
	}
	return names
}

// findHeader returns the first row that names every column that is needed.
func (f *file) findHeader(rows []numberedRow, to *sink) *header {
	if f.columns != nil {
		h := &header{names: to.columnNames(f.columns)}
		h.findFloatColumns(rows, to.needed)
		return h
	}
	for i, r := range rows {
		h := &header{row: r.number, names: to.columnNames(r.cells)}
		isHeader := r.number == f.headerRow
		if f.headerRow == 0 {
			isHeader = h.width() > 0 && to.requireColumns(h.names, to.needed) == nil
		}
		if isHeader {
			h.findFloatColumns(rows[i+1:], to.needed)
			return h
		}
	}
	return nil
}

var wholeFloat = regexp.MustCompile(`^\d+\.0$`)

// findFloatColumns sets floatColumns. pandas writes ids as 1234.0 once their
// column has a blank.
func (h *header) findFloatColumns(rows []numberedRow, needed []string) {
	for column, name := range h.names {
		if slices.Contains(needed, name) && h.holdsFloatIDs(column, rows, needed) {
			h.floatColumns = append(h.floatColumns, column)
		}
	}
}

// holdsFloatIDs reports whether every value of a column ends in .0, and one has
// too many digits for a version such as 2.0 or 120.0.
func (h *header) holdsFloatIDs(column int, rows []numberedRow, needed []string) bool {
	hasLong := false
	for _, r := range rows {
		if column >= len(r.cells) || h.isSummaryRow(r.cells, needed) {
			continue
		}
		cell := strings.TrimSpace(r.cells[column])
		if cell != "" && !wholeFloat.MatchString(cell) {
			return false
		}
		hasLong = hasLong || len(cell) >= len("1000.0")
	}
	return hasLong
}

// noHeader explains a table in which no row names the needed columns.
func noHeader(rows []numberedRow, to *sink) error {
	widest := &header{}
	for _, r := range rows {
		if h := (&header{names: to.columnNames(r.cells)}); h.width() > widest.width() {
			widest = h
		}
	}
	return fmt.Errorf("%w; for a file without a header, name its columns: columns = [\"%s\"]",
		to.requireColumns(widest.names, to.needed), strings.Join(to.needed, `", "`))
}

// check refuses a header that repeats a name, or lacks a needed one.
func (h *header) check(to *sink) error {
	for i, name := range h.names {
		if name != "" && slices.Contains(h.names[:i], name) {
			return fatal("two columns are called %q; rename one", name)
		}
	}
	return to.requireColumns(h.names, to.needed)
}

var (
	// A spreadsheet writes ="00123" or '00123 to keep the zeros, and 1.23457E+17 when it has lost digits.
	keptAsText = regexp.MustCompile(`^="(.*)"$|^'(\d+)$`)
	rounded    = regexp.MustCompile(`^\d(?:[.,]\d+)?E\+\d\d$`)
)

// cleanCell trims a cell, and removes the marks that keep it as text in a spreadsheet.
func cleanCell(cell string) string {
	cell = strings.TrimSpace(cell)
	if strings.HasPrefix(cell, `="`) || strings.HasPrefix(cell, "'") {
		return keptAsText.ReplaceAllString(cell, "$1$2")
	}
	return cell
}

// summaryLabels are the first cells of a line of totals, or of a code fence.
var summaryLabels = []string{"合计", "总计", "小计", "Grand Total", codeFence}

// isSummaryRow reports whether a row sums the table up and is no task. "Total" is
// also a name, so it counts only where a needed column is empty or holds that word.
func (h *header) isSummaryRow(cells, needed []string) bool {
	label := strings.TrimRight(cells[0], ":： ")
	if !strings.EqualFold(label, "total") {
		return slices.Contains(summaryLabels, label)
	}
	return slices.ContainsFunc(needed, func(name string) bool {
		column := slices.Index(h.names, name)
		return column <= 0 || column >= len(cells) || cleanCell(cells[column]) == ""
	})
}

// addCells adds one row of a table, and cleans its cells in place. It passes over
// rows that are blank, stand above the header, repeat it or sum the table up.
func (f *file) addCells(h *header, r numberedRow, to *sink) error {
	if r.number <= h.row || h.isSummaryRow(r.cells, to.needed) {
		return nil
	}
	blank := true
	for i, cell := range r.cells {
		if err := checkText(r.number, cell); err != nil {
			return err
		}
		cell = cleanCell(cell)
		if slices.Contains(h.floatColumns, i) && wholeFloat.MatchString(cell) {
			cell = strings.TrimSuffix(cell, ".0")
		}
		r.cells[i] = cell
		blank = blank && cell == ""
	}
	problem := h.problemIn(r.cells, to.needed)
	if blank || (problem == nil && h.isRepeatedBy(r.cells)) {
		return nil
	}
	fields := h.fieldsOf(r.cells)
	if h.width() == 1 && slices.Contains(h.names, "url") {
		return to.add(row{where: f.where(r.number), url: fields.Text("url"), err: problem})
	}
	return to.add(row{where: f.where(r.number), fields: fields, err: problem})
}

// commentStart does not match a value such as #ff0000 or "# 5".
var commentStart = regexp.MustCompile(`^(?://|#) +\pL`)

// problemIn returns why a row must fail, or nil. Of several, it returns the last.
func (h *header) problemIn(cells, needed []string) (problem error) {
	if len(cells) == 1 && commentStart.MatchString(cells[0]) {
		return errors.New("it looks like a comment; delete it")
	}
	for i, cell := range cells {
		switch {
		case i >= len(h.names):
			if cell != "" {
				problem = errors.New("it has more cells than the header; put quotes around a value that holds the separator")
			}
		case isRounded(cell) && slices.Contains(needed, h.names[i]):
			problem = fmt.Errorf("%s is %s: a spreadsheet has rounded it; format the column as text and enter it again", h.names[i], cell)
		}
	}
	return problem
}

// isRounded tries the pattern only on the few cells that could match it.
func isRounded(cell string) bool { return strings.Contains(cell, "E+") && rounded.MatchString(cell) }

// isRepeatedBy reports whether a row is the header again, as in files that were joined.
func (h *header) isRepeatedBy(cells []string) bool {
	if h.row == 0 || len(cells) < h.width() {
		return false
	}
	repeats := false
	for i, name := range h.names[:min(len(cells), len(h.names))] {
		if name == "" {
			continue
		}
		if len(cells[i]) < len(name) || columnKey(cells[i]) != columnKey(name) {
			return false
		}
		repeats = true
	}
	return repeats
}

// fieldsOf has a value for each named column, which is "" where the row ends early.
func (h *header) fieldsOf(cells []string) spider.Fields {
	var fields spider.Builder
	for i, name := range h.names {
		if name == "" {
			continue
		}
		if i < len(cells) {
			fields.Add(name, cells[i])
		} else {
			fields.Add(name, "")
		}
	}
	return fields.Fields()
}
