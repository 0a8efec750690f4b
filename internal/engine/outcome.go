package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// maxOutcomeBytes bounds the links and items of one page.
const maxOutcomeBytes = 2 * extract.MaxPageBytes

// An outcomeBuilder turns a task's last visit into what a commit stores.
type outcomeBuilder struct {
	extractor *extract.Extractor
	scope     *scope
	secrets   *secret.Set
	batch     *state.Record
	files     *fileFetcher
	novelty   *state.Novelty
}

// build takes the visit and what ended it, which is nil if it has a result. It
// returns an error only if that ends the whole crawl.
func (b *outcomeBuilder) build(ctx context.Context, v *visit, cause error) (o *state.Outcome, err error) {
	cause = b.rescue(ctx, v, cause)
	o = newOutcome(v, extensions.OutcomeDone)
	skip, skipped := errors.AsType[download.SkipError](cause)
	switch {
	case cause == nil && v.result.Empty:
		o.End = extensions.OutcomeSkipped
		o.Cause = extract.EmptyPage
		o.Notes = v.result.Notes
		o.Task.Empty = true
		spider.CountAll(ctx, v.result.Counters)
	case cause == nil:
		o.Unchanged = v.unchanged
		o.Cache = v.toCache
		spider.CountAll(ctx, v.result.Counters)
		cause = b.addResult(ctx, v, o, v.result)
	case skipped:
		o.End = extensions.OutcomeSkipped
		o.Cause = string(skip)
		cause = b.addResult(ctx, v, o, v.remains())
	case errors.Is(cause, spider.ErrGone):
		o.End = extensions.OutcomeGone
		cause = b.addResult(ctx, v, o, v.remains())
	}
	if crawlEnder(cause) != nil {
		return nil, cause
	}
	if lacking, ok := errors.AsType[fileError](cause); ok {
		// The items are stored without the file, and a retry replaces them.
		o.End = extensions.OutcomeFailed
		o.Cause = b.storable(lacking.Error())
		o.Unchanged = false
		o.Cache = nil
	} else if cause != nil {
		if o, err = b.failure(ctx, v, cause); err != nil {
			return nil, err
		}
	}
	b.setSource(o)
	o.Counters = v.task.counters.Counts()
	o.Size += state.SignalBytes + len(o.Task.URL) + len(o.Task.Fields) + len(o.Cause) + state.CounterBytes*len(o.Counters)
	return o, nil
}

func newOutcome(v *visit, end extensions.Outcome) *state.Outcome {
	return &state.Outcome{
		Task: v.task.Task, End: end, Attempts: v.task.attempts + v.task.excused, URL: v.url, Response: v.response, KeptAt: v.keptAt,
	}
}

// rescue lets an extract.Rescuer make something of a visit that has no result. It returns what then ends the visit.
func (b *outcomeBuilder) rescue(ctx context.Context, v *visit, cause error) error {
	if cause == nil || !b.extractor.HasRescuer() || v.task.Invalid != "" {
		return cause
	}
	result, isRescued, err := b.extractor.Rescue(ctx, v.task.Task, v.refused, cause)
	switch {
	case err != nil:
		return err
	case isRescued:
		v.result = result
		v.toCache = &state.CachedPage{Links: result.Tasks}
		return nil
	default:
		v.salvaged = &result
		return cause
	}
}

// addResult adds a result's links, items and notes to the outcome. With a fileError it has added all but that file.
func (b *outcomeBuilder) addResult(ctx context.Context, v *visit, o *state.Outcome, result spider.Result) error {
	links, err := b.endPaging(ctx, o, result)
	if err != nil {
		return err
	}
	unfollowed, err := b.scope.sortLinks(ctx, o, links)
	if err != nil {
		return err
	}
	items, fileNotes, fileErr := b.files.fill(ctx, v, append(slices.Clip(result.Items), unfollowed...))
	if crawlEnder(fileErr) != nil {
		return fileErr
	}
	if o.Items, err = b.extractor.Items(ctx, o.Task, o.URL, items); err != nil {
		return err
	}
	for i := range o.Items {
		o.Size += state.SignalBytes + len(o.Items[i].Fields)
	}
	if o.Size > maxOutcomeBytes {
		return state.TooLarge("the page's links and items", o.Size, maxOutcomeBytes)
	}
	o.Notes = append(slices.Clip(result.Notes), fileNotes...)
	if b.batch.Incremental {
		o.LinkedRules = linkedRules(result.Tasks)
	}
	return fileErr
}

// endPaging returns a result's links, without those that page on only for something new if it has nothing new.
func (b *outcomeBuilder) endPaging(ctx context.Context, o *state.Outcome, result spider.Result) ([]spider.Task, error) {
	pagesOn := func(link spider.Task) bool { return link.UntilSeen }
	// A reparse must reach all that is kept.
	if !b.batch.Incremental || b.batch.Full || !o.KeptAt.IsZero() || !slices.ContainsFunc(result.Tasks, pagesOn) {
		return result.Tasks, nil
	}
	others := slices.DeleteFunc(slices.Clone(result.Tasks), pagesOn)
	var requests []store.RequestID
	for i := range others {
		if _, isInScope := isNear(o.Task, o.URL, others[i].URL, b.files.job.AllowHosts); isInScope {
			requests = append(requests, state.RequestID(&others[i]))
		}
	}
	hasNew, err := b.novelty.HasNew(ctx, requests, b.extractor.IDs(o.Task, o.URL, result.Items))
	if err != nil {
		return nil, storeError{err}
	}
	if hasNew {
		return result.Tasks, nil
	}
	o.HasLinks = true
	return others, nil
}

func linkedRules(links []spider.Task) (rules []string) {
	for i := range links {
		if !slices.Contains(rules, links[i].Page) {
			rules = append(rules, links[i].Page)
		}
	}
	return rules
}

// failure returns the outcome of a failed task, with what the spider's failure hook gives for it.
func (b *outcomeBuilder) failure(ctx context.Context, v *visit, cause error) (*state.Outcome, error) {
	failed := newOutcome(v, extensions.OutcomeFailed)
	_, failed.SpiderError = errors.AsType[extract.ParseError](cause)
	text := cause.Error()
	if task := v.task; task.Row != "" && task.Invalid != "" {
		text = task.Row + ": " + text
	}
	failed.Cause = b.storable(text)

	result, handled, err := b.extractor.HandleFailure(ctx, failed.Task, failed.URL, failed.Cause)
	if v.salvaged != nil {
		result = *v.salvaged
	} else if !handled {
		return failed, nil
	}
	withResult := *failed
	if err == nil {
		err = b.addResult(ctx, v, &withResult, result)
	}
	switch {
	case err == nil:
		return &withResult, nil
	case crawlEnder(err) != nil:
		return nil, err
	}
	failed.Cause = b.storable(text + "; then the spider's failure hook failed: " + err.Error())
	return failed, nil
}

func (b *outcomeBuilder) storable(text string) string {
	return state.Clip(b.secrets.Mask(text), state.MaxErrorText)
}

// setSource labels the task by its own fields or, failing that, like its first item.
func (b *outcomeBuilder) setSource(o *state.Outcome) {
	o.Source = b.extractor.Source("", o.URL, o.Task.Fields)
	if o.Source == b.extractor.DefaultSource() && len(o.Items) > 0 {
		o.Source = o.Items[0].Source
	}
	if o.Response != nil {
		o.Response.Source = o.Source
		o.Response.Unchanged = o.Unchanged
	}
}
