package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// An outcome is all that a commit stores for one task.
type outcome struct {
	task     *task
	end      extensions.Outcome
	cause    string
	badParse bool
	url      string // after redirects
	source   string

	response  *extensions.Response
	unchanged bool
	memory    *memory // to store
	items     []scraped
	notes     []spider.Note

	hasLinks  bool
	links     []TaskRow // without those that the batch is known to have
	parked    *TaskRow
	linksLeft int64
	leftHost  string

	size int
}

// conclude turns the visit's result, or what ended it, into an outcome. It
// returns nil if the run is ending.
func (v *visit) conclude(ctx context.Context, cause error) *outcome {
	t := v.task
	o := &outcome{task: t, end: extensions.OutcomeDone, url: v.url, response: v.response}
	skip, skipped := errors.AsType[skipError](cause)
	switch {
	case cause == nil:
		o.unchanged, o.memory = v.unchanged, v.memory
		cause = v.keep(ctx, o, v.result)
	case skipped:
		o.end, o.cause = extensions.OutcomeSkipped, string(skip)
		cause = v.keep(ctx, o, partialResult(t))
	case errors.Is(cause, spider.ErrGone):
		o.end = extensions.OutcomeGone
		cause = v.keep(ctx, o, partialResult(t))
	}
	if cause != nil && !v.abandons(ctx, cause) {
		o = v.failure(ctx, cause)
	}
	if ctx.Err() != nil {
		return nil
	}

	if o.source = v.label("", o.url, t.Task.Fields); len(o.items) > 0 && o.source == v.record.Spider {
		o.source = o.items[0].source
	}
	if o.response != nil {
		o.response.Source, o.response.Unchanged = o.source, o.unchanged
	}
	o.size += signalBytes + len(t.Task.URL) + len(t.Task.Fields) + len(o.cause)
	return o
}

func partialResult(t *task) (result spider.Result) {
	if t.Task.Partial != nil {
		result.Items = []spider.Item{*t.Task.Partial}
	}
	return result
}

// keep adds a result's links and items to the outcome.
func (v *visit) keep(ctx context.Context, o *outcome, result spider.Result) error {
	orphans, err := v.follow(ctx, o, result.Tasks)
	if err != nil {
		return err
	}
	if o.items, err = v.scrape(ctx, v.task, o.url, append(slices.Clip(result.Items), orphans...)); err != nil {
		return err
	}
	for i := range o.items {
		o.size += signalBytes + len(o.items[i].fields)
	}
	if o.size > 2*maxPageBytes {
		return tooLarge("the page's links and items", o.size, 2*maxPageBytes)
	}
	o.notes = result.Notes
	return nil
}

func (v *visit) failure(ctx context.Context, cause error) *outcome {
	t := v.task
	failed := outcome{task: t, end: extensions.OutcomeFailed, url: v.url, response: v.response, cause: cause.Error()}
	if t.Task.Row != "" && t.Task.Invalid != "" {
		failed.cause = t.Task.Row + ": " + failed.cause
	}
	failed.cause = clip(v.secrets.Mask(failed.cause), maxErrorText)
	_, failed.badParse = errors.AsType[parseError](cause)

	handler, ok := v.job.Spider.(spider.FailureHandler)
	if !ok || t.Parked != nil || t.Task.Invalid != "" {
		return &failed
	}
	handled := failed
	var result spider.Result
	err := v.extension(ctx, func() (err error) {
		result, err = handler.Failed(ctx, t.Task, failed.cause)
		return err
	})
	if err == nil {
		err = v.keep(ctx, &handled, v.tidy(t, v.url, result))
	}
	if err != nil && !v.abandons(ctx, err) {
		failed.cause = clip(failed.cause+"; then the spider's failure hook failed: "+v.secrets.Mask(err.Error()), maxErrorText)
		return &failed
	}
	return &handled
}
