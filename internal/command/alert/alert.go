// Package alert hands the problems and the morning message to the notify plugins, which send them.
package alert

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/plugins/notify"
)

const (
	// lookInterval is how often the problems are looked for.
	lookInterval = 5 * time.Second
	// lastLookLimit bounds the look with which a command ends.
	lastLookLimit = time.Minute
)

func notifiers(c *config.Config) []*config.Plugin {
	return slices.DeleteFunc(slices.Clone(c.Plugins), func(p *config.Plugin) bool { return p.Use != config.NotifyPlugin })
}

// Serve sends the alerts of all spiders, and the morning messages, until ctx ends. It looks for
// problems even without a plugin to send them, which keeps the finder ready for the dashboard.
func Serve(ctx context.Context, finder *problem.Finder) {
	var mornings sync.WaitGroup
	defer mornings.Wait()
	for _, p := range notifiers(finder.App().Config) {
		mornings.Go(func() { sendMornings(ctx, finder, p) })
	}
	w := &watcher{finder: finder, isWatched: func(problem.Member) bool { return true }, isServe: true}
	w.run(ctx)
}

// Accompany sends the alerts of the spiders that a command works on. Stop has a last look, and may be called again.
func Accompany(a *app.App) (stop func()) {
	if len(notifiers(a.Config)) == 0 {
		return func() {}
	}
	w := &watcher{
		finder:    problem.NewFinder(func() *app.App { return a }),
		isWatched: func(m problem.Member) bool { return a.HasWorkedOn(m.Name) },
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	return sync.OnceFunc(func() {
		cancel()
		running.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), lastLookLimit)
		defer cancel()
		w.look(ctx, true)
	})
}

// A watcher tells the plugins of the problems of some spiders.
type watcher struct {
	finder    *problem.Finder
	isWatched func(problem.Member) bool
	// isServe says that it also answers for the problems that are no spider's.
	isServe bool
	// seen has the problems of the last look.
	seen    map[string]bool
	lastErr string
}

func (w *watcher) run(ctx context.Context) {
	for duration.Sleep(ctx, lookInterval) == nil {
		w.look(ctx, false)
	}
}

// look logs an error once, however often it comes.
func (w *watcher) look(ctx context.Context, isLast bool) {
	err := w.tell(ctx, isLast)
	if err != nil && ctx.Err() == nil && err.Error() != w.lastErr {
		w.finder.App().Log.Warn().Err(err).Msg("the alerts were not sent")
	}
	w.lastErr = fmt.Sprint(err)
}

func (w *watcher) tell(ctx context.Context, isLast bool) error {
	a := w.finder.App()
	members := slices.DeleteFunc(problem.Members(a.Config), func(m problem.Member) bool { return !w.isWatched(m) })
	if len(members) == 0 && !w.isServe {
		return nil
	}
	survey, err := w.finder.Find(ctx, w.isWatched)
	if err != nil {
		return err
	}
	news := notify.News{IsWhole: w.isServe}
	news.Machine, _ = os.Hostname() // Without a name, all machines count as one.
	seen := map[string]bool{}
	for _, p := range survey.Problems {
		own := troubleOf(&p)
		seen[own.Key] = true
		// A plugin that fails for a moment, or a config that is saved and then reloaded, is not worth a message.
		own.IsTentative = !w.seen[own.Key] && !isLast && p.Kind != problem.Held && p.Kind != problem.Stopped
		own.IsTentative = own.IsTentative || (p.Kind == problem.ConfigChanged && time.Since(p.Since) < 10*time.Minute)
		if p.Spider != "" || w.isServe {
			news.Troubles = append(news.Troubles, own)
		}
		news.IsPartial = news.IsPartial || p.Kind == problem.Database
	}
	w.seen = seen
	for _, p := range notifiers(a.Config) {
		own := news
		own.Troubles = slices.DeleteFunc(slices.Clone(news.Troubles),
			func(t notify.Trouble) bool { return t.Spider != "" && !p.Serves(t.Spider) })
		for _, member := range members {
			own.Spiders = append(own.Spiders, member.Name)
		}
		if err := deliver(ctx, a, p, &own); err != nil {
			return err
		}
	}
	return nil
}

func troubleOf(p *problem.Problem) notify.Trouble {
	t := notify.Trouble{
		Key:  fmt.Sprintf("%s %q %q %q", p.Kind, p.Spider, p.Source, p.Subject),
		Kind: string(p.Kind), Spider: p.Spider, Source: p.Source, Owner: p.Owner, Subject: p.Subject, Batch: p.Batch, IsLocal: p.IsLocal,
		Text: p.Detail + "\nNext: " + p.NextStep, HidesOthers: p.Kind == problem.SetAside,
	}
	if p.Kind == problem.Held || p.Kind == problem.Stopped || p.Kind == problem.GivenUp {
		// Each such batch is news. It is known by a time, since its number comes again after a restore.
		t.Occasion = p.Since.UTC().Format(time.RFC3339)
		t.Occasion += fmt.Sprint(" ", p.Batch)
	}
	return t
}

func deliver(ctx context.Context, a *app.App, p *config.Plugin, news *notify.News) error {
	plugin, err := a.Plugin(ctx, p)
	if err != nil {
		return err
	}
	return plugin.Receive(ctx, news.Delivery())
}
