package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions/plugin"
	statsplugin "github.com/recrawl/recrawl/plugins/stats"
	"github.com/recrawl/recrawl/stats"
)

const (
	maxReportedSources = 50
	// A report that could not be sent is tried again this often, until the next is due.
	reportRetry = time.Minute
)

// A reporter sends yesterday's table on a schedule.
type reporter struct {
	schedule *batch.Schedule
	zone     *time.Location
	location statsplugin.Location
	// counts says that plugin keeps the location up to date, from the signals.
	counts bool
	plugin statsplugin.Plugin

	stop    context.CancelFunc
	stopped chan struct{}
}

func newReporter(s *settings, folder string, zone *time.Location) (r *reporter, err error) {
	r = &reporter{zone: zone, counts: s.Stats == "", location: statsplugin.Location{Mongo: s.Stats, File: filepath.Join(folder, "stats.db")}}
	if r.schedule, err = batch.ParseSchedule(s.Report, zone); err != nil {
		return nil, err
	}
	location, _ := json.Marshal(r.location) // two strings
	return r, r.plugin.Configure(context.Background(), plugin.Settings{Zone: zone, JSON: location})
}

func (r *reporter) start(ctx context.Context, send func(context.Context, []alert) error) {
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.stopped = make(chan struct{})
	go func() {
		defer close(r.stopped)
		started := time.Now()
		for slot, wake := r.schedule.Next(started, started), started; ctx.Err() == nil; {
			if now := time.Now(); !now.Before(slot) {
				next := r.schedule.Next(started, now)
				report, err := r.yesterday(ctx, slot)
				if err == nil {
					err = send(ctx, []alert{report})
				}
				if wake = now.Add(reportRetry); err == nil || wake.After(next) {
					slot = next
				}
				if err != nil && ctx.Err() == nil {
					zerolog.Ctx(ctx).Warn().Err(err).Msg("the report was not sent")
				}
			}
			// Short sleeps follow the clock, even when the machine has been suspended.
			if slot.After(time.Now()) {
				wake = slot
			}
			select {
			case <-ctx.Done():
			case <-time.After(min(time.Until(wake), reportRetry)):
			}
		}
	}()
}

func (r *reporter) close(ctx context.Context) error {
	r.stop()
	<-r.stopped
	return r.plugin.Close(ctx)
}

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
	slices.SortStableFunc(rows, func(a, b stats.Row) int { return cmp.Compare(uint64(b.Items-1), uint64(a.Items-1)) })
	var total stats.Counts
	lines := []string{""}
	for i, row := range rows {
		if total.Add(row.Counts); i < maxReportedSources {
			lines = append(lines, line(strings.Join(strings.Fields(row.Source), " "), row.Counts))
		}
	}
	if extra := len(rows) - maxReportedSources; extra > 0 {
		lines = append(lines, fmt.Sprintf("And %d more sources.", extra))
	}
	lines[0] = line("recrawl, "+day, total)
	return strings.Join(lines, "\n")
}
