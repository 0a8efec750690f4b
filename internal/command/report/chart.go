package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/stats"
)

const (
	// chartedSources is how many sources get a colour of their own. More colours would be hard to tell apart.
	chartedSources = 7
	// Past chartedPeriods, a chart leaves out the periods without a row.
	chartedPeriods = 400
)

// Chart stacks the items of the largest sources, and of the rest together.
func (r *Report) Chart() assets.Chart {
	periods := r.chartPeriods()
	chart := assets.Chart{Title: "Items per source and " + string(r.By), Labels: periods.labels}

	sources := slices.DeleteFunc(slices.Clone(r.Sources), func(s *Source) bool { return s.Items == 0 })
	seriesOf := map[string]int{}
	for i, source := range sources {
		// All sources past chartedSources share the last series.
		seriesOf[source.Name] = min(i, chartedSources)
		if i <= chartedSources {
			chart.Series = append(chart.Series, assets.Series{Label: source.Name, Data: make([]float64, len(chart.Labels))})
		}
	}
	if others := len(sources) - chartedSources; others > 1 {
		chart.Series[chartedSources].Label = fmt.Sprintf("%d others", others)
	}
	for _, row := range r.Rows {
		if series, charted := seriesOf[row.Source]; charted {
			chart.Series[series].Data[periods.index[row.Day]] += float64(row.Items)
		}
	}
	return chart
}

// An axis has each label once, in the order that they were added.
type axis struct {
	labels []string
	index  map[string]int
}

func newAxis() *axis { return &axis{index: map[string]int{}} }

func (a *axis) add(label string) {
	if _, known := a.index[label]; !known {
		a.index[label] = len(a.labels)
		a.labels = append(a.labels, label)
	}
}

// chartPeriods returns the first day of each period of the report. If there are
// more than chartedPeriods, it returns only those that have a row.
func (r *Report) chartPeriods() *axis {
	// New has checked the days and the period, so neither Parse nor Start fails.
	first, _ := time.Parse(stats.DayLayout, r.From)
	last, _ := time.Parse(stats.DayLayout, r.To)
	periods := newAxis()
	for day := first; !day.After(last); day = day.AddDate(0, 0, 1) {
		start, _ := r.By.Start(day.Format(stats.DayLayout))
		periods.add(start)
		if len(periods.labels) > chartedPeriods {
			periods = newAxis()
			break
		}
	}
	for _, row := range r.Rows {
		periods.add(row.Day)
	}
	return periods
}
