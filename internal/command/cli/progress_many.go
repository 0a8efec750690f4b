package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
)

// A jointProgress shows how a run of several spiders goes: as one bar, or else as log lines.
type jointProgress struct {
	console *console
	log     zerolog.Logger

	spiders, ended, troubled int
	nextLog                  time.Time
	interval                 time.Duration

	mu     sync.Mutex // guards counts, since note is the only method that the spiders call
	counts map[string]extensions.Counts
}

func newJointProgress(console *console, log zerolog.Logger, spiders int) *jointProgress {
	return &jointProgress{
		console: console, log: log, spiders: spiders, counts: map[string]extensions.Counts{},
		nextLog: time.Now().Add(firstLogInterval), interval: firstLogInterval,
	}
}

// note takes a spider's newest record.
func (p *jointProgress) note(r batch.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[r.Spider] = r.Counts
}

// end counts a spider that has ended. A terminal is told only of those in trouble.
func (p *jointProgress) end(name string, v verdict) {
	p.ended++
	switch {
	case v.isTrouble():
		p.troubled++
		p.log.Warn().Str("spider", name).Str("state", v.state).Str("problem", firstLine(v.problem)).Msg("spider ended")
	case !p.console.isTerminal:
		p.log.Info().Str("spider", name).Str("state", v.state).Msg("spider ended")
	}
}

// show draws the bar, or logs a line if one is due.
func (p *jointProgress) show(now time.Time, running int) {
	pages, items, failed := p.totals()
	if p.console.isTerminal {
		text := fmt.Sprintf("%d/%d spiders", p.ended, p.spiders)
		text += moreCounts(count{int64(p.troubled), "in trouble"}, count{int64(running), "running"})
		text += ", " + humanize.Comma(pages) + " pages, " + humanize.Comma(items) + " items"
		p.console.showBar(int64(p.ended), int64(p.spiders), text)
		return
	}
	if now.Before(p.nextLog) {
		return
	}
	p.log.Info().Int("spiders", p.spiders).Int("ended", p.ended).Int("running", running).Int("in_trouble", p.troubled).
		Int64("pages", pages).Int64("items", items).Int64("failed", failed).Msg("progress")
	p.interval = min(2*p.interval, maxLogInterval)
	p.nextLog = now.Add(p.interval)
}

func (p *jointProgress) totals() (pages, items, failed int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, counts := range p.counts {
		pages += counts.Finished()
		items += counts.Items
		failed += counts.Failed
	}
	return pages, items, failed
}
