package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// emptyShare is the share of a rule's items that must lack a field for the summary to name it.
	emptyShare = 0.2
	// A summary lists at most so many field problems, and so many reasons for dropped items.
	maxFieldLines  = 12
	maxDropReasons = 3
	// elapsedPrecision is what a batch's running time is rounded to.
	elapsedPrecision = 10 * time.Millisecond
)

// summarize prints how a batch ended, what it counted, and what went wrong.
func (s *session) summarize(ctx context.Context, store batch.Store, summary *batch.Summary) error {
	r := &summary.Record
	bySource, total, err := state.Tallies(ctx, store, r.Number)
	if err != nil {
		return err
	}
	notes, err := state.Notes(ctx, store, r.Number)
	if err != nil {
		return err
	}
	firstName, err := state.FirstName(ctx, store)
	if err != nil {
		return err
	}

	s.printf("%s", headline(r))
	for _, check := range r.FailedChecks {
		s.printf("  check   %s", check)
	}
	s.printf("  pages   %s", pagesLine(r))
	s.printf("  items   %s", itemsLine(r, total))
	if r.LinksLeft > 0 {
		s.printf("  links   %s", linksLine(r))
	}
	s.warnOfUnfilledSource(r, firstName, bySource[firstName])
	for _, line := range fieldLines(r, total, notes, emptyShare) {
		s.printf("  field   %s", line)
	}
	if r.EmptyPages > 0 {
		s.printf("  empty   no selector matched on %s; they count as skipped, and give no item", plural(r.EmptyPages, "page"))
	}
	if r.GivenUp > 0 {
		s.printf("  lost    %s gave no result in %d batches, and no later batch takes them over", plural(r.GivenUp, "task"), state.MaxCarries+1)
	}
	if r.Counts.Skipped > r.EmptyPages && r.Counts.Done == 0 {
		s.printf("  skipped robots.txt or a plugin forbids them; `%s` says which", s.suggest("try %s", r.Spider))
	}
	for failure, err := range batch.Failures(ctx, store, r.Number) {
		if err != nil {
			return err
		}
		s.printf("  failed  %s: %s", failure.URL, firstLine(failure.Error))
		break // One example is enough.
	}
	for _, lag := range summary.Lagging {
		s.printf("  behind  %s is behind by %s signals, and will catch up next time: %s",
			lag.Name, humanize.Comma(lag.Behind), firstLine(lag.Cause.Error()))
	}
	return s.printRejections(ctx, r.Spider)
}

// warnOfUnfilledSource warns if the spider's source is a template that no item could
// fill. Such items count under the spider's first name, whose tally is fallback.
func (s *session) warnOfUnfilledSource(r *batch.Record, firstName string, fallback *state.Tally) {
	allFellBack := r.Counts.Items > 0 && fallback != nil && fallback.Items == r.Counts.Items
	if !allFellBack {
		return
	}
	spider, _ := s.app.Config.Spider(r.Spider) // It has just run, so it exists.
	if source := spider.Job.Source; strings.Contains(source, "{") {
		s.printf("  source  %q has no value for any item, so all count under %s; is the name that of a field?", source, firstName)
	}
}

func pagesLine(r *batch.Record) string {
	c := r.Counts
	line := humanize.Comma(c.Done) + " done"
	line += countsInParentheses(count{c.UnchangedPages, "unchanged"}, count{r.KeptPages, "from kept pages"})
	line += moreCounts(count{c.Gone, "gone"}, count{c.Skipped, "skipped"}, count{c.Failed, "failed"}, count{r.Unfinished(), "unfinished"})
	return line
}

func linksLine(r *batch.Record) string {
	return fmt.Sprintf("%s left, to other hosts such as %s; allow_hosts follows them", humanize.Comma(r.LinksLeft), r.LeftHost)
}

func itemsLine(r *batch.Record, total *state.Tally) string {
	c := r.Counts
	line := humanize.Comma(c.Items) + " stored"
	if r.Baseline != 0 {
		line += countsInParentheses(count{c.Added, "added"}, count{c.Changed, "changed"})
	}
	line += moreCounts(count{r.Removed, "removed"}, count{r.Unknown, "unknown"}, count{c.Dropped, "dropped"})
	line += countsInParentheses(topDrops(total)...)
	return line
}

func headline(r *batch.Record) string {
	name := fmt.Sprintf("Batch %d of %s", r.Number, r.Spider)
	took := r.Elapsed.Round(elapsedPrecision)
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

// A nextStep is a command that the summary suggests.
type nextStep struct {
	command string // This is a format that takes the spider's name.
	purpose string
}

// canRepair reports whether there are rules to mend, and an earlier batch to mend them by.
func (s *session) canRepair(r *batch.Record) bool {
	spider, _ := s.app.Config.Spider(r.Spider) // It has just run, so it exists.
	return r.Baseline != 0 && spider.Plugin == ""
}

func (s *session) nextSteps(r *batch.Record) (steps []nextStep) {
	addIf := func(applies bool, command, purpose string) {
		if applies {
			steps = append(steps, nextStep{command, purpose})
		}
	}
	running := r.State == batch.Running
	done := r.State == batch.Done
	held := r.State == batch.Held
	hasFailures := r.Counts.Failed > 0
	canRetry := r.State == batch.Stopped || (hasFailures && !running)

	addIf(running, "run %s", "resume it")
	addIf(done, "export %[1]s -o %[1]s.csv", "the items")
	addIf(held && s.canRepair(r), "repair %s", "find rules that give the earlier values again")
	addIf(held && !hasFailures, "try %s", "see what a page gives")
	addIf(held, "reparse %s", "read the kept pages again, once the rules are mended")
	addIf(r.Baseline != 0 && (done || held), "diff %s", "what changed")
	addIf(hasFailures, "failed %s", "each failure")
	addIf(canRetry, "retry %s", "run the failed and unfinished tasks")
	addIf(held, "accept %s", "make it done all the same")
	addIf(done, "report --spider %s", "items per source and day")
	return steps
}

// A count is a number and what it counts, such as "3 failed".
type count struct {
	number int64
	what   string
}

// moreCounts lists the counts that are not 0, each after a comma.
func moreCounts(counts ...count) (text string) {
	for _, c := range counts {
		if c.number != 0 {
			text += ", " + humanize.Comma(c.number) + " " + c.what
		}
	}
	return text
}

// countsInParentheses lists the counts that are not 0, as in " (2 added, 1 changed)".
func countsInParentheses(counts ...count) string {
	if text := moreCounts(counts...); text != "" {
		return " (" + strings.TrimPrefix(text, ", ") + ")"
	}
	return ""
}

// topDrops returns the commonest reasons for which items were dropped.
func topDrops(total *state.Tally) (drops []count) {
	for reason, number := range total.Drops {
		drops = append(drops, count{number, "× " + reason})
	}
	slices.SortFunc(drops, func(a, b count) int { return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(a.what, b.what)) })
	return drops[:min(len(drops), maxDropReasons)]
}

func plural(number int64, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return humanize.Comma(number) + " " + noun + "s"
}
