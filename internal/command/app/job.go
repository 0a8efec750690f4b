package app

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
)

// HooksSubscriber is the name under which on_done and on_failed read the journal.
const HooksSubscriber = "tasks.sql"

// Job returns a spider ready to run, with all of its plugins started.
func (a *App) Job(ctx context.Context, name string) (*batch.Job, error) {
	s, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	return a.job(ctx, s, true)
}

// TrialJob is Job for engine.Try, without the shipped plugins: those only observe.
func (a *App) TrialJob(ctx context.Context, s *config.Spider) (*batch.Job, error) {
	return a.job(ctx, s, false)
}

func (a *App) job(ctx context.Context, s *config.Spider, observed bool) (_ *batch.Job, err error) {
	name, job := s.Name, *s.Job
	job.Log, job.Subscribers = a.Log.With().Str("spider", name).Logger(), map[string]extensions.Subscriber{}
	for _, p := range a.Config.Plugins {
		if !p.Serves(name) || p.Use != "" && !observed {
			continue
		}
		running, err := a.Plugin(ctx, p)
		if err != nil {
			return nil, err
		}
		if running.Plays(pluginhost.Signals) {
			job.Subscribers[p.Name] = running
		}
		if running.Plays(pluginhost.Items) {
			job.Pipeline = append(job.Pipeline, running)
		}
		if running.Plays(pluginhost.Requests) {
			job.Middleware = append(job.Middleware, running)
		}
	}
	if s.Tasks != nil && s.Tasks.Hooks != nil {
		hooks := *s.Tasks.Hooks
		hooks.AwaitSource = func(ctx context.Context) error { return a.awaitSource(ctx, name) }
		job.Subscribers[HooksSubscriber] = &hooks
	}
	if job.Browser, err = a.browser(s); err != nil {
		return nil, err
	}
	job.Spider, err = a.spider(ctx, s)
	return &job, err
}

// browser starts nothing. It fails early for rules that are sure to need one.
func (a *App) browser(s *config.Spider) (batch.Browser, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.chromium == nil {
		a.chromium = chromium.New(a.Config.Browser)
		a.closers = append(a.closers, a.chromium.Close)
	}
	if s.Rules.Renders() {
		if _, err := a.chromium.Path(); err != nil {
			return nil, err
		}
	}
	return a.chromium, nil
}

func (a *App) awaitSource(ctx context.Context, name string) error {
	store, err := a.Store(ctx, name)
	for err == nil {
		var newest batch.Record
		if newest, err = batch.Find(ctx, store, batch.Newest); newest.SourceDone {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
