package problem

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// The causes of a batch's trouble are what its tasks and fields tell.
type causes struct {
	// failure is the commonest error of its tasks.
	failure string
	// emptyFields are those that most of its pages lacked, as "rule.field".
	emptyFields []string
	// drop is the commonest reason for which it dropped items.
	drop string
}

// taskSpecifics matches the parts of an error that differ from task to task: URLs,
// local socket addresses and long numbers.
var taskSpecifics = lazyregexp.New(`https?://\S+|[\d.]+:\d+->|\b\d{4,}\b`)

// CauseOf returns what a task's error has in common with those of its kind.
func CauseOf(failure string) string {
	line, _, _ := strings.Cut(failure, "\n")
	return taskSpecifics.ReplaceAllString(line, "…")
}

func commonest(counts map[string]int64) string {
	if len(counts) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
}

func readCauses(ctx context.Context, store batch.Store, r *batch.Record) (c causes, err error) {
	const looked = 200
	counts := map[string]int64{}
	examples := map[string]string{}
	seen := 0
	for failure, err := range batch.Failures(ctx, store, r.Number) {
		if err != nil {
			return c, err
		}
		counts[CauseOf(failure.Error)]++
		examples[CauseOf(failure.Error)] = failure.Error
		seen++
		if seen == looked {
			break
		}
	}
	c.failure = examples[commonest(counts)]
	if r.State != batch.Held {
		return c, nil
	}
	_, total, err := state.Tallies(ctx, store, r.Number)
	if err != nil {
		return c, err
	}
	c.drop = commonest(total.Drops)
	notes, err := state.Notes(ctx, store, r.Number)
	for _, note := range notes {
		name := note.Page + "." + note.Field
		isMostPages := 3*note.Pages >= r.Counts.Done+r.EmptyPages
		if (isMostPages || strings.Contains(strings.Join(r.FailedChecks, " "), name)) && !slices.Contains(c.emptyFields, name) {
			c.emptyFields = append(c.emptyFields, name)
		}
	}
	return c, err
}

// failureKinds say what an error means, and what is to be done before a retry.
var failureKinds = []struct {
	pattern         *lazyregexp.Regexp
	meaning, remedy string
}{
	{lazyregexp.New(`(?i)proxy`), "the proxy fails", "Check the proxies"},
	{lazyregexp.New(`(?i)HTTP (401|403|407|412|418|429|451)|captcha|\bban`), "the site refuses the crawler",
		"Lower rate, or check the headers and the login"},
	{lazyregexp.New(`(?i)HTTP 5\d\d|maintenance`), "the site is out of order", "Wait until it is back"},
	{lazyregexp.New(`(?i)refused|no such host|time(d )?out|unreachable|reset|EOF`), "the site cannot be reached", "Wait until it is back"},
	{lazyregexp.New(`(?i)certificate|tls`), "the site's TLS is not accepted", "Check its certificate, or set tls"},
	{lazyregexp.New(`expect`), "the pages are not what the rule expects", "See with `recrawl try` what the site shows"},
}

// explainFailures says in words why tasks failed, and advises the problem.
func (c causes) explainFailures(p *Problem, r *batch.Record) string {
	counted := fmt.Sprintf("%s of %s tasks failed", humanize.Comma(r.Counts.Failed), humanize.Comma(r.Counts.Finished()))
	p.advise("failed")
	for _, kind := range failureKinds {
		if !kind.pattern.MatchString(c.failure) {
			continue
		}
		if r.State != batch.Running {
			p.advise("retry")
			p.NextStep = kind.remedy + ", then: " + p.NextStep
		}
		return fmt.Sprintf("%s. %s, mostly with: %s", kind.meaning, counted, sentence(c.failure))
	}
	return fmt.Sprintf("%s, mostly with: %s", counted, sentence(c.failure))
}

// explainHeld says why a batch is held, and advises the problem.
func (c causes) explainHeld(p *Problem, r *batch.Record, hasRules bool) string {
	finished := r.Counts.Finished()
	mend := "try"
	if hasRules && r.Baseline != 0 {
		mend = "repair"
	}
	p.advise(mend)
	if !hasRules {
		p.NextStep = "Mend the plugin, then: recrawl reparse " + p.Spider
	}
	counted := func(count int64, what string) string {
		return fmt.Sprintf("%s of %s pages %s", humanize.Comma(count), humanize.Comma(finished), what)
	}
	switch {
	case failsTooOften(r, defaultFailureRate):
		return c.explainFailures(p, r)
	case 2*r.EmptyPages > finished:
		p.NextStep = fmt.Sprintf("If the site was down, as for maintenance: recrawl run %s. If it has changed: %s", p.Spider, p.NextStep)
		return counted(r.EmptyPages, "show nothing that the rules look for.")
	case 2*r.Counts.Gone > finished:
		p.advise("try")
		p.NextStep = "Check the tasks' URLs, with: " + p.NextStep
		return counted(r.Counts.Gone, "are gone (HTTP 404 or 410).")
	case 2*r.Counts.Skipped > finished:
		p.advise("try")
		return counted(r.Counts.Skipped, "are forbidden by robots.txt or a plugin.")
	case len(c.emptyFields) > 0:
		return "the pages give nothing for " + listNamesOf(c.emptyFields) + "."
	case r.Counts.Dropped > r.Counts.Items:
		return fmt.Sprintf("%s items were dropped, mostly for: %s", humanize.Comma(r.Counts.Dropped), sentence(c.drop))
	default:
		p.NextStep = fmt.Sprintf("If `recrawl diff %[1]s` is right: recrawl accept %[1]s. If not: %s", p.Spider, p.NextStep)
		return "it differs too much from the batch before."
	}
}

func listNamesOf(fields []string) string {
	const shown = 4
	if len(fields) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(fields[:shown], ", "), len(fields)-shown)
	}
	return strings.Join(fields, ", ")
}

// LossByAccepting says what becomes of the data if a held batch is made done.
func LossByAccepting(r *batch.Record) string {
	text := fmt.Sprintf("Batch %d of %s has %s items. Exports and sinks will take them as they are",
		r.Number, r.Spider, humanize.Comma(r.Counts.Items))
	if r.Removed > 0 {
		text += fmt.Sprintf(", and lose the %s items of batch %d that it lacks", humanize.Comma(r.Removed), r.Baseline)
	}
	return text + ". This cannot be undone."
}
