package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// A turn is one spider's part in a run of several.
type turn struct {
	name string
	// spider is nil if it is faulty, and err then says why.
	spider *config.Spider
	// upstream is the turn that must end first, if there is one.
	upstream *turn
	// plugins are the names of those that the spider needs.
	plugins []string

	started, ended bool
	summary        batch.Summary
	// rejected says which plugin could not write how many items, if any could not.
	rejected string
	err      error
}

// stores names the spiders whose stores the turn opens.
func (t *turn) stores() []string {
	if t.spider.Tasks != nil && t.spider.Tasks.Upstream != "" {
		return []string{t.name, t.spider.Tasks.Upstream}
	}
	return []string{t.name}
}

// selectTurns returns a turn for each spider that the command line selects, in config order
// and with the faulty ones last.
func selectTurns(c *config.Config, names []string, flags *runFlags) ([]*turn, error) {
	isSelected := func(name string, tags []string) bool {
		hasTag := slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(flags.tags, tag) })
		return flags.all || hasTag || slices.Contains(names, name)
	}
	var turns []*turn
	var knownTags []string
	for _, spider := range c.Spiders {
		knownTags = append(knownTags, spider.Tags...)
		if isSelected(spider.Name, spider.Tags) {
			turns = append(turns, &turn{name: spider.Name, spider: spider, plugins: pluginsOf(c, spider)})
		}
	}
	for _, faulty := range c.Faulty {
		knownTags = append(knownTags, faulty.Tags...)
		if isSelected(faulty.Name, faulty.Tags) {
			turns = append(turns, &turn{name: faulty.Name, started: true, ended: true, err: &config.Error{Problems: faulty.Problems}})
		}
	}
	byName := map[string]*turn{}
	for _, t := range turns {
		byName[t.name] = t
	}
	for _, name := range names {
		if byName[name] == nil {
			_, err := c.Spider(name)
			return nil, err
		}
	}
	if err := checkTags(flags.tags, knownTags); err != nil {
		return nil, err
	}
	if len(turns) == 0 {
		return nil, usagef("%s has no spider", c.Path)
	}
	for _, t := range turns {
		if t.spider != nil && t.spider.Tasks != nil {
			t.upstream = byName[t.spider.Tasks.Upstream]
		}
	}
	return turns, nil
}

func checkTags(wanted, known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for _, tag := range wanted {
		switch {
		case len(known) == 0:
			return usagef("no spider has a tag; give some tags = [%q]", tag)
		case !slices.Contains(known, tag):
			return usagef("no spider has the tag %q; %s", tag, strict.Suggest(tag, known))
		}
	}
	return nil
}

func pluginsOf(c *config.Config, spider *config.Spider) (names []string) {
	for _, p := range c.Plugins {
		if p.Name == spider.Plugin || p.Serves(spider.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// A rota runs turns, up to max_running at a time. It closes each store and plugin once it is
// no longer needed, so that a thousand spiders need no more files than a few.
type rota struct {
	session  *session
	turns    []*turn
	full     bool
	progress *jointProgress

	// storeUsers counts the running turns that need each store, and pluginUsers the turns
	// that have yet to end and need each plugin.
	storeUsers, pluginUsers map[string]int
	pluginsClosing          sync.WaitGroup
}

// runMany runs several spiders, and prints one summary.
func (s *session) runMany(ctx context.Context, names []string, flags *runFlags) error {
	turns, err := selectTurns(s.app.Config, names, flags)
	if err != nil {
		return err
	}
	r := &rota{
		session: s, turns: turns, full: flags.full, progress: newJointProgress(s.console, s.app.Log, len(turns)),
		storeUsers: map[string]int{}, pluginUsers: map[string]int{},
	}
	for _, t := range turns {
		for _, plugin := range t.plugins {
			r.pluginUsers[plugin]++
		}
		if t.ended {
			r.progress.end(t.name, s.judge(t))
		}
	}
	r.run(ctx)
	s.console.hideBar()
	return s.summarizeMany(ctx, turns)
}

// run returns once every turn that it started has ended. It starts none after ctx has ended.
func (r *rota) run(ctx context.Context) {
	defer r.pluginsClosing.Wait()
	ticker := time.NewTicker(barRedraw)
	defer ticker.Stop()
	ended := make(chan *turn)
	running := 0
	for {
		next := r.next()
		if next != nil && running < r.session.app.Config.MaxRunning && ctx.Err() == nil {
			running++
			r.start(ctx, next, ended)
			continue
		}
		if running == 0 {
			return
		}
		select {
		case t := <-ended:
			running--
			r.end(ctx, t)
		case now := <-ticker.C:
			r.progress.show(now, running)
		}
	}
}

// next returns the first turn that may start, or nil.
func (r *rota) next() *turn {
	for _, t := range r.turns {
		if !t.started && (t.upstream == nil || t.upstream.ended) {
			return t
		}
	}
	return nil
}

func (r *rota) start(ctx context.Context, t *turn, ended chan<- *turn) {
	t.started = true
	for _, name := range t.stores() {
		r.storeUsers[name]++
	}
	go func() {
		t.err = r.runSpider(ctx, t)
		ended <- t
	}()
}

// runSpider fills in the turn's results.
func (r *rota) runSpider(ctx context.Context, t *turn) error {
	s := r.session
	store, job, err := s.prepare(ctx, t.name)
	if err != nil {
		return err
	}
	job.Full = r.full
	job.OnProgress = r.progress.note
	if !s.verbose {
		job.Log = job.Log.Level(zerolog.WarnLevel)
	}
	t.summary, err = batch.Run(ctx, store, job)
	if err != nil || ctx.Err() != nil {
		return err
	}
	subscriptions, err := s.app.SubscriptionsOf(ctx, t.spider)
	for _, sub := range subscriptions {
		if sub.Rejected > 0 {
			t.rejected = sub.RejectedCount() + " by " + sub.Subscriber
		}
	}
	return err
}

func (r *rota) end(ctx context.Context, t *turn) {
	a := r.session.app
	t.ended = true
	if t.summary.Number != 0 {
		r.progress.note(t.summary.Record)
	}
	r.progress.end(t.name, r.session.judge(t))
	for _, name := range t.stores() {
		r.storeUsers[name]--
		if r.storeUsers[name] == 0 {
			warnOf(a.Log, a.CloseStore(name))
		}
	}
	for _, name := range t.plugins {
		r.pluginUsers[name]--
		if r.pluginUsers[name] == 0 {
			r.pluginsClosing.Go(func() { warnOf(a.Log, a.ClosePlugin(ctx, name)) })
		}
	}
}

func warnOf(log zerolog.Logger, err error) {
	if err != nil {
		log.Warn().Msg(err.Error())
	}
}
