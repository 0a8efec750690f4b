package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/host"
	"github.com/recrawl/recrawl/internal/config"
	"github.com/recrawl/recrawl/internal/rules"
	"github.com/recrawl/recrawl/internal/source"
	"github.com/recrawl/recrawl/internal/starter"
	"github.com/recrawl/recrawl/spider"
)

// PluginCommand is the hidden command under which the binary is a shipped plugin.
const PluginCommand = "serve-plugin"

// HooksSubscriber is the name under which on_done and on_failed read the journal.
const HooksSubscriber = "tasks.sql"

// Plugin returns a running plugin of the config.
func (a *App) Plugin(ctx context.Context, p *config.Plugin) (*host.Plugin, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if running := a.plugins[p.Name]; running != nil {
		return running, nil
	}
	spec := host.Spec{
		Name: p.Name, Command: p.Command, Dir: a.Config.Dir,
		Settings: []byte(p.Settings.JSON()), Zone: a.Config.Zone, CallTimeout: p.CallTimeout,
	}
	if p.Use != "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		spec.Command = []string{self, PluginCommand, p.Use}
	} else {
		sdk, err := starter.PythonPath(a.Config.Data)
		if err != nil {
			return nil, fmt.Errorf("unpack the Python SDK: %w", err)
		}
		paths := append([]string{sdk}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
		spec.Env = []string{"PYTHONPATH=" + strings.Join(paths, string(os.PathListSeparator)), "PYTHONUNBUFFERED=1", "PYTHONUTF8=1"}
	}
	running, err := host.Start(ctx, spec, a.Log)
	if _, refused := errors.AsType[*host.SettingsError](err); refused {
		return nil, &config.Error{Problems: []string{fmt.Sprintf("%s:%d: %v", a.Config.Path, p.Line, err)}}
	} else if err != nil {
		return nil, err
	}
	a.plugins[p.Name] = running
	return running, nil
}

// Job returns a spider ready to run, with all of its plugins started.
func (a *App) Job(ctx context.Context, name string) (*batch.Job, error) {
	s, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	return a.job(ctx, s, true)
}

// TrialJob is Job for batch.Try, without the shipped plugins: those only observe.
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
		if running.Plays(host.Signals) {
			job.Subscribers[p.Name] = running
		}
		if running.Plays(host.Items) {
			job.Pipeline = append(job.Pipeline, running)
		}
		if running.Plays(host.Requests) {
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

// A ruled spider reads pages by the config's rules, and a coded one by a plugin.
// With a login, each is a spider.Authenticator too.
type (
	ruled struct {
		*rules.Rules
		firstTasks
	}
	coded struct {
		*host.Plugin
		firstTasks
	}
	firstTasks func(context.Context, spider.Queue) error
)

func (s ruled) Start(ctx context.Context, queue spider.Queue) error { return s.firstTasks(ctx, queue) }

func (s coded) Start(ctx context.Context, queue spider.Queue) error { return s.firstTasks(ctx, queue) }

func (a *App) spider(ctx context.Context, s *config.Spider) (spider.Spider, error) {
	var start firstTasks
	if s.Tasks != nil {
		start = s.Tasks.Start
		if s.Tasks.Upstream != "" {
			start = a.fromUpstream(s.Tasks)
		}
	}
	if s.Plugin == "" {
		if s.Login == nil {
			return ruled{s.Rules, start}, nil
		}
		return struct {
			ruled
			spider.Authenticator
		}{ruled{s.Rules, start}, s.Login}, nil
	}

	code, err := a.Plugin(ctx, a.Config.Plugin(s.Plugin))
	if err != nil {
		return nil, err
	}
	if !code.Plays(host.Spider) {
		return nil, &config.Error{Problems: []string{fmt.Sprintf("spider %s: the plugin %s has no parse method; it plays %v", s.Name, s.Plugin, code.Roles())}}
	}
	if start == nil {
		start = code.Start
	}
	if s.Login == nil {
		return coded{code, start}, nil
	}
	return struct {
		coded
		spider.Authenticator
	}{coded{code, start}, s.Login}, nil
}

func (a *App) fromUpstream(tasks *source.Tasks) firstTasks {
	return func(ctx context.Context, queue spider.Queue) error {
		upstream, err := a.Config.Spider(tasks.Upstream)
		if err != nil {
			return err
		}
		store, err := a.Store(ctx, upstream.Name)
		if err != nil {
			return err
		}
		return tasks.From(store, upstream.Job.Schedule).Start(ctx, queue)
	}
}
