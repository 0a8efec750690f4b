package stats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// A Period is what one row of a report covers.
type Period string

// The periods. A week starts on Monday.
const (
	ByDay   Period = "day"
	ByWeek  Period = "week"
	ByMonth Period = "month"
)

// Start returns the first day of the period that holds day.
func (p Period) Start(day string) (string, error) {
	date, err := time.Parse(DayLayout, day)
	switch p {
	case ByDay:
	case ByWeek:
		date = date.AddDate(0, 0, -(int(date.Weekday())+6)%7)
	case ByMonth:
		date = date.AddDate(0, 0, 1-date.Day())
	default:
		return "", fmt.Errorf("%q is not day, week or month", p)
	}
	return date.Format(DayLayout), err
}

// A Row is what one source gave in the period that starts on Day.
type Row struct {
	Day    string `json:"day"`
	Source string `json:"source"`
	Counts
}

// Report adds up the days that match, ordered by period and then by source.
func Report(ctx context.Context, database Database, filter Filter, by Period) ([]Row, error) {
	if _, err := by.Start("2000-01-01"); err != nil {
		return nil, err
	}
	var rows []Row
	index, starts := map[[2]string]int{}, map[string]string{}
	err := database.Days(ctx, filter, func(day *Day) {
		if starts[day.Day] == "" {
			starts[day.Day], _ = by.Start(day.Day) // the collector wrote it
		}
		key := [2]string{starts[day.Day], day.Source}
		at, seen := index[key]
		if !seen {
			at, index[key], rows = len(rows), len(rows), append(rows, Row{Day: key[0], Source: key[1]})
		}
		rows[at].Add(day.Counts)
	})
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Source, b.Source)) })
	return rows, err
}
