package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed" // the template
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/stats"
)

// Template defines "report", which shows a View, and "report file".
//
//go:embed report.html
var Template string

// shownRows limits the tables of a page to about what a browser lays out without a wait.
const shownRows = 5000

// A View is a report with only so many of its sources and newest rows listed.
type View struct {
	*Report
	Largest []*Source
	Newest  []stats.Row
}

// View returns what a page shows.
func (r *Report) View() View {
	const limit = shownRows
	newest := slices.Clone(r.Rows[max(0, len(r.Rows)-limit):])
	slices.SortStableFunc(newest, func(a, b stats.Row) int { return cmp.Compare(b.Day, a.Day) })
	return View{Report: r, Largest: r.Sources[:min(limit, len(r.Sources))], Newest: newest}
}

// writePage writes one HTML file. Its Content-Security-Policy allows only the style and script inside it.
func (r *Report) writePage(to io.Writer) error {
	style := assets.Text("style.css")
	script := assets.Text("chart.min.js") + assets.Text("charts.js")
	page := template.Must(assets.Templates().Parse(Template))
	buffered := bufio.NewWriter(to)
	err := page.ExecuteTemplate(buffered, "report file", map[string]any{
		"View":   r.View(),
		"Style":  template.CSS(style),
		"Script": template.JS(script),
		"Policy": fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", hashSource(style), hashSource(script)),
	})
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// hashSource names an inline style or script in a Content-Security-Policy.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
