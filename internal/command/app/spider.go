package app

import (
	"context"
	"fmt"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/spider"
)

// A ruled spider reads pages by the config's rules, and a coded one by a plugin.
// With a login, each is a spider.Authenticator too.
type (
	ruled struct {
		*rules.Rules
		firstTasks
	}
	coded struct {
		*pluginhost.Plugin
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
	if !code.Plays(pluginhost.Spider) {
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
