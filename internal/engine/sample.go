package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A SampleFunc is given each page's outcome, and those of its items that a batch would store.
type SampleFunc func(o *state.Outcome, kept []state.ScrapedItem) error

// A sampler crawls a few pages one after another, with no store. It goes deep first, so
// that it reaches the items of a list before it turns to the next list.
type sampler struct {
	*trier
	sample *state.Sample
	// stack has the tasks that are left, with the next one last.
	stack      []*state.Task
	seen       map[store.TaskID]bool
	firstHosts map[string]fetch.Trust
}

// Sample crawls up to so many pages of the named spider. It stores and signals nothing, and takes
// nothing off a queue. After an error the sample holds what was counted by then.
func Sample(ctx context.Context, name string, job *Job, pages int, each SampleFunc) (*state.Sample, error) {
	sample := state.NewSample(name)
	started := time.Now()
	defer func() { sample.Record.Elapsed = time.Since(started) }()
	ctx = template.WithOpened(ctx, started)
	t, err := newTrier(name, job)
	if err != nil {
		return sample, err
	}
	defer t.downloader.Close()
	if err := t.downloader.EnsureLogin(ctx); err != nil {
		return sample, err
	}
	s := &sampler{trier: t, sample: sample, seen: map[store.TaskID]bool{}, firstHosts: map[string]fetch.Trust{}}
	if err := s.seed(ctx, pages); err != nil {
		return sample, err
	}
	for left := pages; left > 0 && len(s.stack) > 0; left-- {
		outcome, err := s.visit(ctx, s.pop())
		if err != nil {
			return sample, err
		}
		if err := each(outcome, sample.Add(outcome)); err != nil {
			return sample, err
		}
	}
	return sample, nil
}

// seed reads no more first tasks than could be visited.
func (s *sampler) seed(ctx context.Context, limit int) error {
	given, err := s.firstTasks(ctx, limit)
	if err != nil {
		return err
	}
	var tasks []*state.Task
	for _, first := range given {
		task, _ := state.NewFirstTask(first, s.secrets)
		if task.Invalid == "" {
			s.firstHosts[spider.Host(task.URL)] |= task.Trust
		}
		tasks = append(tasks, task)
	}
	s.push(tasks)
	return nil
}

// push adds the tasks that are new, to be visited next and in their order.
func (s *sampler) push(tasks []*state.Task) {
	bottom := len(s.stack)
	for _, task := range tasks {
		if !s.seen[task.ID] {
			s.seen[task.ID] = true
			s.stack = append(s.stack, task)
		}
	}
	slices.Reverse(s.stack[bottom:])
}

func (s *sampler) pop() *state.Task {
	last := len(s.stack) - 1
	task := s.stack[last]
	s.stack = s.stack[:last]
	return task
}

// visit ends a task as a batch would. It returns an error only if that ends the whole sample.
func (s *sampler) visit(ctx context.Context, task *state.Task) (*state.Outcome, error) {
	o := &state.Outcome{Task: task, End: extensions.OutcomeDone, URL: task.URL}
	result, cause := s.readWithRetries(ctx, o)
	o.Notes = result.Notes
	skip, skipped := errors.AsType[download.SkipError](cause)
	switch {
	case cause == nil && result.Empty:
		o.End = extensions.OutcomeSkipped
		o.Cause = extract.EmptyPage
		task.Empty = true
	case cause == nil:
		cause = s.addResult(ctx, o, result)
	case skipped:
		o.End = extensions.OutcomeSkipped
		o.Cause = string(skip)
		cause = s.addResult(ctx, o, partialResult(task))
	case errors.Is(cause, spider.ErrGone):
		o.End = extensions.OutcomeGone
		o.Cause = cause.Error()
		cause = s.addResult(ctx, o, partialResult(task))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := crawlEnder(cause); err != nil {
		return nil, err
	}
	if cause != nil {
		o.End = extensions.OutcomeFailed
		o.Cause = s.secrets.Mask(cause.Error())
	}
	return o, nil
}

func (s *sampler) readWithRetries(ctx context.Context, o *state.Outcome) (spider.Result, error) {
	if o.Task.Invalid != "" {
		return spider.Result{}, errors.New(strings.TrimPrefix(o.Task.Row+": "+o.Task.Invalid, ": "))
	}
	if preparer, ok := s.job.Spider.(spider.Preparer); ok {
		preparer.Prepare(&o.Task.Task)
	}
	for {
		o.Attempts++
		result, err := s.readOnce(ctx, o)
		if !mayPass(err) || crawlEnder(err) != nil || o.Attempts > s.job.Retries {
			return result, err
		}
		if err := duration.Sleep(ctx, s.downloader.RetryDelay(o.Attempts)); err != nil {
			return result, err
		}
	}
}

func (s *sampler) readOnce(ctx context.Context, o *state.Outcome) (spider.Result, error) {
	page, err := s.fetch(ctx, o.Task)
	if err != nil {
		return spider.Result{}, err
	}
	o.URL = page.URL
	result, err := s.extractor.Parse(ctx, o.Task, page)
	if _, unreadable := errors.AsType[extract.ParseError](err); unreadable {
		return result, fetch.Permanent(err)
	}
	return result, err
}

// addResult gives the outcome its items, and stacks its links. Those to another page rule go
// first, since a link to the page's own rule is mostly the next page of a list.
func (s *sampler) addResult(ctx context.Context, o *state.Outcome, result spider.Result) (err error) {
	items := slices.Clip(result.Items)
	var deeper, alike []*state.Task
	atMaxDepth := s.job.MaxDepth > 0 && o.Task.Depth >= s.job.MaxDepth
	for _, link := range result.Tasks {
		if atMaxDepth && link.Partial == nil {
			continue
		}
		task, inScope := s.linkedTask(o, &link)
		switch {
		case !inScope:
			s.sample.Record.LinksLeft++
			s.sample.Record.LeftHost = spider.Host(link.URL)
			items = append(items, partialResult(task).Items...)
		case link.Page == o.Task.Page:
			alike = append(alike, task)
		default:
			deeper = append(deeper, task)
		}
	}
	s.push(append(deeper, alike...))
	o.Items, err = s.extractor.Items(ctx, o.Task, o.URL, items)
	return err
}

// linkedTask judges a link as scope.judge does, by the first tasks that were read.
func (s *sampler) linkedTask(o *state.Outcome, link *spider.Task) (task *state.Task, inScope bool) {
	trust, inScope := isNear(o.Task, o.URL, link.URL, s.job.AllowHosts)
	host := spider.Host(link.URL)
	firstTrust, isFirst := s.firstHosts[host]
	if isFirst && (!inScope || trust == 0) {
		scheme, _, _ := strings.Cut(o.URL, ":")
		trust = firstTrust.Across(scheme+"://"+host, link.URL)
	}
	task = &state.Task{Task: *link, ID: state.LinkID(link), Depth: o.Task.Depth + 1, Trust: trust}
	task.Referer = fetch.ShortReferer(o.URL, link)
	return task, inScope || isFirst || slices.Contains(s.job.NamedHosts, host)
}
