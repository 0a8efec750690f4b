package cli

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/dashboard"
)

// A worker whose config differs from the others' tries again after mismatchWait and up
// to mismatchJitter more. The jitter keeps it out of step with another that waits.
const (
	mismatchWait   = time.Second
	mismatchJitter = 4 * time.Second
)

func (s *session) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the schedules and the dashboard", Args: cobra.NoArgs,
		Long: "Open and run batches on each spider's schedule, and serve the dashboard, until Ctrl-C or SIGTERM. SIGHUP reloads the config.",
		RunE: s.withConfig(func(ctx context.Context, _ []string) error { return s.serve(ctx) }),
	}
}

// A service is one config's spiders, ready to be served.
type service struct {
	app      *app.App
	stores   []batch.Store
	jobs     []*batch.Job
	reloaded bool // It is set if the config came from a SIGHUP.
}

func newService(ctx context.Context, a *app.App) (*service, error) {
	svc := &service{app: a}
	for _, spider := range a.Config.Spiders {
		job, err := a.Job(ctx, spider.Name)
		if err != nil {
			return nil, err
		}
		meter := &progressMeter{log: job.Log}
		job.OnProgress = meter.show
		store, err := a.Store(ctx, spider.Name)
		if err != nil && !mongodb.IsURI(a.Config.Store) && len(a.Config.Spiders) > 1 {
			job.Log.Error().Err(err).Msg("this spider's file cannot be used, so it is not served; mend it and send SIGHUP")
			continue
		}
		if err != nil {
			return nil, err
		}
		svc.stores = append(svc.stores, store)
		svc.jobs = append(svc.jobs, job)
	}
	return svc, nil
}

// run returns once ctx has ended and every spider has stopped.
func (svc *service) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	listener, err := dashboard.Listen(svc.app.Config)
	switch {
	case err == nil:
		svc.app.Log.Info().Str("url", "http://"+listener.Addr().String()+"/").Msg("dashboard")
		group.Go(func() error { return dashboard.Serve(ctx, listener, svc.app) })
	case svc.reloaded:
		svc.app.Log.Error().Err(err).Msg("going on without the dashboard")
	default:
		return err
	}
	for i, job := range svc.jobs {
		group.Go(func() error { return svc.serveSpider(ctx, svc.stores[i], job) })
	}
	svc.app.Log.Info().Strs("spiders", svc.app.Config.SpiderNames()).Msg("serving")
	<-ctx.Done()
	return group.Wait()
}

// serveSpider runs a spider's schedule until ctx ends. After a reload, it waits for
// the other machines to reload too.
func (svc *service) serveSpider(ctx context.Context, spiderStore batch.Store, job *batch.Job) error {
	for ctx.Err() == nil {
		err := batch.Serve(ctx, spiderStore, job)
		switch {
		case ctx.Err() != nil:
			// Being told to stop is no failure.
		case svc.reloaded && errors.As(err, new(*store.MismatchError)):
			job.Log.Warn().Err(err).Msg("waiting for the other workers to take the new config")
			_ = duration.Sleep(ctx, mismatchWait+rand.N(mismatchJitter)) // The loop checks ctx.
		default:
			return err
		}
	}
	return nil
}

func (s *session) serve(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	current, err := newService(ctx, s.app)
	for err == nil && current != nil {
		current, err = s.serveUntilReload(ctx, current, hangups)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// serveUntilReload runs a service until it ends or a new config replaces it. It
// returns the new config's service, or nil if there is none.
func (s *session) serveUntilReload(ctx context.Context, current *service, hangups <-chan os.Signal) (*service, error) {
	serving, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- current.run(serving)
	}()
	next := s.awaitReload(serving, hangups)
	stop()
	err := <-ended
	if next == nil {
		return nil, err
	}
	err = errors.Join(err, s.app.Close(ctx))
	s.app = next.app
	s.app.Log.Info().Msg("reloaded the config")
	return next, err
}

// awaitReload returns the first new config that loads and starts, or nil when
// ctx ends.
func (s *session) awaitReload(ctx context.Context, hangups <-chan os.Signal) *service {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-hangups:
		}
		next, err := s.reload(ctx)
		if err == nil {
			return next
		}
		s.app.Log.Error().Err(err).Msg("the new config is bad; keeping the old one")
	}
}

// reload reads the config again, and starts its plugins beside those that are running.
func (s *session) reload(ctx context.Context) (*service, error) {
	c, err := config.Load(s.configPath)
	if err != nil {
		return nil, err
	}
	s.console.addSecrets(c.Secrets)
	candidate := app.New(c, s.app.Log)
	next, err := newService(ctx, candidate)
	if err != nil {
		return nil, errors.Join(err, candidate.Close(ctx))
	}
	next.reloaded = true
	return next, nil
}
