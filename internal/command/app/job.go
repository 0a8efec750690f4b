package app

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
)

// HooksSubscriber is the name under which on_done and on_failed read the journal.
const HooksSubscriber = "tasks.sql"

// sourcePoll is how often the hooks check whether the task source has been read.
const sourcePoll = 100 * time.Millisecond

// Job returns a spider ready to run, with all of its plugins started.
func (a *App) Job(ctx context.Context, name string) (*batch.Job, error) {
	a.worked.Store(name, true)
	s, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	job, err := a.job(ctx, s, true)
	if err != nil {
		return nil, err
	}
	job.Keeper = a.keeper
	return job, nil
}

// HasWorkedOn reports whether Job has been called for a spider.
func (a *App) HasWorkedOn(name string) bool {
	_, worked := a.worked.Load(name)
	return worked
}

// TrialJob returns a job for engine.Try. It leaves out the shipped plugins, because
// those only observe.
func (a *App) TrialJob(ctx context.Context, s *config.Spider) (*batch.Job, error) {
	return a.job(ctx, s, false)
}

func (a *App) job(ctx context.Context, s *config.Spider, withShippedPlugins bool) (_ *batch.Job, err error) {
	job := *s.Job
	job.RenamedFrom = s.RenamedFrom
	job.Log = a.Log.With().Str("spider", s.Name).Logger()
	job.Subscribers = map[string]extensions.Subscriber{}
	for _, p := range a.Config.Plugins {
		isShipped := p.Use != ""
		if !p.Serves(s.Name) || (isShipped && !withShippedPlugins) || p.Use == config.ScrapyPlugin {
			continue
		}
		running, err := a.Plugin(ctx, p)
		if err != nil {
			return nil, err
		}
		if p.Use != config.NotifyPlugin {
			attachPlugin(&job, p.Name, running)
		}
	}
	if s.Tasks != nil && s.Tasks.Hooks != nil {
		hooks := *s.Tasks.Hooks
		hooks.AwaitSource = func(ctx context.Context) error { return a.awaitSource(ctx, s.Name) }
		job.Subscribers[HooksSubscriber] = &hooks
	}
	job.Browser, err = a.browser(s)
	if err != nil {
		return nil, err
	}
	if a.isScrapy(s) {
		return &job, a.attachScrapy(ctx, &job, s, !withShippedPlugins)
	}
	job.Spider, err = a.spider(ctx, s)
	return &job, err
}

// attachPlugin adds a plugin to the job in each role that it plays.
func attachPlugin(job *batch.Job, name string, plugin *pluginhost.Plugin) {
	if plugin.Plays(pluginhost.Signals) {
		job.Subscribers[name] = plugin
	}
	if plugin.Plays(pluginhost.Items) {
		job.Pipeline = append(job.Pipeline, plugin)
	}
	if plugin.Plays(pluginhost.Requests) {
		job.Middleware = append(job.Middleware, plugin)
	}
}

// browser returns the browser that all spiders share, without starting it. It fails
// if the spider's rules render pages and Chromium cannot be found.
func (a *App) browser(s *config.Spider) (batch.Browser, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.chromium == nil {
		a.chromium = chromium.New(a.Config.Browser)
		a.closers = append(a.closers, a.chromium.Close)
	}
	if s.Rules.Renders() {
		if _, err := a.chromium.Path(); err != nil {
			return nil, causedError{err, CauseBrowser}
		}
	}
	return a.chromium, nil
}

// awaitSource waits until the spider's newest batch has read all of its task source, or has ended.
func (a *App) awaitSource(ctx context.Context, name string) error {
	store, err := a.Store(ctx, name)
	if err != nil {
		return err
	}
	for {
		newest, err := batch.Find(ctx, store, batch.Newest)
		if err != nil || newest.SourceDone || newest.State != batch.Running {
			return err
		}
		if err := duration.Sleep(ctx, sourcePoll); err != nil {
			return err
		}
	}
}
