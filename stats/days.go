package stats

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// minDaysPerPart keeps a short range from being split.
	minDaysPerPart = 7
	// documentsPerLock is how many documents a part reads before it takes the lock to visit them.
	documentsPerLock = 256
)

// visitDays is like Database.Days, but reads the parts of a long range in parallel. It
// never calls visit from two goroutines at once.
func visitDays(ctx context.Context, database Database, filter Filter, visit func(*Day)) error {
	first, fromErr := time.Parse(DayLayout, filter.From)
	last, toErr := time.Parse(DayLayout, filter.To)
	if fromErr != nil || toErr != nil {
		return database.Days(ctx, filter, visit)
	}
	var mu sync.Mutex
	visitAll := func(days []Day) {
		mu.Lock()
		defer mu.Unlock()
		for i := range days {
			visit(&days[i])
		}
	}
	readers, ctx := errgroup.WithContext(ctx)
	for _, part := range splitRange(filter, first, last) {
		readers.Go(func() error { return readInChunks(ctx, database, part, visitAll) })
	}
	return readers.Wait()
}

// splitRange divides the days from first to last into about one filter for each processor.
func splitRange(filter Filter, first, last time.Time) (parts []Filter) {
	days := int(last.Sub(first).Hours()) / 24
	daysPerPart := max(minDaysPerPart, days/runtime.GOMAXPROCS(0)+1)
	for start := first; !start.After(last); start = start.AddDate(0, 0, daysPerPart) {
		part := filter
		part.From = start.Format(DayLayout)
		if end := start.AddDate(0, 0, daysPerPart-1); end.Before(last) {
			part.To = end.Format(DayLayout)
		}
		parts = append(parts, part)
	}
	return parts
}

// readInChunks visits the days that match, several at a time. It reuses the slice.
func readInChunks(ctx context.Context, database Database, filter Filter, visit func([]Day)) error {
	chunk := make([]Day, 0, documentsPerLock)
	err := database.Days(ctx, filter, func(day *Day) {
		chunk = append(chunk, *day)
		if len(chunk) == documentsPerLock {
			visit(chunk)
			chunk = chunk[:0]
		}
	})
	if err != nil {
		return err
	}
	visit(chunk)
	return nil
}

// shiftDay adds a number of days to a date. It returns "", which is an open end in a
// Filter, if day is one or if the result is beyond the year 9999.
func shiftDay(day string, by int) string {
	date, err := time.Parse(DayLayout, day)
	if err != nil {
		return ""
	}
	date = date.AddDate(0, 0, by)
	if date.Year() > 9999 {
		return ""
	}
	return date.Format(DayLayout)
}
