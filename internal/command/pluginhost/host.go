// Package pluginhost runs plugins in child processes, restarts them, and shows each as
// the plain Go interfaces of its roles.
package pluginhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/internal/base/duration"
)

// DefaultCallTimeout is how long a call may take before its plugin counts as hung.
const DefaultCallTimeout = time.Minute

const (
	firstRestartDelay = 25 * time.Millisecond
	maxRestartDelay   = 3 * time.Second
)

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
}

// A SettingsError is a plugin's refusal of its settings.
type SettingsError struct{ error }

// A Plugin is a child process that is started again whenever it dies or hangs.
type Plugin struct {
	spec  Spec
	log   zerolog.Logger
	roles *protocol.Roles // as its first process gave them
	calls batcher

	current  atomic.Pointer[process]
	failures atomic.Int32 // in a row
	// turn is held to restart or close, and guards what follows.
	turn   chan struct{}
	closed bool
}

// Start starts a plugin and gives it its settings.
func Start(ctx context.Context, spec Spec, log zerolog.Logger) (*Plugin, error) {
	spec.Zone, spec.CallTimeout = cmp.Or(spec.Zone, time.Local), cmp.Or(spec.CallTimeout, DefaultCallTimeout)
	p := &Plugin{spec: spec, log: log.With().Str("plugin", spec.Name).Logger(), turn: make(chan struct{}, 1)}
	first, err := startProcess(ctx, &p.spec, p.log)
	if err != nil {
		return nil, p.named(err)
	}
	p.current.Store(first)
	p.roles, p.calls.plugin = first.roles, p
	if len(p.Roles()) == 0 {
		first.kill()
		return nil, p.named(errors.New("it plays no role: check the names and signatures of its methods"))
	}
	return p, nil
}

func (p *Plugin) named(err error) error { return fmt.Errorf("plugin %s: %w", p.spec.Name, err) }

// Close lets the plugin flush, and ends its process.
func (p *Plugin) Close(ctx context.Context) error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	p.closed = true
	current := p.current.Load()
	if !current.alive() {
		current.kill()
		return nil
	}
	if err := current.stop(ctx); err != nil {
		return p.named(fmt.Errorf("flush before shutdown: %w", cmp.Or(protocol.FromStatus(err), err)))
	}
	return nil
}

// running returns a live process, or an error that is ErrUnavailable.
func (p *Plugin) running(ctx context.Context) (*process, error) {
	if current := p.current.Load(); current.alive() {
		return current, nil
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	dead := p.current.Load()
	if dead.alive() {
		return dead, nil
	}
	if dead.kill(); p.closed {
		return nil, p.named(fmt.Errorf("%w: it was closed", extensions.ErrUnavailable))
	}
	if err := duration.Sleep(ctx, min(firstRestartDelay<<min(p.failures.Add(1)-1, 10), maxRestartDelay)); err != nil {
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
	limited, cancel := context.WithTimeout(ctx, p.spec.CallTimeout)
	defer cancel()
	err = do(limited, current)
	return p.judge(ctx, current, err, limited.Err() != nil || status.Code(err) == codes.DeadlineExceeded)
}

// judge tells the extension's own errors from those of its process, which it ends.
func (p *Plugin) judge(ctx context.Context, from *process, err error, timedOut bool) error {
	switch own := protocol.FromStatus(err); {
	case err == nil:
		p.failures.Store(0)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case timedOut:
		err = fmt.Errorf("%w: it hung, and was killed", errCrashed)
	case own != nil:
		return p.named(own)
	default:
		select {
		case <-from.child.exited:
			err = fmt.Errorf("%w: it crashed (%s)", errCrashed, from.child.cmd.ProcessState)
		case <-time.After(time.Second):
			err = fmt.Errorf("%w: %s", errCrashed, status.Convert(err).Message())
		}
	}
	from.kill()
	<-from.child.exited
	return p.named(err)
}
