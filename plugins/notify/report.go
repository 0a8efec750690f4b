package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/duration"
	statsplugin "github.com/recrawl/recrawl/plugins/stats"
	"github.com/recrawl/recrawl/stats"
)

const (
	maxReportedSources = 50
	// A report that could not be sent is tried again this often, until the next is due.
	reportRetry = time.Minute
	// maxSleep keeps the reporter in step with the clock, even when the machine has been suspended.
	maxSleep = time.Minute
)

// A reporter sends yesterday's table on a schedule.
type reporter struct {
	schedule *batch.Schedule
	zone     *time.Location
	location statsplugin.Location
	// keepsStats says that the user named no database, so stats fills one from the signals.
	keepsStats bool
	stats      statsplugin.Plugin

	stop    context.CancelFunc
	stopped chan struct{}
}

func newReporter(s *settings, folder string, zone *time.Location) (*reporter, error) {
	schedule, err := batch.ParseSchedule(s.Report, zone)
	if err != nil {
		return nil, err
	}
	r := &reporter{
		schedule:   schedule,
		zone:       zone,
		location:   statsplugin.Location{Mongo: s.Stats, File: filepath.Join(folder, "stats.db")},
		keepsStats: s.Stats == "",
	}
	location, _ := json.Marshal(r.location) // Two strings always marshal.
	err = r.stats.Configure(context.Background(), plugin.Settings{Zone: zone, JSON: location})
	return r, err
}

type sendFunc func(context.Context, []alert) error

// start sends reports in the background until close is called.
func (r *reporter) start(ctx context.Context, send sendFunc) {
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.stopped = make(chan struct{})
	go func() {
		defer close(r.stopped)
		r.run(ctx, send)
	}()
}

// run sends a report at each slot of the schedule.
func (r *reporter) run(ctx context.Context, send sendFunc) {
	started := time.Now()
	slot := r.schedule.Next(started, started)
	for ctx.Err() == nil {
		now := time.Now()
		if now.Before(slot) {
			_ = duration.Sleep(ctx, min(slot.Sub(now), maxSleep)) // The loop checks ctx.
			continue
		}
		err := r.sendReport(ctx, slot, send)
		if err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the report was not sent")
		}
		nextSlot := r.schedule.Next(started, now)
		retryAt := now.Add(reportRetry)
		if err == nil || retryAt.After(nextSlot) {
			slot = nextSlot
			continue
		}
		_ = duration.Sleep(ctx, time.Until(retryAt)) // The loop checks ctx.
	}
}

func (r *reporter) sendReport(ctx context.Context, slot time.Time, send sendFunc) error {
	report, err := r.yesterday(ctx, slot)
	if err != nil {
		return err
	}
	return send(ctx, []alert{report})
}

func (r *reporter) close(ctx context.Context) error {
	r.stop()
	<-r.stopped
	return r.stats.Close(ctx)
}

// yesterday returns the report of the day before a slot.
func (r *reporter) yesterday(ctx context.Context, slot time.Time) (alert, error) {
	database, err := r.location.Open(ctx)
	if err != nil {
		return alert{}, err
	}
	defer func() { _ = database.Close(ctx) }()
	day := slot.In(r.zone).AddDate(0, 0, -1).Format(stats.DayLayout)
	rows, err := stats.Report(ctx, database, stats.Filter{From: day, To: day}, stats.ByDay)
	return alert{id: "report " + day, Kind: "report", Text: table(day, rows)}, err
}

// table has a line for each source, since chats do not line columns up. Sources
// that gave nothing come first, and then the largest.
func table(day string, rows []stats.Row) string {
	if len(rows) == 0 {
		return "recrawl: nothing was crawled on " + day + "."
	}
	line := func(name string, c stats.Counts) string {
		return fmt.Sprintf("%s: %d items (%d added, %d changed), %d pages, %d failed", name, c.Items, c.Added, c.Changed, c.Pages, c.Failed)
	}
	slices.SortStableFunc(rows, func(a, b stats.Row) int { return cmp.Compare(rank(b), rank(a)) })
	var total stats.Counts
	for _, row := range rows {
		total.Add(row.Counts)
	}
	lines := []string{line("recrawl, "+day, total)}
	for _, row := range rows[:min(len(rows), maxReportedSources)] {
		lines = append(lines, line(collapseSpaces(row.Source), row.Counts))
	}
	if extra := len(rows) - maxReportedSources; extra > 0 {
		lines = append(lines, fmt.Sprintf("And %d more sources.", extra))
	}
	return strings.Join(lines, "\n")
}

// rank is higher for a source that is listed earlier.
func rank(row stats.Row) int64 {
	if row.Items <= 0 {
		return math.MaxInt64
	}
	return row.Items
}
