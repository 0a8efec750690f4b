package alert

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/plugins/notify"
	"github.com/recrawl/recrawl/stats"
)

const (
	// A message lists up to so many problems, and so many sources.
	listedProblems = 20
	listedSources  = 50
	// workbookDays is how many days the attached report covers.
	workbookDays = 14
	// morningRetry is how often a message that could not be made is tried again, until the next is due.
	// It also keeps the wait in step with the clock when the machine has been suspended.
	morningRetry = time.Minute
)

// sendMornings sends a message at each slot of a plugin's `report`.
func sendMornings(ctx context.Context, finder *problem.Finder, p *config.Plugin) {
	a := finder.App()
	schedule, err := batch.ParseSchedule(p.Settings.Text("report"), a.Config.Zone)
	if err != nil {
		return // There is none, or the plugin has refused it.
	}
	reports := finder
	if uri := p.Settings.Text("stats"); uri != "" {
		c := *a.Config
		c.Stats.Mongo = uri
		other := app.New(&c, a.Log)
		defer func() { _ = other.Close(ctx) }()
		reports = problem.NewFinder(func() *app.App { return other })
	}
	atEachSlot(ctx, schedule, func(slot time.Time) error {
		err := sendMorning(ctx, finder, reports, p, slot.In(a.Config.Zone))
		if err != nil && ctx.Err() == nil {
			a.Log.Warn().Err(err).Msg("the report was not sent")
		}
		return err
	})
}

// atEachSlot calls send until it succeeds or the next slot has come.
func atEachSlot(ctx context.Context, schedule *batch.Schedule, send func(slot time.Time) error) {
	started := time.Now()
	for slot := schedule.Next(started, started); ctx.Err() == nil && !slot.IsZero(); {
		now := time.Now()
		if now.Before(slot) {
			_ = duration.Sleep(ctx, min(slot.Sub(now), morningRetry)) // The loop checks ctx.
			continue
		}
		next := schedule.Next(started, now)
		if send(slot) == nil || now.Add(morningRetry).After(next) {
			slot = next
		} else {
			_ = duration.Sleep(ctx, morningRetry) // The loop checks ctx.
		}
	}
}

// sendMorning makes one message of all spiders, and one for each owner that has channels.
func sendMorning(ctx context.Context, finder, reports *problem.Finder, p *config.Plugin, slot time.Time) error {
	known, _ := problem.Choices(finder.App().Config)
	owners := []string{""}
	for owner := range p.Settings.Get("owners").Map() {
		if slices.Contains(known, owner) {
			owners = append(owners, owner)
		}
	}
	day := slot.AddDate(0, 0, -1).Format(stats.DayLayout)
	var news notify.News
	for _, owner := range owners {
		scope := problem.Scope{Owner: owner}
		survey, err := finder.Find(ctx, func(m problem.Member) bool { return scope.Has(m) && p.Serves(m.Name) })
		if err != nil {
			return err
		}
		filter := stats.Filter{From: slot.AddDate(0, 0, -workbookDays).Format(stats.DayLayout), To: day}
		r, err := report.Read(ctx, reports, report.Query{Filter: filter, Owner: owner, Only: p.Spiders})
		if err == nil {
			err = r.Judge(ctx)
		}
		var workbook bytes.Buffer
		if err == nil {
			err = r.Write(export.XLSX, &workbook)
		}
		if err != nil {
			return err
		}
		news.Reports = append(news.Reports, notify.Report{
			Day: day, Owner: owner, Text: morningText(day, problem.Join(survey.Problems), r),
			File: &notify.File{Name: "report-" + day + ".xlsx", Content: workbook.Bytes()},
		})
	}
	return deliver(ctx, finder.App(), p, &news)
}

// morningText has a line for each source, since chats do not line columns up.
func morningText(day string, problems []problem.Problem, r *report.Report) string {
	headline := map[int]string{0: "no problem", 1: "1 problem"}[len(problems)]
	lines := []string{fmt.Sprintf("recrawl, %s: %s", day, cmp.Or(headline, fmt.Sprint(len(problems), " problems")))}
	for _, p := range problems[:min(len(problems), listedProblems)] {
		lines = append(lines, fmt.Sprintf("- %s Next: %s", strings.TrimPrefix(p.Spider+": ", ": ")+p.Detail, p.NextStep))
	}
	if extra := len(problems) - listedProblems; extra > 0 {
		lines = append(lines, fmt.Sprintf("And %d more, which `recrawl status` lists.", extra))
	}
	sources, total := sourceLines(day, r)
	if len(sources) == 0 {
		return strings.Join(append(lines, "", "Nothing was crawled."), "\n")
	}
	lines = append(lines, "", countsLine("All sources", total, 0))
	lines = append(lines, sources[:min(len(sources), listedSources)]...)
	if extra := len(sources) - listedSources; extra > 0 {
		lines = append(lines, fmt.Sprintf("And %d more sources.", extra))
	}
	return strings.Join(lines, "\n")
}

// sourceLines lists the sources that did badly first, and then the largest.
func sourceLines(day string, r *report.Report) (lines []string, total stats.Counts) {
	for _, mark := range r.Marks {
		if mark.Day == day {
			lines = append(lines, oneLine(mark.Source)+": "+mark.Note)
		}
	}
	rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row stats.Row) bool { return row.Day != day })
	slices.SortStableFunc(rows, func(a, b stats.Row) int { return cmp.Compare(b.Items, a.Items) })
	for _, row := range rows {
		total.Add(row.Counts)
		if r.MarkOf(day, row.Source) == nil {
			lines = append(lines, countsLine(oneLine(row.Source), row.Counts, r.UsualOf(day, row.Source)))
		}
	}
	return lines, total
}

func countsLine(name string, c stats.Counts, usual int64) string {
	line := name + ": " + humanize.Comma(c.Items) + " items"
	if usual > 0 {
		line += ", usually " + humanize.Comma(usual)
	}
	line += fmt.Sprintf(" (%d added, %d changed), %d pages, %d failed", c.Added, c.Changed, c.Pages, c.Failed)
	if c.HeldItems > 0 {
		line += fmt.Sprintf(", %d items held", c.HeldItems)
	}
	return line
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
