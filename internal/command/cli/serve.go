package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/alert"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/dashboard"
	"github.com/recrawl/recrawl/internal/command/problem"
)

// maxLoggedNames is how many spiders the first line of the log names.
const maxLoggedNames = 20

func (s *session) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the schedules and the dashboard", Args: cobra.NoArgs,
		Long: "Open and run batches on each spider's schedule, and serve the dashboard, until Ctrl-C or SIGTERM. SIGHUP reloads the config.",
		RunE: s.withConfig(func(ctx context.Context, _ []string) error { return s.serve(ctx) }),
	}
}

// A service is one config's spiders and its dashboard, ready to be served.
type service struct {
	*app.Service
	// ctx lasts until stop is called. The service's plugins start under it.
	ctx      context.Context
	stop     context.CancelFunc
	reloaded bool // It is set if the config came from a reload.
	problems *problem.Finder
	// askReload has the config read again, as SIGHUP does.
	askReload func()
}

// newService refuses a config of which no spider can run. At the start it lets plugins that
// fail pass, since they are tried again and there is no old config to keep.
func (s *session) newService(ctx context.Context, a *app.App, reloaded bool) (*service, error) {
	spiders, err := app.NewService(ctx, a)
	if err != nil {
		return nil, err
	}
	problems := problem.NewFinder(spiders.App)
	spiders.OnChanges = problems.Forget
	spiders.Load = s.loadAgain
	spiders.Adjust = func(job *batch.Job) {
		meter := &progressMeter{log: job.Log}
		job.OnProgress = meter.show
	}
	ctx, stop := context.WithCancel(ctx)
	err = spiders.CheckAnyRuns(ctx)
	if err != nil && (reloaded || errors.As(err, new(*config.Error))) {
		stop()
		return nil, err
	}
	return &service{Service: spiders, ctx: ctx, stop: stop, reloaded: reloaded, problems: problems, askReload: s.askReload}, nil
}

func (s *session) askReload() {
	select {
	case s.reloads <- syscall.SIGHUP:
	default: // One is waiting already.
	}
}

// run returns once the service has been stopped, and every spider has.
func (svc *service) run() error {
	defer svc.stop()
	a := svc.App()
	group, ctx := errgroup.WithContext(svc.ctx)
	context.AfterFunc(ctx, svc.stop)
	listener, err := dashboard.Listen(a.Config)
	switch {
	case err == nil:
		a.Log.Info().Str("url", "http://"+listener.Addr().String()+"/").Msg("dashboard")
		group.Go(func() error { return dashboard.Serve(ctx, listener, svc.problems, svc.askReload) })
	case svc.reloaded:
		a.Log.Error().Err(err).Msg("going on without the dashboard")
	default:
		return err
	}
	names := a.Config.SpiderNames()
	a.Log.Info().Strs("spiders", names[:min(len(names), maxLoggedNames)]).Int("count", len(names)).Msg("serving")
	group.Go(func() error {
		alert.Serve(ctx, svc.problems)
		return nil
	})
	svc.Run(ctx)
	return group.Wait()
}

func (s *session) serve(ctx context.Context) error {
	s.stopAlerts() // Each service has its own.
	s.reloads = make(chan os.Signal, 1)
	signal.Notify(s.reloads, syscall.SIGHUP)
	defer signal.Stop(s.reloads)
	current, err := s.newService(ctx, s.app, false)
	for err == nil && current != nil {
		current, err = s.serveUntilReload(ctx, current)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// serveUntilReload runs a service until it ends or a new config replaces it. It
// returns the new config's service, or nil if there is none.
func (s *session) serveUntilReload(ctx context.Context, current *service) (*service, error) {
	ended := make(chan error, 1)
	go func() { ended <- current.run() }()
	next := s.awaitReload(ctx, current)
	current.stop()
	err := <-ended
	if next == nil {
		return nil, err
	}
	err = errors.Join(err, s.app.Close(ctx))
	s.app = next.App()
	s.app.Log.Info().Msg("reloaded the config")
	return next, err
}

// awaitReload returns the first new config that loads and starts, or nil when
// the current service ends.
func (s *session) awaitReload(ctx context.Context, current *service) *service {
	for {
		select {
		case <-current.ctx.Done():
			return nil
		case <-s.reloads:
		}
		next, err := s.reload(ctx)
		if err == nil {
			return next
		}
		s.app.NoteEdit(true, err)
		s.app.Log.Error().Err(err).Msg("the new config is bad; keeping the old one")
	}
}

// reload reads the config again, and starts its plugins beside those that are running.
func (s *session) reload(ctx context.Context) (*service, error) {
	c, err := s.loadAgain()
	if err != nil {
		return nil, err
	}
	candidate := app.New(c, s.app.Log)
	next, err := s.newService(ctx, candidate, true)
	if err != nil {
		return nil, errors.Join(err, candidate.Close(ctx))
	}
	return next, nil
}

// loadAgain reads the config, and masks its secrets from now on.
func (s *session) loadAgain() (*config.Config, error) {
	c, err := config.Load(s.configPath)
	if err != nil {
		return nil, err
	}
	s.console.addSecrets(c.Secrets)
	return c, nil
}
