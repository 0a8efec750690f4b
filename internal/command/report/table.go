package report

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
	"github.com/recrawl/recrawl/stats"
)

// HTML is the format of a page that needs no other file.
const HTML = "html"

var (
	// Programs get rows that they can add up: no totals, and no change.
	plainColumns = []string{
		"day", "source", "items", "added", "changed", "pages", "failed", "bytes", "elapsed_seconds", "batches", "held_items", "counters",
	}
	// People also get the change in items, and totals by source, which have no day. Counters have a table of their own.
	rowColumns    = slices.Insert(slices.Clone(plainColumns[:len(plainColumns)-1]), slices.Index(plainColumns, "items")+1, "vs_previous")
	sourceColumns = rowColumns[1:]
)

// Write writes any format but the table.
func (r *Report) Write(format string, to io.Writer) error {
	switch format {
	case HTML:
		return r.writePage(to)
	case export.XLSX:
		sheets := []export.Sheet{
			{Name: "By " + string(r.By), Columns: rowColumns, Rows: r.rows(true)},
			{Name: "Totals", Columns: sourceColumns, Rows: r.totals()},
			r.gridSheet(),
		}
		if len(r.Total.Counters) > 0 {
			sheets = append(sheets, export.Sheet{Name: "Counters", Columns: counterColumns, Rows: r.counterRows()})
		}
		return export.Workbook(to, sheets...)
	default:
		return writeAll(export.NewWriter(format, to, plainColumns), r.rows(false))
	}
}

// WriteTable writes the rows, and then each source's totals.
func (r *Report) WriteTable(to io.Writer, sparklines bool) error {
	if err := r.writeCounts(to, sparklines); err != nil {
		return err
	}
	if err := r.writeCounters(to); err != nil || len(r.Marks) == 0 {
		return err
	}
	if _, err := fmt.Fprint(to, "\nLow or missing\n"); err != nil {
		return err
	}
	w := export.NewWriter(export.Table, to, []string{"day", "source", "spider", "note"})
	for _, mark := range r.Marks {
		row := spider.NewFields("day", r.Covered(mark.Day), "source", mark.Source, "spider", mark.Spider, "note", mark.Note)
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Close()
}

func (r *Report) writeCounts(to io.Writer, sparklines bool) error {
	if len(r.Rows) == 0 {
		hint := ""
		if len(r.Choices) > 0 {
			hint = "; " + strict.Suggest(r.Source, r.Choices)
		}
		_, err := fmt.Fprintf(to, "Nothing was counted%s from %s to %s%s\n", r.Only(), r.From, r.To, export.Printable(cmp.Or(hint, ".")))
		return err
	}
	if err := writeAll(export.NewWriter(export.Table, to, rowColumns), r.rows(true)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(to, "\nTotals from %s to %s\n", r.From, r.To); err != nil {
		return err
	}
	columns := sourceColumns
	if sparklines {
		columns = append(slices.Clone(columns), "trend")
	}
	return writeAll(export.NewWriter(export.Table, to, columns), r.totals())
}

func writeAll(w export.Writer, rows iter.Seq[spider.Fields]) error {
	for row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Close()
}

func (r *Report) rows(forPeople bool) iter.Seq[spider.Fields] {
	return func(yield func(spider.Fields) bool) {
		var line []byte
		for _, row := range r.Rows {
			if forPeople {
				row.Day = r.Covered(row.Day)
			} else {
				row.Change = nil
			}
			line = appendRow(line[:0], &row)
			if !forPeople {
				line = withCounters(line, row.Counters)
			}
			if !yield(spider.Fields(line)) {
				return
			}
		}
	}
}

func (r *Report) totals() iter.Seq[spider.Fields] {
	return func(yield func(spider.Fields) bool) {
		for _, s := range r.Sources {
			row := spider.Fields(appendRow(nil, &stats.Row{Source: s.Name, Counts: s.Counts, Batches: s.Batches, Change: s.Change}))
			if !yield(row.With("trend", s.Sparkline())) {
				return
			}
		}
		total := spider.Fields(appendRow(nil, &stats.Row{Source: "All sources", Counts: r.Total.Counts, Batches: r.Total.Batches}))
		yield(total.Without("elapsed_seconds"))
	}
}

// appendRow writes a row as a JSON object. It avoids reflection, since a year's report has very many rows.
func appendRow(line []byte, row *stats.Row) []byte {
	text := func(prefix, value string) {
		line = append(line, prefix...)
		line = spider.AppendJSON(line, value)
	}
	number := func(prefix string, value int64) {
		line = append(line, prefix...)
		line = strconv.AppendInt(line, value, 10)
	}
	text(`{"day":`, row.Day)
	text(`,"source":`, row.Source)
	number(`,"items":`, row.Items)
	if row.Change != nil {
		number(`,"vs_previous":`, *row.Change)
	}
	number(`,"added":`, row.Added)
	number(`,"changed":`, row.Changed)
	number(`,"pages":`, row.Pages)
	number(`,"failed":`, row.Failed)
	number(`,"bytes":`, row.Bytes)
	line = append(line, `,"elapsed_seconds":`...)
	line = strconv.AppendFloat(line, row.Elapsed, 'f', -1, 64)
	number(`,"batches":`, row.Batches)
	number(`,"held_items":`, row.HeldItems)
	return append(line, '}')
}
