package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

const (
	// maxTrialPages bounds a trial, which keeps its tasks in memory.
	maxTrialPages = 10_000
	// shownUnreadPages is how many of the pages that were not read a trial's summary names.
	shownUnreadPages = 5
)

// runTrial prints the items of a few pages on standard output, and all else on standard error.
func (s *session) runTrial(ctx context.Context, name string, pages int) error {
	configured, err := s.app.Config.Spider(name)
	if err != nil {
		return err
	}
	job, err := s.app.SampleJob(ctx, configured)
	if err != nil {
		return err
	}
	var visited int64
	var unread []string
	sample, err := engine.Sample(ctx, name, job, pages, func(o *state.Outcome, kept []state.ScrapedItem) error {
		visited++
		if o.End != extensions.OutcomeDone && len(unread) < shownUnreadPages {
			unread = append(unread, fmt.Sprintf("%-7s %s: %s", o.End, o.Task.URL, firstLine(o.Cause)))
		}
		s.console.hideBar() // Standard output may be the same terminal.
		if err := s.printTrialItems(kept); err != nil {
			return err
		}
		if s.console.isTerminal {
			s.console.showBar(visited, int64(pages), fmt.Sprintf("%d/%d pages", visited, pages))
		}
		return nil
	})
	s.console.hideBar()
	if visited > 0 {
		s.summarizeTrial(sample, unread)
	}
	if err == nil && sample.Record.Counts.Done == 0 {
		return errNotDone
	}
	return err
}

// printTrialItems prints items as `export` would, but without the batch that they do not have.
func (s *session) printTrialItems(items []state.ScrapedItem) error {
	rows := export.Items{Zone: s.app.Config.Zone}
	for _, scraped := range items {
		_, _, key := scraped.Row.ID.Parts()
		item := batch.Item{Source: scraped.Source, Key: key, URL: scraped.Row.URL, Fields: scraped.Fields, ScrapedAt: time.Now()}
		row := spider.Fields(rows.AppendRow(nil, &item)).Without("_batch")
		if _, err := fmt.Fprintln(s.out, escapeUnprintable(row.JSON())); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) summarizeTrial(sample *state.Sample, unread []string) {
	r := &sample.Record
	s.tellf("The trial of %s took %s, and stored nothing.", r.Spider, r.Elapsed.Round(elapsedPrecision))
	s.tellf("  pages   %s", pagesLine(r))
	dropped := moreCounts(count{r.Counts.Dropped, "dropped"}) + countsInParentheses(topDrops(&sample.Total)...)
	s.tellf("  items   %s printed%s", humanize.Comma(r.Counts.Items), dropped)
	if r.LinksLeft > 0 {
		s.tellf("  links   %s", linksLine(r))
	}
	for _, line := range fieldLines(r, &sample.Total, sample.Notes(), 0) {
		s.tellf("  field   %s", line)
	}
	for _, line := range unread {
		s.tellf("  %s", line)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
