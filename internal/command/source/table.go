package source

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// headerRows is how far down a header may stand, below titles and blank rows.
const headerRows = 50

// A header says where the rows of a table start and what their cells are called.
type header struct {
	row   int // 0 if the config gives the columns
	names []string
	// floats are the needed columns whose ids were saved as 1234.0.
	floats []int
}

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

// columnNames gives a column that the config does not mention in lower case, so
// that a header typed either way gives the same tasks.
func (s *sink) columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = s.spell(fold(cleanCell(cell)))
	}
	return names
}

// findHeader returns the first row that names every column that is needed.
func (f *file) findHeader(rows []numberedRow, to *sink) *header {
	if f.columns != nil {
		return (&header{names: to.columnNames(f.columns)}).findFloats(rows, to.needed)
	}
	for i, r := range rows {
		h := &header{row: r.number, names: to.columnNames(r.cells)}
		if r.number == f.headerRow || f.headerRow == 0 && h.width() > 0 && to.require(h.names, to.needed) == nil {
			return h.findFloats(rows[i+1:], to.needed)
		}
	}
	return nil
}

var wholeFloat = regexp.MustCompile(`^\d+\.0$`)

// findFloats knows ids by their length from versions, such as 2.0 or 120.0. pandas
// writes them this way once their column has a blank.
func (h *header) findFloats(rows []numberedRow, needed []string) *header {
	for i, name := range h.names {
		all, long := slices.Contains(needed, name), false
		for _, r := range rows {
			if all && i < len(r.cells) && !h.isNoRow(r.cells, needed) {
				cell := strings.TrimSpace(r.cells[i])
				all, long = cell == "" || wholeFloat.MatchString(cell), long || len(cell) >= len("1000.0")
			}
		}
		if all && long {
			h.floats = append(h.floats, i)
		}
	}
	return h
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
		to.require(widest.names, to.needed), strings.Join(to.needed, `", "`))
}

func (h *header) check(to *sink) error {
	for i, name := range h.names {
		if name != "" && slices.Contains(h.names[:i], name) {
			return fatal("two columns are called %q; rename one", name)
		}
	}
	return to.require(h.names, to.needed)
}

var (
	// A spreadsheet writes ="00123" or '00123 to keep the zeros, and 1.23457E+17 when it has lost digits.
	keptAsText = regexp.MustCompile(`^="(.*)"$|^'(\d+)$`)
	rounded    = regexp.MustCompile(`^\d(?:[.,]\d+)?E\+\d\d$`)
)

func cleanCell(cell string) string {
	if cell = strings.TrimSpace(cell); strings.HasPrefix(cell, `="`) || strings.HasPrefix(cell, "'") {
		return keptAsText.ReplaceAllString(cell, "$1$2")
	}
	return cell
}

// notRows are the first cells of a line of totals, or of a code fence from a chat.
var notRows = []string{"合计", "总计", "小计", "Grand Total", "```"}

// isNoRow takes "Total" for a name, which it also is, in a row that has all that a task needs.
func (h *header) isNoRow(cells []string, needed []string) bool {
	first := strings.TrimRight(cells[0], ":： ")
	return slices.Contains(notRows, first) || strings.EqualFold(first, "total") && slices.ContainsFunc(needed, func(name string) bool {
		at := slices.Index(h.names, name)
		return at <= 0 || at >= len(cells) || cleanCell(cells[at]) == ""
	})
}

// addCells passes over rows that are blank, above the header or repeat it.
func (f *file) addCells(h *header, r numberedRow, to *sink) error {
	if r.number <= h.row || h.isNoRow(r.cells, to.needed) {
		return nil
	}
	var fields spider.Builder
	var problem error
	blank, repeats := true, true
	for i, cell := range r.cells {
		if err := checkText(r.number, cell); err != nil {
			return err
		}
		if cell = cleanCell(cell); slices.Contains(h.floats, i) && wholeFloat.MatchString(cell) {
			cell = strings.TrimSuffix(cell, ".0")
		}
		blank = blank && cell == ""
		switch {
		case i >= len(h.names) && cell != "":
			problem = errors.New("it has more cells than the header; put quotes around a value that holds the separator")
		case i < len(h.names) && h.names[i] != "":
			repeats = repeats && len(cell) >= len(h.names[i]) && fold(cell) == fold(h.names[i])
			if fields.Add(h.names[i], cell); strings.Contains(cell, "E+") && rounded.MatchString(cell) && slices.Contains(to.needed, h.names[i]) {
				problem = fmt.Errorf("%s is %s: a spreadsheet has rounded it; format the column as text and enter it again", h.names[i], cell)
			}
		}
	}
	if blank || repeats && problem == nil && h.row > 0 && len(r.cells) >= h.width() && !fields.Fields().Empty() {
		return nil
	}
	for _, name := range h.names[min(len(r.cells), len(h.names)):] {
		if name != "" {
			fields.Add(name, "")
		}
	}
	if h.width() == 1 && slices.Contains(h.names, "url") {
		return to.add(row{where: f.where(r.number), url: fields.Fields().Text("url"), err: problem})
	}
	return to.add(row{where: f.where(r.number), fields: fields.Fields(), err: problem})
}
