package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
	"github.com/recrawl/recrawl/stats"
)

// A page's grid has the last shownPeriods, and up to shownSources.
const (
	shownPeriods = 31
	shownSources = 1500
)

// A Grid has the items of each source in each period.
type Grid struct {
	By      stats.Period
	Periods []GridPeriod
	// Rows has those with the newest marks first, and then the largest.
	Rows []*GridRow
	// More is how many sources are left out.
	More int
}

// A GridPeriod is one column. Label is short, and Title says it all.
type GridPeriod struct{ Label, Title string }

// A GridRow is one source.
type GridRow struct {
	Source string
	Cells  []GridCell

	lastMarked string
}

// A GridCell has no count if the source has no row in its period.
type GridCell struct {
	Items *int64
	Mark  *Mark
}

// Text is the count, cut to four digits or so.
func (c GridCell) Text() string {
	switch {
	case c.Items != nil && *c.Items >= 10_000:
		return strings.ReplaceAll(humanize.SIWithDigits(float64(*c.Items), 0, ""), " ", "")
	case c.Items != nil:
		return strconv.FormatInt(*c.Items, 10)
	case c.Mark != nil:
		return "×"
	default:
		return ""
	}
}

// Class is that of a marked cell in the style sheet.
func (c GridCell) Class() string {
	if c.Mark.Verdict == stats.Empty {
		return "empty-source"
	}
	return string(c.Mark.Verdict)
}

// Grid returns the grid for a page.
func (r *Report) Grid() Grid {
	days := r.chartPeriods().labels
	days = days[max(0, len(days)-shownPeriods):]
	// Days before the first count would only push the others out of view.
	first := r.To
	if len(r.Rows) > 0 {
		first = r.Rows[0].Day
	}
	if len(r.Marks) > 0 {
		first = min(first, r.Marks[0].Day)
	}
	days = slices.DeleteFunc(days, func(day string) bool { return day < first })
	g := Grid{By: r.By, Rows: r.gridRows(days)}
	for _, day := range days {
		label := max(day, r.From)[len("2027-"):]
		if r.Covered(day) != day {
			label += " (part)"
		}
		g.Periods = append(g.Periods, GridPeriod{Label: label, Title: r.Covered(day)})
	}
	g.More = max(0, len(g.Rows)-shownSources)
	g.Rows = g.Rows[:len(g.Rows)-g.More]
	return g
}

func (r *Report) gridRows(days []string) (rows []*GridRow) {
	columns := map[string]int{}
	for i, day := range days {
		columns[day] = i
	}
	bySource := map[string]*GridRow{}
	cellAt := func(day, source string) *GridCell {
		column, isShown := columns[day]
		if !isShown {
			return &GridCell{}
		}
		if bySource[source] == nil {
			bySource[source] = &GridRow{Source: source, Cells: make([]GridCell, len(days))}
			rows = append(rows, bySource[source])
		}
		return &bySource[source].Cells[column]
	}
	// A label that only ever had pages, such as the lists of a spider, is no source of items.
	totals := map[string]int64{}
	for _, source := range r.Sources {
		totals[source.Name] = source.Items + source.HeldItems
	}
	for i, row := range r.Rows {
		if totals[row.Source] > 0 || r.MarkOf(row.Day, row.Source) != nil {
			cellAt(row.Day, row.Source).Items = &r.Rows[i].Items
		}
	}
	for _, mark := range r.Marks {
		marked := cellAt(mark.Day, mark.Source)
		marked.Mark = mark
		if marked.Items == nil && mark.Verdict != Missed {
			marked.Items = new(int64)
		}
		if row := bySource[mark.Source]; row != nil {
			row.lastMarked = mark.Day
		}
	}
	slices.SortFunc(rows, func(a, b *GridRow) int {
		return cmp.Or(cmp.Compare(b.lastMarked, a.lastMarked), cmp.Compare(totals[b.Source], totals[a.Source]), cmp.Compare(a.Source, b.Source))
	})
	return rows
}

func (r *Report) gridSheet() export.Sheet {
	days := r.chartPeriods().labels
	sheet := export.Sheet{Name: "Sources by " + string(r.By), Columns: []string{"source"}}
	dayOf := map[string]string{}
	for _, day := range days {
		sheet.Columns = append(sheet.Columns, r.Covered(day))
		dayOf[r.Covered(day)] = day
	}
	sheet.IsMarked = func(row spider.Fields, column string) bool { return r.MarkOf(dayOf[column], row.Text("source")) != nil }
	sheet.Rows = func(yield func(spider.Fields) bool) {
		for _, row := range r.gridRows(days) {
			var fields spider.Builder
			fields.Add("source", row.Source)
			for i, own := range row.Cells {
				if own.Items != nil {
					fields.Add(sheet.Columns[i+1], *own.Items)
				} else if own.Mark != nil {
					fields.Add(sheet.Columns[i+1], "did not run")
				}
			}
			if !yield(fields.Fields()) {
				return
			}
		}
	}
	return sheet
}
