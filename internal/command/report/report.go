// Package report lays the stats out for people: as tables, a workbook and a page.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/stats"
)

const defaultDays = 30

// A Query is what a user asked for. Its days may be empty, or such as "yesterday".
type Query struct {
	stats.Filter
	By stats.Period
}

// A QueryError is the user's slip.
type QueryError struct{ error }

// A Report has a row for each period and source, and their totals.
type Report struct {
	From    string       `json:"from"`
	To      string       `json:"to"`
	By      stats.Period `json:"by"`
	Source  string       `json:"source,omitempty"`
	Spider  string       `json:"spider,omitempty"`
	Total   Total        `json:"total"`
	Sources []*Source    `json:"sources"` // most items first
	Rows    []stats.Row  `json:"rows"`
}

// A Total has no elapsed time: sources run side by side, so theirs do not add up.
type Total struct {
	stats.Counts
	Elapsed *float64 `json:"elapsed_seconds,omitempty"`
}

// A Source adds up one source's rows. Change is that of each spider's last batch.
type Source struct {
	Name string `json:"source"`
	stats.Counts
	Change *int64 `json:"change"`

	items []int64 // of each row
}

// New reads a report.
func New(ctx context.Context, database stats.Database, query Query, zone *time.Location) (*Report, error) {
	if err := query.settle(time.Now().In(zone)); err != nil {
		return nil, QueryError{err}
	}
	rows, err := stats.Report(ctx, database, query.Filter, query.By)
	if err != nil {
		return nil, err
	}
	r := &Report{From: query.From, To: query.To, By: query.By, Source: query.Source, Spider: query.Spider, Rows: rows, Sources: []*Source{}}
	byName := map[string]*Source{}
	for i := range rows {
		row := &rows[i]
		source := byName[row.Source]
		if source == nil {
			source = &Source{Name: row.Source}
			byName[row.Source], r.Sources = source, append(r.Sources, source)
		}
		r.Total.Add(row.Counts)
		source.Add(row.Counts)
		stats.AddChange(&source.Change, row.Latest)
		source.items = append(source.items, row.Items)
	}
	slices.SortFunc(r.Sources, func(a, b *Source) int { return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Name, b.Name)) })
	return r, nil
}

// Only spells the report's filters, after a space.
func (r *Report) Only() (text string) {
	if r.Source != "" {
		text = fmt.Sprintf(" for the source %q", r.Source)
	}
	if r.Spider != "" {
		text += fmt.Sprintf(" by the spider %q", r.Spider)
	}
	return text
}

// ParseDay returns the start of a day, in the zone of now. Name is the flag's, for the error.
func ParseDay(name, text string, now time.Time) (time.Time, error) {
	at, _, err := values.Time(text, now)
	if err != nil {
		return at, fmt.Errorf("%s %q is not a day such as %s, today or yesterday", name, text, now.Format(stats.DayLayout))
	}
	return time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, at.Location()), nil
}

func (q *Query) settle(now time.Time) error {
	last, err := ParseDay("--to", cmp.Or(q.To, "today"), now)
	first := last.AddDate(0, 0, 1-defaultDays)
	if q.From != "" && err == nil {
		first, err = ParseDay("--from", q.From, now)
	}
	if q.From, q.To, q.By = first.Format(stats.DayLayout), last.Format(stats.DayLayout), cmp.Or(q.By, stats.ByDay); err != nil {
		return err
	}
	if q.From > q.To {
		return fmt.Errorf("--from %s is after --to %s", q.From, q.To)
	}
	_, err = q.By.Start(q.From)
	return err
}

const sparklineWidth = 30

// Sparkline draws the items of the source's latest rows, from zero up.
func (s *Source) Sparkline() string {
	bars, latest := []rune("▁▂▃▄▅▆▇█"), s.items[max(0, len(s.items)-sparklineWidth):]
	var line strings.Builder
	top := max(1, slices.Max(latest))
	for _, items := range latest {
		line.WriteRune(bars[max(0, items)*int64(len(bars)-1)/top])
	}
	return line.String()
}
