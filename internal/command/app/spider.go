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

// A startFunc adds the first tasks of a batch to the queue.
type startFunc func(context.Context, spider.Queue) error

// A ruleSpider parses pages by the config's rules.
type ruleSpider struct {
	*rules.Rules
	start startFunc
}

func (s ruleSpider) Start(ctx context.Context, queue spider.Queue) error { return s.start(ctx, queue) }

// A pluginSpider has a plugin parse its pages.
type pluginSpider struct {
	*pluginhost.Plugin
	start startFunc
}

func (s pluginSpider) Start(ctx context.Context, queue spider.Queue) error {
	return s.start(ctx, queue)
}

// The engine logs in only for a spider that is a spider.Authenticator, so a spider
// with a login needs a type of its own.
type (
	ruleSpiderWithLogin struct {
		ruleSpider
		spider.Authenticator
	}
	pluginSpiderWithLogin struct {
		pluginSpider
		spider.Authenticator
	}
)

// spider joins a spider's task source, its parser and its login.
func (a *App) spider(ctx context.Context, s *config.Spider) (spider.Spider, error) {
	if s.Plugin != "" {
		return a.spiderFromPlugin(ctx, s)
	}
	base := ruleSpider{s.Rules, a.startFromSource(s.Tasks)}
	if s.Login != nil {
		return ruleSpiderWithLogin{base, s.Login}, nil
	}
	return base, nil
}

func (a *App) spiderFromPlugin(ctx context.Context, s *config.Spider) (spider.Spider, error) {
	plugin, err := a.Plugin(ctx, a.Config.Plugin(s.Plugin))
	if err != nil {
		return nil, err
	}
	if !plugin.Plays(pluginhost.Spider) {
		problem := fmt.Sprintf("spider %s: the plugin %s has no parse method; it plays %v", s.Name, s.Plugin, plugin.Roles())
		return nil, &config.Error{Problems: []string{problem}}
	}
	base := pluginSpider{plugin, a.startFromSource(s.Tasks)}
	if base.start == nil {
		base.start = plugin.Start
	}
	if s.Login != nil {
		return pluginSpiderWithLogin{base, s.Login}, nil
	}
	return base, nil
}

// startFromSource returns nil for a spider that has no task source.
func (a *App) startFromSource(tasks *source.Tasks) startFunc {
	switch {
	case tasks == nil:
		return nil
	case tasks.Upstream != "":
		return a.startFromUpstream(tasks)
	default:
		return tasks.Start
	}
}

// startFromUpstream takes the tasks from the items of another spider.
func (a *App) startFromUpstream(tasks *source.Tasks) startFunc {
	return func(ctx context.Context, queue spider.Queue) error {
		if a.sampling {
			return a.sampleUpstream(ctx, tasks, queue)
		}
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
