// Package pluginhost runs plugins in child processes, restarts them, and shows each as
// the plain Go interfaces of its roles.
package pluginhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/spider"
)

// DefaultCallTimeout is how long a call may take before its plugin counts as hung.
const DefaultCallTimeout = time.Minute

// restartBackoff spaces out the restarts of a plugin that keeps failing.
var restartBackoff = backoff.Policy{First: 25 * time.Millisecond, Limit: 3 * time.Second}

// exitWait is how long a process whose connection broke has to end, so that its exit status can be reported.
const exitWait = time.Second

// A Spec says how to start a plugin.
type Spec struct {
	Name    string
	Command []string
	Dir     string
	// Env is added to the few variables that the plugin inherits.
	Env []string
	// Settings is a JSON object.
	Settings    []byte
	Zone        *time.Location
	CallTimeout time.Duration
	// Processes is how many share the calls for pages. The default is one.
	Processes int
	// Terminal, if set, is lent to the plugin's debugger.
	Terminal *Terminal

	// process is this one's number among them, from 0.
	process int
}

// A SettingsError is a plugin's refusal of its settings.
type SettingsError struct{ error }

// A Plugin is a child process that is started again whenever it dies or hangs.
type Plugin struct {
	spec  Spec
	log   zerolog.Logger
	roles *protocol.Roles // as its first process gave them
	calls batcher
	// helpers are the further processes. They get no signals and no items.
	helpers []*Plugin

	current  atomic.Pointer[process]
	restarts atomic.Int32 // since the last call that succeeded
	// lock is a mutex that a context can stop waiting for. It is held to restart or close, and guards closed.
	lock   chan struct{}
	closed bool
}

// Start starts a plugin and gives it its settings.
func Start(ctx context.Context, spec Spec, log zerolog.Logger) (*Plugin, error) {
	all := make([]*Plugin, max(spec.Processes, 1))
	var starting errgroup.Group
	for i := range all {
		own := spec
		own.process = i
		starting.Go(func() (err error) {
			all[i], err = startOne(ctx, own, log)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		for _, started := range all {
			if started != nil {
				started.current.Load().kill()
			}
		}
		return nil, err
	}
	all[0].helpers = all[1:]
	return all[0], nil
}

// callsOf returns the batcher for a task's calls, which all go to one process.
func (p *Plugin) callsOf(url string, fields spider.Fields, state string) *batcher {
	if len(p.helpers) == 0 {
		return &p.calls
	}
	at := xxh3.HashString(url+string(fields)+state) % uint64(len(p.helpers)+1)
	if at == 0 {
		return &p.calls
	}
	return &p.helpers[at-1].calls
}

func startOne(ctx context.Context, spec Spec, log zerolog.Logger) (*Plugin, error) {
	spec.Zone = cmp.Or(spec.Zone, time.Local)
	spec.CallTimeout = cmp.Or(spec.CallTimeout, DefaultCallTimeout)
	p := &Plugin{spec: spec, log: log.With().Str("plugin", spec.Name).Logger(), lock: make(chan struct{}, 1)}
	first, err := startProcess(ctx, &p.spec, p.log)
	if err != nil {
		return nil, p.named(err)
	}
	p.current.Store(first)
	p.roles = first.roles
	p.calls.plugin = p
	if len(p.Roles()) == 0 {
		first.kill()
		return nil, p.named(errors.New("it plays no role: check the names and signatures of its methods"))
	}
	return p, nil
}

// named puts the plugin's name before an error.
func (p *Plugin) named(err error) error { return fmt.Errorf("plugin %s: %w", p.spec.Name, err) }

// Close lets the plugin flush, and ends its processes.
func (p *Plugin) Close(ctx context.Context) error {
	var closing errgroup.Group
	for _, one := range append(slices.Clip(p.helpers), p) {
		closing.Go(func() error { return one.closeOne(ctx) })
	}
	return closing.Wait()
}

func (p *Plugin) closeOne(ctx context.Context) error {
	p.lock <- struct{}{}
	defer func() { <-p.lock }()
	p.closed = true
	current := p.current.Load()
	if !current.alive() {
		current.kill()
		return nil
	}
	err := current.stop(ctx)
	if err == nil {
		return nil
	}
	if extensionErr := protocol.FromStatus(err); extensionErr != nil {
		err = extensionErr
	}
	return p.named(fmt.Errorf("flush before shutdown: %w", err))
}

// running returns a live process, and restarts the plugin if it has none. If it
// cannot be restarted, the error matches extensions.ErrUnavailable.
func (p *Plugin) running(ctx context.Context) (*process, error) {
	if current := p.current.Load(); current.alive() {
		return current, nil
	}
	select {
	case p.lock <- struct{}{}:
		defer func() { <-p.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	current := p.current.Load()
	if current.alive() {
		return current, nil // Another caller has restarted it meanwhile.
	}
	return p.restart(ctx, current)
}

// restart replaces a dead process. The caller holds p.lock.
func (p *Plugin) restart(ctx context.Context, dead *process) (*process, error) {
	dead.kill()
	if p.closed {
		return nil, p.named(fmt.Errorf("%w: it was closed", extensions.ErrUnavailable))
	}
	restarts := p.restarts.Add(1)
	if err := duration.Sleep(ctx, restartBackoff.Wait(int(restarts))); err != nil {
		return nil, err
	}
	p.log.Warn().Stringer("ended_with", dead.child.cmd.ProcessState).Msg("restarting the plugin")
	fresh, err := startProcess(ctx, &p.spec, p.log)
	if err != nil {
		return nil, p.named(fmt.Errorf("%w: %w", extensions.ErrUnavailable, err))
	}
	p.current.Store(fresh)
	return fresh, nil
}

// errCrashed says that the process died or hung during a call.
var errCrashed = errors.New("its process was lost")

// call makes one call within the timeout.
func (p *Plugin) call(ctx context.Context, do func(context.Context, *process) error) error {
	current, err := p.running(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer p.spec.cancelIfHung(p.spec.CallTimeout, cancel).Stop()
	err = do(limited, current)
	timedOut := limited.Err() != nil
	return p.finishCall(ctx, current, err, timedOut)
}

// finishCall returns the error to report for a call that ended with err. An error of the
// extension's own is passed on. After a crash or a hang, the process is killed and
// the error matches errCrashed.
func (p *Plugin) finishCall(ctx context.Context, from *process, err error, timedOut bool) error {
	extensionErr := protocol.FromStatus(err)
	switch {
	case err == nil:
		p.restarts.Store(0)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case timedOut:
		err = fmt.Errorf("%w: it hung, and was killed", errCrashed)
	case extensionErr != nil:
		return p.named(extensionErr)
	default:
		select {
		case <-from.child.exited:
			err = fmt.Errorf("%w: it crashed (%s)", errCrashed, from.child.cmd.ProcessState)
		case <-time.After(exitWait):
			err = fmt.Errorf("%w: %s", errCrashed, status.Convert(err).Message())
		}
	}
	from.kill()
	<-from.child.exited
	return p.named(err)
}
