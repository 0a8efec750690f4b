package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/stats"
)

// judgedDays is how many of a report's last days are judged, which bounds the work for a year of a thousand spiders.
const judgedDays = 62

// Missed is the verdict on a source whose spider should have run, and did not.
const Missed stats.Verdict = "missed"

// A Mark is how a source did in one period, against its usual.
type Mark struct {
	Day     string        `json:"day"`
	Source  string        `json:"source"`
	Spider  string        `json:"spider"`
	Verdict stats.Verdict `json:"verdict"`
	// Usual adds up that of each batch in the period.
	Usual int64  `json:"usual"`
	Note  string `json:"note"`
}

type cell struct{ day, source string }

// Judge marks the sources that gave too little, or did not run when they should have.
func (r *Report) Judge(ctx context.Context) error {
	c := r.finder.App().Config
	last, _ := time.ParseInLocation(stats.DayLayout, r.To, c.Zone) // Read has checked it.
	from := max(r.From, last.AddDate(0, 0, 1-judgedDays).Format(stats.DayLayout))
	firstBatches := r.summary.FirstBatches(from)
	for name := range r.spiders {
		// One that has no row may have missed every slot.
		if _, hasRow := firstBatches[name]; !hasRow && cmp.Or(r.Spider, name) == name {
			firstBatches[name] = 0
		}
	}
	var ranges []stats.BatchRange
	for name, first := range firstBatches {
		ranges = append(ranges, stats.BatchRange{Spider: name, From: first - 2*stats.LookBack, To: math.MaxInt32})
	}
	runs, err := stats.ReadRuns(ctx, r.database, ranges, from, r.To)
	if err != nil {
		return err
	}
	r.cells = map[cell]*Mark{}
	for _, name := range slices.Sorted(maps.Keys(firstBatches)) {
		run := cmp.Or(runs[name], &stats.Run{})
		spider, _ := c.Spider(name) // It is nil if the spider is faulty, or has left the config.
		r.markLow(name, spider, run, from)
		if spider == nil || spider.Job.Schedule == nil {
			continue
		}
		// A store that cannot be read is among the problems, and keeps nobody from the report.
		if snapshot, err := r.finder.Snapshot(ctx, spider); err == nil {
			r.markMissed(snapshot, run, from, c.Zone)
		}
	}
	for _, mark := range r.cells {
		if mark.Verdict != "" {
			r.Marks = append(r.Marks, mark)
		}
	}
	slices.SortFunc(r.Marks, func(a, b *Mark) int { return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Source, b.Source)) })
	if len(r.Rows) == 0 && r.Source != "" {
		return r.findChoices(ctx)
	}
	return nil
}

// cellOf returns the mark of a source in the period of a day, and adds it if need be.
func (r *Report) cellOf(day, source string) *Mark {
	if r.Source != "" && source != r.Source {
		return &Mark{}
	}
	start, _ := r.By.Start(day) // The day is one of the stats' own.
	at := cell{start, source}
	if r.cells[at] == nil {
		r.cells[at] = &Mark{Day: start, Source: source}
	}
	return r.cells[at]
}

// MarkOf returns the mark of a source that did badly in a period, or nil.
func (r *Report) MarkOf(day, source string) *Mark {
	if mark := r.cells[cell{day, source}]; mark != nil && mark.Verdict != "" {
		return mark
	}
	return nil
}

// UsualOf returns what a source usually gives in the batches that it had in a period, or 0 if that is not known.
func (r *Report) UsualOf(day, source string) int64 {
	return cmp.Or(r.cells[cell{day, source}], &Mark{}).Usual
}

func (r *Report) markLow(name string, spider *config.Spider, run *stats.Run, from string) {
	isIncremental := !slices.ContainsFunc(run.Yields, func(y *stats.Yield) bool { return y.HasUnchanged })
	if spider != nil {
		isIncremental = spider.Job.Incremental
	}
	for i, yield := range run.Yields {
		if yield.Day < from {
			continue
		}
		for _, j := range stats.Judge(run.Yields[:i+1], isIncremental) {
			mark := r.cellOf(yield.Day, j.Source)
			mark.Usual += j.Usual
			if j.Verdict != "" {
				mark.Spider = name
				mark.Verdict = j.Verdict
				mark.Note = fmt.Sprintf("%s: %s items in batch %d, usually %s", j.Verdict, humanize.Comma(j.Items), yield.Batch,
					humanize.Comma(j.Usual))
			}
		}
	}
}

// markMissed marks each day that had a slot and no batch.
func (r *Report) markMissed(s *problem.Snapshot, run *stats.Run, from string, zone *time.Location) {
	start, _ := time.ParseInLocation(stats.DayLayout, from, zone) // Judge has made it.
	for {
		slot := s.SlotAfter(start.Add(-time.Nanosecond)).In(zone)
		day := slot.Format(stats.DayLayout)
		if slot.IsZero() || day > r.To || time.Since(slot) < time.Minute {
			return
		}
		start = time.Date(slot.Year(), slot.Month(), slot.Day()+1, 0, 0, 0, 0, zone)
		if run.Days[day] {
			continue
		}
		// The sources that are missing are those of the last batch before.
		sources := map[string]int64{s.Config.Name: 0}
		for _, yield := range run.Yields {
			if yield.Day < day && len(yield.Items) > 0 {
				sources = yield.Items
			}
		}
		for source, items := range sources {
			mark := r.cellOf(day, source)
			mark.Usual += items
			mark.Spider = s.Config.Name
			mark.Verdict = Missed
			mark.Note = "did not run; it was due at " + slot.Format("2006-01-02 15:04 MST")
		}
	}
}

func (r *Report) findChoices(ctx context.Context) error {
	sources := map[string]bool{}
	err := r.database.Days(ctx, stats.Filter{From: r.From, To: r.To, Spider: r.Spider}, func(day *stats.Day) { sources[day.Source] = true })
	r.Choices = slices.Sorted(maps.Keys(sources))
	return err
}
