package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/stats"
)

const (
	// chartedSources is as many as colours can tell apart.
	chartedSources = 7
	// Past chartedPeriods, a chart leaves out the periods without a row.
	chartedPeriods = 400
)

// Chart stacks the items of the largest sources, and of the rest together.
func (r *Report) Chart() assets.Chart {
	chart, place := assets.Chart{Title: "Items per source and " + string(r.By)}, map[string]int{}
	label := func(day string) {
		if _, known := place[day]; !known {
			place[day], chart.Labels = len(chart.Labels), append(chart.Labels, day)
		}
	}
	last, _ := time.Parse(stats.DayLayout, r.To)
	for day, _ := time.Parse(stats.DayLayout, r.From); !day.After(last); day = day.AddDate(0, 0, 1) {
		start, _ := r.By.Start(day.Format(stats.DayLayout)) // New has checked both
		if label(start); len(place) > chartedPeriods {
			chart.Labels, place = nil, map[string]int{}
			break
		}
	}
	for _, row := range r.Rows {
		label(row.Day)
	}
	series, sources := map[string]int{}, slices.DeleteFunc(slices.Clone(r.Sources), func(s *Source) bool { return s.Items == 0 })
	for i, source := range sources {
		if series[source.Name] = min(i, chartedSources); i <= chartedSources {
			chart.Series = append(chart.Series, assets.Series{Label: source.Name, Data: make([]int64, len(chart.Labels))})
		}
	}
	if others := len(sources) - chartedSources; others > 1 {
		chart.Series[chartedSources].Label = fmt.Sprintf("%d others", others)
	}
	for _, row := range r.Rows {
		if at, charted := series[row.Source]; charted {
			chart.Series[at].Data[place[row.Day]] += row.Items
		}
	}
	return chart
}
