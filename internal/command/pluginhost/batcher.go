package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
)

const (
	// maxHoldBack is how long calls wait for the group before theirs. A quick
	// plugin so gets few large groups, and a slow one many at once.
	maxHoldBack = 5 * time.Millisecond
	// crashesAlone is how often a page may take its plugin down by itself.
	crashesAlone = 3
	// After this many pages in a row have done so, the fault is the plugin's.
	maxCondemned = 5
)

// A batcher gathers concurrent calls into groups, and finds the page at fault
// when a group takes the plugin down.
type batcher struct {
	plugin *Plugin

	mu        sync.Mutex
	gathering *callGroup
	previous  chan struct{} // closed when the last group has been answered

	alone     sync.RWMutex // held exclusively to try a suspect
	condemned atomic.Int32
}

type callGroup struct {
	calls   []*protocol.Call
	replies []*protocol.Reply
	err     error
	done    chan struct{}
}

func (b *batcher) call(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	b.mu.Lock()
	group, previous := b.gathering, b.previous
	leads := group == nil
	if leads {
		group = &callGroup{done: make(chan struct{})}
		b.gathering, b.previous = group, group.done
	}
	index := len(group.calls)
	group.calls = append(group.calls, call)
	b.mu.Unlock()

	if leads {
		b.send(ctx, group, previous)
	}
	// A call may point into its caller's buffers, so none returns before its group.
	<-group.done
	switch {
	case group.err == nil:
		return b.answered(group.replies[index])
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(group.err, errCrashed):
		return b.tryAlone(ctx, call)
	case errors.Is(group.err, context.Canceled):
		return b.call(ctx, call) // the group's leader was another spider's, which has stopped
	default:
		return nil, group.err
	}
}

func (b *batcher) send(ctx context.Context, group *callGroup, previous <-chan struct{}) {
	defer close(group.done)
	if previous != nil {
		select {
		case <-previous:
		case <-time.After(maxHoldBack):
		}
	}
	b.alone.RLock()
	defer b.alone.RUnlock()
	b.mu.Lock()
	b.gathering = nil
	b.mu.Unlock()
	group.replies, group.err = b.handle(ctx, group.calls)
}

func (b *batcher) handle(ctx context.Context, calls []*protocol.Call) (replies []*protocol.Reply, err error) {
	err = b.plugin.call(ctx, func(ctx context.Context, p *process) error {
		answer, err := p.Handle(ctx, &protocol.Calls{Calls: calls})
		replies = answer.GetReplies()
		return err
	})
	if err == nil && len(replies) != len(calls) {
		err = b.plugin.named(fmt.Errorf("it gave %d replies to %d calls", len(replies), len(calls)))
	}
	return replies, err
}

func (b *batcher) answered(reply *protocol.Reply) (*protocol.Reply, error) {
	b.condemned.Store(0)
	if err := reply.Err(); err != nil {
		if reply.Verdict == protocol.Reply_ERROR {
			b.plugin.log.Error().Msg(reply.Error)
		}
		return nil, b.plugin.named(err)
	}
	return reply, nil
}

func (b *batcher) tryAlone(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	for crashes := 1; ; crashes++ {
		b.alone.Lock()
		replies, err := b.handle(ctx, []*protocol.Call{call})
		b.alone.Unlock()
		switch {
		case err == nil:
			return b.answered(replies[0])
		case !errors.Is(err, errCrashed):
			return nil, err
		case crashes < crashesAlone:
		case b.condemned.Add(1) > maxCondemned:
			return nil, fmt.Errorf("%w: %w", extensions.ErrUnavailable, err)
		default:
			return nil, fmt.Errorf("%w, %d times on this page alone", err, crashes)
		}
	}
}
