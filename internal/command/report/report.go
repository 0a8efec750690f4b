// Package report lays the stats out for people: as tables, a workbook and a page.
package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/stats"
)

// defaultDays is how many days a report covers if the query has no first day.
const defaultDays = 30

// A Query is what a user asked for. Its days may be empty, or such as "yesterday".
type Query struct {
	stats.Filter
	By stats.Period
	// Owner and Tag choose spiders by the config.
	Owner, Tag string
	// Only, unless it is nil, names the only spiders.
	Only []string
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
	Owner   string       `json:"owner,omitempty"`
	Tag     string       `json:"tag,omitempty"`
	Total   Total        `json:"total"`
	Sources []*Source    `json:"sources"` // most items first
	Rows    []stats.Row  `json:"rows"`
	// Marks are set by Judge, and so are Choices: the sources to pick from, if the one that was asked for has no row.
	Marks   []*Mark  `json:"marks"`
	Choices []string `json:"choices,omitempty"`

	finder   *problem.Finder
	database stats.Database
	summary  *stats.Summary
	spiders  map[string]bool
	cells    map[cell]*Mark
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

// Read reads a report from the stats of the finder's App.
func Read(ctx context.Context, finder *problem.Finder, query Query) (*Report, error) {
	a := finder.App()
	if err := query.resolve(time.Now().In(a.Config.Zone)); err != nil {
		return nil, QueryError{err}
	}
	database, err := a.Stats(ctx)
	if err != nil {
		return nil, err
	}
	scope := problem.Scope{Owner: query.Owner, Tag: query.Tag}
	if err := scope.Check(a.Config); err != nil {
		return nil, QueryError{err}
	}
	spiders := scope.Spiders(a.Config)
	if query.Only != nil {
		maps.DeleteFunc(spiders, func(name string, _ bool) bool { return !slices.Contains(query.Only, name) })
	}
	// Without a choice, the report also has the spiders that have left the config.
	if scope != (problem.Scope{}) || query.Only != nil {
		database = someSpiders{database, spiders}
	}
	summary, err := stats.Summarize(ctx, database, query.Filter, query.By)
	if err != nil {
		return nil, err
	}
	rows := summary.Rows
	r := &Report{
		From: query.From, To: query.To, By: query.By, Source: query.Source, Spider: query.Spider, Owner: query.Owner, Tag: query.Tag,
		Rows: rows, Sources: []*Source{}, Marks: []*Mark{}, finder: finder, database: database, summary: summary, spiders: spiders,
	}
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

// someSpiders is a database that has only the days of some spiders.
type someSpiders struct {
	stats.Database
	isWanted map[string]bool
}

func (d someSpiders) Days(ctx context.Context, filter stats.Filter, visit func(*stats.Day)) error {
	return d.Database.Days(ctx, filter, func(day *stats.Day) {
		if d.isWanted[day.Spider] {
			visit(day)
		}
	})
}

// Covered names a period by its first day or, if the report has only a part of it, by the days that it has.
func (r *Report) Covered(start string) string {
	if r.By == stats.ByDay {
		return start
	}
	first, _ := time.Parse(stats.DayLayout, start) // It is a row's own day.
	last := first.AddDate(0, 1, -1).Format(stats.DayLayout)
	if r.By == stats.ByWeek {
		last = first.AddDate(0, 0, 6).Format(stats.DayLayout)
	}
	if start >= r.From && last <= r.To {
		return start
	}
	return max(start, r.From) + " to " + min(last, r.To)
}

// Only describes the report's filters as the end of a sentence, with a leading space.
func (r *Report) Only() (text string) {
	if r.Source != "" {
		text = fmt.Sprintf(" for the source %q", r.Source)
	}
	if r.Spider != "" {
		text += fmt.Sprintf(" by the spider %q", r.Spider)
	}
	if r.Owner != "" {
		text += fmt.Sprintf(" of the owner %q", r.Owner)
	}
	if r.Tag != "" {
		text += fmt.Sprintf(" with the tag %q", r.Tag)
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
