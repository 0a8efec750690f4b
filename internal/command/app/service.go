package app

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine"
)

const (
	// storeIdleTimeout is for how long `serve` keeps a spider's file open after its last use.
	storeIdleTimeout = time.Second
	// configPoll is how often the config's files are looked at.
	configPoll = 2 * time.Second
)

// A Service serves the spiders of one config. It sets aside those that cannot run, and
// takes them back once they can.
type Service struct {
	// Load reads the config again. Adjust may change each job before it is served.
	Load   func() (*config.Config, error)
	Adjust func(*batch.Job)
	// OnChanges is told which spiders have announced a change.
	OnChanges func(store.Changes)

	current    atomic.Pointer[App]
	supervisor *engine.Supervisor
	watcher    store.Watcher
	running    sync.WaitGroup
}

// NewService fails for what would keep every spider from its store. The App must not have been used yet.
func NewService(ctx context.Context, a *App) (*Service, error) {
	a.files.IdleTimeout = storeIdleTimeout
	a.aside.isServing = true
	svc := &Service{supervisor: engine.NewSupervisor(a.Config.MaxRunning)}
	svc.current.Store(a)
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if cluster != nil {
		svc.watcher = cluster.Watch()
		return svc, nil
	}
	svc.watcher = sqlite.Watch(a.Config.Store)
	return svc, sqlite.CheckWhole(a.Config.Store)
}

// App returns the service's App. Its config gains the spiders that are mended while the service runs.
func (svc *Service) App() *App { return svc.current.Load() }

// CheckAnyRuns starts plugins until one spider has all that it needs. If none has, it
// returns the trouble of the first.
func (svc *Service) CheckAnyRuns(ctx context.Context) (first error) {
	a := svc.App()
	if len(a.Config.Spiders) == 0 && len(a.Config.Problems()) > 0 {
		return &config.Error{Problems: a.Config.Problems()}
	}
	// A plugin that is slow to start must not hold up the answer, so all are tried at once.
	results := make(chan error, len(a.Config.Spiders))
	for _, spider := range a.Config.Spiders {
		svc.running.Go(func() {
			_, err := a.Job(ctx, spider.Name)
			results <- err
		})
	}
	for range a.Config.Spiders {
		err := <-results
		if err == nil {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// Run returns once ctx has ended and every spider has stopped. The context of CheckAnyRuns must end with it.
func (svc *Service) Run(ctx context.Context) {
	a := svc.App()
	a.setFaultyAside()
	svc.start(ctx, a, a.Config.Spiders)
	svc.running.Go(func() { a.publishSetAside(ctx) })
	svc.running.Go(func() { svc.watchConfig(ctx) })
	svc.supervisor.Watch(ctx, tappedWatcher{svc.watcher, svc.OnChanges}, a.Log)
	svc.running.Wait()
}

// A tappedWatcher also tells a function of what it returns.
type tappedWatcher struct {
	store.Watcher
	tell func(store.Changes)
}

func (w tappedWatcher) Changes(ctx context.Context) (store.Changes, error) {
	changes, err := w.Watcher.Changes(ctx)
	w.tell(changes)
	return changes, err
}

func (a *App) setFaultyAside() {
	for _, problem := range a.Config.OtherProblems() {
		a.Log.Error().Msg(problem)
	}
	for _, faulty := range a.Config.Faulty {
		a.noteTrouble(faulty.Name, &config.Error{Problems: faulty.Problems})
	}
}

// start adds all the spiders before it serves any, so that each finds its upstream spider.
func (svc *Service) start(ctx context.Context, a *App, spiders []*config.Spider) {
	supervised := make([]*engine.Supervised, len(spiders))
	for i, spider := range spiders {
		supervised[i] = svc.supervisor.Add(spider.Name, spider.Upstream(), func(err error) { a.noteTrouble(spider.Name, err) })
	}
	for i, spider := range spiders {
		svc.running.Go(func() { svc.keepServing(ctx, a, spider.Name, supervised[i]) })
	}
}

// keepServing tries until the spider is served, and returns when ctx ends.
func (svc *Service) keepServing(ctx context.Context, a *App, name string, supervised *engine.Supervised) {
	for failures := 1; ; failures++ {
		err := svc.serve(ctx, a, name, supervised)
		if ctx.Err() != nil {
			return
		}
		supervised.Fail(err)
		if err := duration.Sleep(ctx, engine.RetryBackoff.Wait(failures)); err != nil {
			return
		}
	}
}

func (svc *Service) serve(ctx context.Context, a *App, name string, supervised *engine.Supervised) error {
	job, err := a.Job(ctx, name)
	if err != nil {
		return err
	}
	svc.Adjust(job)
	return supervised.Serve(ctx, job, func() (store.Store, error) { return a.Store(ctx, name) })
}

// watchConfig takes back the spiders whose settings are mended. All other edits are only noted, and wait for a reload.
func (svc *Service) watchConfig(ctx context.Context) {
	lastRead := svc.App().Config
	for duration.Sleep(ctx, configPoll) == nil {
		if lastRead != nil && !lastRead.Changed() {
			continue
		}
		newer, err := svc.Load()
		lastRead = newer
		if err != nil {
			svc.App().NoteEdit(true, err)
			continue
		}
		if len(svc.App().Config.Problems()) > 0 {
			svc.takeMended(ctx, newer)
		}
		served := svc.App().Config
		svc.App().NoteEdit(served.Differs(newer), served.Refusal(newer))
	}
}

func (svc *Service) takeMended(ctx context.Context, newer *config.Config) {
	old := svc.App()
	merged, mended := old.Config.WithMended(newer)
	next := &App{Config: merged, Log: old.Log, resources: old.resources}
	svc.current.Store(next)
	next.setFaultyAside()
	for _, was := range old.Config.Faulty {
		if !slices.ContainsFunc(merged.Faulty, func(still *config.FaultySpider) bool { return still.Name == was.Name }) {
			next.noteTrouble(was.Name, nil)
		}
	}
	svc.start(ctx, next, mended)
}
