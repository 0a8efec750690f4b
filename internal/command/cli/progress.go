package cli

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
)

const (
	// The first progress line comes soon, and the later ones less and less often.
	firstLogInterval = 5 * time.Second
	maxLogInterval   = time.Minute
)

// A progressMeter shows how a spider's batches go: as a bar, or else as log lines.
type progressMeter struct {
	bar        *console // Without one, the meter logs.
	log        zerolog.Logger
	lastLogged batch.Record
	interval   time.Duration
}

func (m *progressMeter) show(r batch.Record) {
	if m.bar != nil {
		m.bar.showBar(r.Counts.Finished(), r.ExpectedTasks(), barText(&r))
		return
	}
	m.logIfDue(r)
}

// logIfDue logs the progress, with the rates since the last line, once the interval has passed.
func (m *progressMeter) logIfDue(r batch.Record) {
	if m.lastLogged.Number != r.Number {
		m.lastLogged = r
		m.interval = firstLogInterval
	}
	span := r.Elapsed - m.lastLogged.Elapsed
	if span < m.interval {
		return
	}
	perMinute := func(now, before int64) float64 { return math.Round(float64(now-before) / span.Minutes()) }
	event := m.log.Info().Int("batch", r.Number).
		Int64("pages", r.Counts.Finished()).Int64("tasks", r.Counts.Tasks).Int64("items", r.Counts.Items).Int64("failed", r.Counts.Failed).
		Float64("pages_per_minute", perMinute(r.Counts.Finished(), m.lastLogged.Counts.Finished())).
		Float64("items_per_minute", perMinute(r.Counts.Items, m.lastLogged.Counts.Items))
	if finish := r.EstimatedFinish(); !finish.IsZero() {
		event.Time("estimated_finish", finish)
	}
	event.Msg("progress")
	m.lastLogged = r
	m.interval = min(2*m.interval, maxLogInterval)
}

func barText(r *batch.Record) string {
	text := humanize.Comma(r.Counts.Finished()) + "/" + humanize.Comma(r.ExpectedTasks()) + " pages"
	if finish := r.EstimatedFinish(); !finish.IsZero() && r.Elapsed > 0 {
		rate := float64(r.Counts.Finished()) / r.Elapsed.Seconds()
		text += fmt.Sprintf(", %s/s, %s left", humanize.CommafWithDigits(rate, 1), finish.Sub(r.WorkedUntil).Round(time.Second))
	}
	text += ", " + humanize.Comma(r.Counts.Items) + " items"
	if r.Counts.Failed > 0 {
		text += ", " + humanize.Comma(r.Counts.Failed) + " failed"
	}
	return text
}
