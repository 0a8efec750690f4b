package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// emptyShare of a rule's items must lack a field for the summary to name it.
	emptyShare     = 0.2
	maxFieldLines  = 12
	maxDropReasons = 3
)

func (s *session) summarize(ctx context.Context, store batch.Store, summary *batch.Summary) error {
	r, c := &summary.Record, summary.Counts
	bySource, total, err := state.Tallies(ctx, store, r.Number)
	if err != nil {
		return err
	}
	notes, err := state.Notes(ctx, store, r.Number)
	if err != nil {
		return err
	}

	s.printf("%s", headline(r))
	for _, check := range r.FailedChecks {
		s.printf("  check   %s", check)
	}
	s.printf("  pages   %s done%s", humanize.Comma(c.Done), aside(count{c.UnchangedPages, "unchanged"})+
		further(count{c.Gone, "gone"}, count{c.Skipped, "skipped"}, count{c.Failed, "failed"}, count{r.Unfinished(), "unfinished"}))
	changes := ""
	if r.Baseline != 0 {
		changes = aside(count{c.Added, "added"}, count{c.Changed, "changed"})
	}
	s.printf("  items   %s stored%s%s%s", humanize.Comma(c.Items), changes, further(count{r.Removed, "removed"}, count{r.Unknown, "unknown"}, count{c.Dropped, "dropped"}), aside(topDrops(total)...))
	if r.LinksLeft > 0 {
		s.printf("  links   %s left, to other hosts such as %s; allow_hosts follows them", humanize.Comma(r.LinksLeft), r.LeftHost)
	}
	if spider, _ := s.app.Config.Spider(r.Spider); c.Items > 0 && bySource[r.Spider] != nil && bySource[r.Spider].Items == c.Items && strings.Contains(spider.Job.Source, "{") {
		s.printf("  source  %q has no value for any item, so all count under %s; is the name that of a field?", spider.Job.Source, r.Spider)
	}
	for _, line := range fieldLines(r, total, notes) {
		s.printf("  field   %s", line)
	}
	if c.Skipped > 0 && c.Done == 0 {
		s.printf("  skipped robots.txt or a plugin forbids them; `%s` says which", s.suggest("try %s", r.Spider))
	}
	for failure, err := range batch.Failures(ctx, store, r.Number) {
		if err != nil {
			return err
		}
		firstLine, _, _ := strings.Cut(failure.Error, "\n")
		s.printf("  failed  %s: %s", failure.URL, firstLine)
		break
	}
	for _, lag := range summary.Lagging {
		firstLine, _, _ := strings.Cut(lag.Cause.Error(), "\n")
		s.printf("  behind  %s is behind by %s signals, and will catch up next time: %s", lag.Name, humanize.Comma(lag.Behind), firstLine)
	}
	return nil
}

func headline(r *batch.Record) string {
	name, took := fmt.Sprintf("Batch %d of %s", r.Number, r.Spider), r.Elapsed.Round(10*time.Millisecond)
	switch r.State {
	case batch.Done:
		return fmt.Sprintf("%s is done, in %s.", name, took)
	case batch.Held:
		return fmt.Sprintf("%s is held after %s: it finished, but a check failed.", name, took)
	case batch.Stopped:
		return fmt.Sprintf("%s is stopped after %s: %s", name, took, r.Reason)
	default:
		return fmt.Sprintf("%s was interrupted after %s, and stays open.", name, took)
	}
}

// nextSteps gives formats that take the spider's name, and what each does.
func nextSteps(r *batch.Record) (steps [][2]string) {
	add := func(when bool, format, does string) {
		if when {
			steps = append(steps, [2]string{format, does})
		}
	}
	add(r.State == batch.Running, "run %s", "resume it")
	add(r.State == batch.Done, "export %[1]s -o %[1]s.csv", "the items")
	add(r.State == batch.Held && r.Counts.Failed == 0, "try %s", "see what a page gives")
	add(r.Baseline != 0 && (r.State == batch.Done || r.State == batch.Held), "diff %s", "what changed")
	add(r.Counts.Failed > 0, "failed %s", "each failure")
	add(r.State == batch.Stopped || r.Counts.Failed > 0 && r.State != batch.Running, "retry %s", "run the failed and unfinished tasks")
	add(r.State == batch.Held, "accept %s", "make it done all the same")
	add(r.State == batch.Done, "report --spider %s", "items per source and day")
	return steps
}

type count struct {
	number int64
	what   string
}

// further lists the counts that are not 0, each after a comma.
func further(counts ...count) (text string) {
	for _, c := range counts {
		if c.number != 0 {
			text += ", " + humanize.Comma(c.number) + " " + c.what
		}
	}
	return text
}

func aside(counts ...count) string {
	if text := further(counts...); text != "" {
		return " (" + text[2:] + ")"
	}
	return ""
}

func topDrops(total *state.Tally) (drops []count) {
	for reason, number := range total.Drops {
		drops = append(drops, count{number, "× " + reason})
	}
	slices.SortFunc(drops, func(a, b count) int { return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(a.what, b.what)) })
	return drops[:min(len(drops), maxDropReasons)]
}

// fieldLines names what was unreadable anywhere, and what was empty often.
func fieldLines(r *batch.Record, total *state.Tally, notes []state.Note) (lines []string) {
	why := map[string]string{}
	for _, note := range notes {
		where := fmt.Sprintf("%s.%s", note.Page, note.Field)
		isItemField := !strings.Contains(note.Field, ".") && note.Field != "each"
		switch {
		case note.Problem == rules.Empty && isItemField && r.Counts.Items > 0:
			why[note.Field] = ": " + note.Detail
		case note.Problem == rules.NoLinks && r.Counts.Items > 0:
		case note.Problem == rules.Empty && r.Counts.Items > 0 && float64(note.Pages) < emptyShare*float64(r.Counts.Done):
		default:
			lines = append(lines, fmt.Sprintf("%s: %s on %s, such as %s: %s", where, note.Problem, plural(note.Pages, "page"), note.URL, note.Detail))
		}
	}
	for _, page := range slices.Sorted(maps.Keys(total.Pages)) {
		fill := total.Pages[page]
		for _, field := range slices.Sorted(maps.Keys(fill.Filled)) {
			if empty := fill.Items - fill.Filled[field]; float64(empty) >= emptyShare*float64(fill.Items) {
				where := strings.TrimPrefix(page+"."+field, ".")
				lines = append(lines, fmt.Sprintf("%s: empty in %s of %s%s", where, humanize.Comma(empty), plural(fill.Items, "item"), why[field]))
			}
		}
	}
	if extra := len(lines) - maxFieldLines; extra > 0 {
		lines = append(lines[:maxFieldLines], fmt.Sprintf("and %d more", extra))
	}
	return lines
}

func plural(number int64, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return humanize.Comma(number) + " " + noun + "s"
}
