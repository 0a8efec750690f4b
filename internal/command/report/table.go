package report

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
	"github.com/recrawl/recrawl/stats"
)

// HTML is the format of a page that needs no other file.
const HTML = "html"

var (
	// Programs get rows that they can add up: no totals, and no change.
	plainColumns  = []string{"day", "source", "items", "added", "changed", "pages", "failed", "bytes", "elapsed_seconds"}
	rowColumns    = slices.Insert(slices.Clone(plainColumns), 3, "vs_previous")
	sourceColumns = rowColumns[1:]
)

// Write writes any format but the table.
func (r *Report) Write(format string, to io.Writer) error {
	switch format {
	case HTML:
		return r.writePage(to)
	case export.XLSX:
		return export.Workbook(to,
			export.Sheet{Name: "By " + string(r.By), Columns: rowColumns, Rows: r.rows(true)},
			export.Sheet{Name: "Totals", Columns: sourceColumns, Rows: r.totals()})
	default:
		return writeAll(export.NewWriter(format, to, plainColumns), r.rows(false))
	}
}

// WriteTable writes the rows, and then each source's totals.
func (r *Report) WriteTable(to io.Writer, sparklines bool) error {
	if len(r.Rows) == 0 {
		_, err := fmt.Fprintf(to, "Nothing was counted%s from %s to %s.\n", r.Only(), r.From, r.To)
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

func (r *Report) rows(withChange bool) iter.Seq[spider.Fields] {
	return func(yield func(spider.Fields) bool) {
		var line []byte
		for _, row := range r.Rows {
			if !withChange {
				row.Change = nil
			}
			if line = appendRow(line[:0], &row); !yield(spider.Fields(line)) {
				return
			}
		}
	}
}

func (r *Report) totals() iter.Seq[spider.Fields] {
	return func(yield func(spider.Fields) bool) {
		for _, s := range r.Sources {
			row := spider.Fields(appendRow(nil, &stats.Row{Source: s.Name, Counts: s.Counts, Change: s.Change}))
			if !yield(row.With("trend", s.Sparkline())) {
				return
			}
		}
		yield(spider.Fields(appendRow(nil, &stats.Row{Source: "All sources", Counts: r.Total.Counts})).Without("elapsed_seconds"))
	}
}

func appendRow(line []byte, row *stats.Row) []byte {
	number := func(name string, value int64) { line = strconv.AppendInt(append(line, name...), value, 10) }
	line = spider.AppendJSON(append(line, `{"day":`...), row.Day)
	line = spider.AppendJSON(append(line, `,"source":`...), row.Source)
	number(`,"items":`, row.Items)
	if row.Change != nil {
		number(`,"vs_previous":`, *row.Change)
	}
	number(`,"added":`, row.Added)
	number(`,"changed":`, row.Changed)
	number(`,"pages":`, row.Pages)
	number(`,"failed":`, row.Failed)
	number(`,"bytes":`, row.Bytes)
	return append(strconv.AppendFloat(append(line, `,"elapsed_seconds":`...), row.Elapsed, 'f', -1, 64), '}')
}
