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
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/dashboard"
)

func (s *session) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the schedules and the dashboard", Args: cobra.NoArgs,
		Long: "Open and run batches on each spider's schedule, and serve the dashboard, until Ctrl-C or SIGTERM. SIGHUP reloads the config.",
		RunE: s.configured(func(ctx context.Context, _ []string) error { return s.serve(ctx) }),
	}
}

// A service is one config's spiders, ready to be served.
type service struct {
	app      *app.App
	stores   []batch.Store
	jobs     []*batch.Job
	reloaded bool
}

func newService(ctx context.Context, a *app.App) (*service, error) {
	v := &service{app: a}
	for _, spider := range a.Config.Spiders {
		job, err := a.Job(ctx, spider.Name)
		if err != nil {
			return nil, err
		}
		job.OnProgress = (&meter{log: job.Log}).show
		store, err := a.Store(ctx, spider.Name)
		if err != nil {
			return nil, err
		}
		v.stores, v.jobs = append(v.stores, store), append(v.jobs, job)
	}
	return v, nil
}

// run returns once ctx has ended and every spider has stopped.
func (v *service) run(ctx context.Context) error {
	spiders, ctx := errgroup.WithContext(ctx)
	if listener, err := dashboard.Listen(v.app.Config); err == nil {
		v.app.Log.Info().Str("url", "http://"+listener.Addr().String()+"/").Msg("dashboard")
		spiders.Go(func() error { return dashboard.Serve(ctx, listener, v.app) })
	} else if v.reloaded {
		v.app.Log.Error().Err(err).Msg("going on without the dashboard")
	} else {
		return err
	}
	for i, job := range v.jobs {
		spiders.Go(func() error { return v.serveSpider(ctx, v.stores[i], job) })
	}
	v.app.Log.Info().Strs("spiders", v.app.Config.SpiderNames()).Msg("serving")
	<-ctx.Done()
	return spiders.Wait()
}

// serveSpider waits, after a reload, for the other machines to reload too.
func (v *service) serveSpider(ctx context.Context, spiderStore batch.Store, job *batch.Job) error {
	for ctx.Err() == nil {
		switch err := batch.Serve(ctx, spiderStore, job); {
		case ctx.Err() != nil:
		case v.reloaded && errors.As(err, new(*store.MismatchError)):
			job.Log.Warn().Err(err).Msg("waiting for the other workers to take the new config")
			_ = duration.Sleep(ctx, time.Second+rand.N(4*time.Second)) // not in step with another that waits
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
		serving, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func(v *service) {
			defer stop()
			ended <- v.run(serving)
		}(current)
		next := s.awaitReload(serving, hangups)
		stop()
		if err = <-ended; next != nil {
			err = errors.Join(err, s.app.Close(ctx))
			s.app = next.app
			s.app.Log.Info().Msg("reloaded the config")
		}
		current = next
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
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
		c, err := config.Load(s.configPath)
		if err == nil {
			s.console.hide(c.Secrets)
			candidate := app.New(c, s.app.Log)
			var next *service
			if next, err = newService(ctx, candidate); err == nil {
				next.reloaded = true
				return next
			}
			err = errors.Join(err, candidate.Close(ctx))
		}
		s.app.Log.Error().Err(err).Msg("the new config is bad; keeping the old one")
	}
}
