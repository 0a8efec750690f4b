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

// defaultDays is how many days a report covers if the query has no first day.
const defaultDays = 30

// A Query is what a user asked for. Its days may be empty, or such as "yesterday".
type Query struct {
	stats.Filter
	By stats.Period
}

// A QueryError is a mistake in the user's query, as opposed to a failure of the database.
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
	Batches int64    `json:"batches"`
}

// A Source adds up one source's rows. Change is that of each spider's last done batch.
type Source struct {
	Name string `json:"source"`
	stats.Counts
	Change  *int64 `json:"change"`
	Batches int64  `json:"batches"`

	items []int64 // the count of each of its rows, for the sparkline
}

// New reads a report.
func New(ctx context.Context, database stats.Database, query Query, zone *time.Location) (*Report, error) {
	if err := query.resolve(time.Now().In(zone)); err != nil {
		return nil, QueryError{err}
	}
	summary, err := stats.Summarize(ctx, database, query.Filter, query.By)
	if err != nil {
		return nil, err
	}
	rows := summary.Rows
	r := &Report{From: query.From, To: query.To, By: query.By, Source: query.Source, Spider: query.Spider, Rows: rows, Sources: []*Source{}}
	r.Total.Batches = summary.Batches
	byName := map[string]*Source{}
	for i := range rows {
		row := &rows[i]
		source := byName[row.Source]
		if source == nil {
			source = &Source{Name: row.Source, Batches: summary.SourceBatches[row.Source]}
			byName[row.Source] = source
			r.Sources = append(r.Sources, source)
		}
		r.Total.Add(row.Counts)
		source.Add(row.Counts)
		stats.AddChange(&source.Change, row.Latest)
		source.items = append(source.items, row.Items)
	}
	slices.SortFunc(r.Sources, func(a, b *Source) int { return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Name, b.Name)) })
	return r, nil
}

// Only describes the report's filters as the end of a sentence, with a leading space.
func (r *Report) Only() (text string) {
	if r.Source != "" {
		text = fmt.Sprintf(" for the source %q", r.Source)
	}
	if r.Spider != "" {
		text += fmt.Sprintf(" by the spider %q", r.Spider)
	}
	return text
}

// ParseDay returns the start of a day, in the zone of now. An error calls the value by name, such as "--from".
func ParseDay(name, text string, now time.Time) (time.Time, error) {
	at, _, err := values.Time(text, now)
	if err != nil {
		return at, fmt.Errorf("%s %q is not a day such as %s, today or yesterday", name, text, now.Format(stats.DayLayout))
	}
	return time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, at.Location()), nil
}

// resolve fills in the defaults, turns both days into dates, and checks the query.
func (q *Query) resolve(now time.Time) error {
	last, err := ParseDay("--to", cmp.Or(q.To, "today"), now)
	if err != nil {
		return err
	}
	first := last.AddDate(0, 0, 1-defaultDays)
	if q.From != "" {
		first, err = ParseDay("--from", q.From, now)
		if err != nil {
			return err
		}
	}
	q.From = first.Format(stats.DayLayout)
	q.To = last.Format(stats.DayLayout)
	q.By = cmp.Or(q.By, stats.ByDay)
	if q.From > q.To {
		return fmt.Errorf("--from %s is after --to %s", q.From, q.To)
	}
	_, err = q.By.Start(q.From) // This refuses an unknown period.
	return err
}

const sparklineWidth = 30

// Sparkline draws the items of the source's latest rows, from zero up.
func (s *Source) Sparkline() string {
	bars := []rune("▁▂▃▄▅▆▇█")
	latest := s.items[max(0, len(s.items)-sparklineWidth):]
	var line strings.Builder
	top := max(1, slices.Max(latest))
	for _, items := range latest {
		height := max(0, items) * int64(len(bars)-1) / top
		line.WriteRune(bars[height])
	}
	return line.String()
}
