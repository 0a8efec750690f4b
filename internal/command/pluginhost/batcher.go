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
	"github.com/recrawl/recrawl/spider"
)

const (
	// maxGatherTime is how long a group waits for the answer to the group before it. A
	// quick plugin so gets few large groups, and a slow one many groups at once.
	maxGatherTime = 5 * time.Millisecond
	// maxCrashesPerPage is how often a page may crash its plugin by itself before the page fails.
	maxCrashesPerPage = 3
	// Once more than maxCrashingPages in a row have failed so, the fault is the plugin's.
	maxCrashingPages = 5
)

// A batcher gathers concurrent calls into groups, and finds the page at fault
// when a group takes the plugin down.
type batcher struct {
	plugin *Plugin

	mu        sync.Mutex
	gathering *callGroup    // the group that new calls join, or nil
	previous  chan struct{} // closed when the last group has been answered

	// isolation is held shared to send a group, and exclusively to send one call alone.
	isolation     sync.RWMutex
	crashingPages atomic.Int32 // in a row
}

// A callGroup is the calls that go to the plugin in one message.
type callGroup struct {
	calls   []*protocol.Call
	replies []*protocol.Reply
	err     error
	done    chan struct{}
}

// call adds a call to the group that is gathering, and returns its reply. The
// first caller of a group is its leader, and sends it.
func (b *batcher) call(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	b.mu.Lock()
	group, previous := b.gathering, b.previous
	leads := group == nil
	if leads {
		group = &callGroup{done: make(chan struct{})}
		b.gathering = group
		b.previous = group.done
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
		return b.checkReply(ctx, group.replies[index])
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(group.err, errCrashed):
		return b.tryAlone(ctx, call)
	case errors.Is(group.err, context.Canceled):
		// The group's leader belonged to another spider, which has stopped.
		return b.call(ctx, call)
	default:
		return nil, group.err
	}
}

// send lets a group gather while the previous one is with the plugin, and then sends it.
func (b *batcher) send(ctx context.Context, group *callGroup, previous <-chan struct{}) {
	defer close(group.done)
	if previous != nil {
		select {
		case <-previous:
		case <-time.After(maxGatherTime):
		}
	}
	b.isolation.RLock()
	defer b.isolation.RUnlock()
	b.mu.Lock()
	b.gathering = nil
	b.mu.Unlock()
	group.replies, group.err = b.handle(ctx, group.calls)
}

// handle makes one round trip to the plugin, which must reply to each call.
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

// checkReply returns a reply, or the error that it carries. It passes on what the call has counted.
func (b *batcher) checkReply(ctx context.Context, reply *protocol.Reply) (*protocol.Reply, error) {
	b.crashingPages.Store(0)
	spider.CountAll(ctx, reply.Counters)
	if err := reply.Err(); err != nil {
		if reply.Verdict == protocol.Reply_ERROR {
			b.plugin.log.Error().Msg(reply.Error)
		}
		return nil, b.plugin.named(err)
	}
	return reply, nil
}

// tryAlone repeats a call of a group that crashed the plugin, with no other call
// under way, so that a further crash can be blamed on this call's page.
func (b *batcher) tryAlone(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	var crash error
	for range maxCrashesPerPage {
		b.isolation.Lock()
		replies, err := b.handle(ctx, []*protocol.Call{call})
		b.isolation.Unlock()
		if err == nil {
			return b.checkReply(ctx, replies[0])
		}
		if !errors.Is(err, errCrashed) {
			return nil, err
		}
		crash = err
	}
	pagesInARow := b.crashingPages.Add(1)
	if pagesInARow > maxCrashingPages {
		return nil, fmt.Errorf("%w: %w", extensions.ErrUnavailable, crash)
	}
	return nil, fmt.Errorf("%w, %d times on this page alone", crash, maxCrashesPerPage)
}
