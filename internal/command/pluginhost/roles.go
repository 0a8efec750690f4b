package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/spider"
)

// These are the roles that a plugin can play. A Plugin has the methods of all
// four, but callers may use only those of the roles that it plays.
const (
	Signals  = "signals"
	Items    = "items"
	Requests = "requests"
	Spider   = "spider"
)

// Roles lists what the plugin plays.
func (p *Plugin) Roles() (roles []string) {
	seesRequests := p.roles.Requests || p.roles.ResponseHook || p.roles.ErrorHook
	played := map[string]bool{Signals: p.roles.Signals, Items: p.roles.Items, Requests: seesRequests, Spider: p.roles.Spider}
	for role, plays := range played {
		if plays {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return roles
}

// Plays reports whether the plugin has a role.
func (p *Plugin) Plays(role string) bool { return slices.Contains(p.Roles(), role) }

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (subscription extensions.Subscription, err error) {
	err = p.call(ctx, func(ctx context.Context, process *process) error {
		answer, err := process.Subscribe(ctx, protocol.NewStream(stream))
		if err == nil {
			subscription = answer.Native()
		}
		return err
	})
	return subscription, err
}

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	return p.call(ctx, func(ctx context.Context, process *process) error {
		receipt, err := process.Receive(ctx, protocol.NewDelivery(delivery))
		if err == nil {
			receipt.Answer(delivery)
		}
		return err
	})
}

// ProcessItem implements extensions.ItemProcessor.
func (p *Plugin) ProcessItem(ctx context.Context, origin extensions.Origin, item *spider.Item) error {
	items := []spider.Item{*item}
	err := p.ProcessItems(ctx, origin, items)
	*item = items[0]
	return err
}

// ProcessItems implements pipeline.PageProcessor.
func (p *Plugin) ProcessItems(ctx context.Context, origin extensions.Origin, items []spider.Item) error {
	reply, err := p.calls.call(ctx, &protocol.Call{Origin: protocol.NewOrigin(origin), Items: protocol.Map(items, protocol.NewItem)})
	if err != nil {
		return err
	}
	if len(reply.Items) != len(items) {
		return p.named(fmt.Errorf("it gave back %d of %d items", len(reply.Items), len(items)))
	}
	for i, item := range reply.Items {
		items[i] = item.Native()
	}
	return nil
}

// ProcessRequest implements extensions.RequestProcessor.
func (p *Plugin) ProcessRequest(ctx context.Context, origin extensions.Origin, request *extensions.Request) error {
	if !p.roles.Requests {
		return nil
	}
	reply, err := p.callFor(ctx, origin, &protocol.Call{Request: protocol.NewRequest(request)})
	if err == nil && reply.Request != nil {
		*request = reply.Request.Native()
	}
	return err
}

// ReadsAnswers spares the engine decompressing them for a plugin without that hook.
func (p *Plugin) ReadsAnswers() bool { return p.roles.ResponseHook }

// ProcessResponse implements extensions.ResponseProcessor.
func (p *Plugin) ProcessResponse(
	ctx context.Context, origin extensions.Origin, request *extensions.Request, answer *spider.Response,
) (extensions.Ruling, error) {
	if !p.roles.ResponseHook {
		return extensions.Ruling{}, nil
	}
	attempt := &protocol.Attempt{Request: protocol.NewRequest(request), Answer: protocol.NewPage(answer, p.roles.WantsText)}
	reply, err := p.callFor(ctx, origin, &protocol.Call{Attempt: attempt})
	return reply.GetRuling().Native(), err
}

// ProcessError implements extensions.ErrorProcessor.
func (p *Plugin) ProcessError(
	ctx context.Context, origin extensions.Origin, request *extensions.Request, cause error,
) (extensions.Ruling, error) {
	if !p.roles.ErrorHook {
		return extensions.Ruling{}, nil
	}
	reply, err := p.callFor(ctx, origin, &protocol.Call{Attempt: protocol.NewFailedAttempt(request, cause)})
	return reply.GetRuling().Native(), err
}

func (p *Plugin) callFor(ctx context.Context, origin extensions.Origin, call *protocol.Call) (*protocol.Reply, error) {
	call.Origin = protocol.NewOrigin(origin)
	return p.callsOf(origin.URL, origin.Fields, origin.State).call(ctx, call)
}

// Parse implements spider.Spider.
func (p *Plugin) Parse(ctx context.Context, page *spider.Response) (spider.Result, error) {
	return p.result(ctx, &page.Task, &protocol.Call{Page: protocol.NewPage(page, p.roles.WantsText)})
}

// Failed implements spider.FailureHandler.
func (p *Plugin) Failed(ctx context.Context, task spider.Task, cause string) (spider.Result, error) {
	if !p.roles.FailureHook {
		return spider.Result{}, nil
	}
	return p.result(ctx, &task, &protocol.Call{Failure: protocol.NewFailure(task, cause)})
}

// Call makes a call about a task, and returns the whole reply.
func (p *Plugin) Call(ctx context.Context, task *spider.Task, call *protocol.Call) (*protocol.Reply, error) {
	return p.callsOf(task.URL, task.Fields, task.State).call(ctx, call)
}

func (p *Plugin) result(ctx context.Context, task *spider.Task, call *protocol.Call) (spider.Result, error) {
	reply, err := p.Call(ctx, task, call)
	if err != nil {
		return spider.Result{}, err
	}
	return reply.Result(), nil
}

// Version implements spider.Versioned. It covers the plugin's settings too.
func (p *Plugin) Version(string) string {
	version := p.current.Load().roles.Version
	if version == "" {
		return ""
	}
	return version + "\x00" + string(p.spec.Settings)
}

// A spider counts as hung if it sends no chunk of tasks for chunkTimeouts times the call timeout.
const chunkTimeouts = 10

// Start implements spider.Spider.
func (p *Plugin) Start(ctx context.Context, queue spider.Queue) error {
	process, err := p.running(ctx)
	if err != nil {
		return err
	}
	streaming, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := process.Start(streaming)
	for err == nil {
		var chunk *protocol.TaskChunk
		idle := p.spec.cancelIfHung(chunkTimeouts*p.spec.CallTimeout, cancel)
		chunk, err = stream.Recv()
		idle.Stop()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err := enqueue(queue, chunk); err != nil {
			return err
		}
		if chunk.GetFlush() {
			// The plugin waits for this answer. If it cannot be sent, the next Recv gives the cause.
			_ = stream.Send(&protocol.Nothing{})
		}
	}
	timedOut := streaming.Err() != nil
	return p.finishCall(ctx, process, err, timedOut)
}

// enqueue adds the tasks of a chunk, which may be nil, and flushes the queue if the chunk asks for it.
func enqueue(queue spider.Queue, chunk *protocol.TaskChunk) error {
	for _, task := range chunk.GetTasks() {
		if err := queue.Add(task.Native()); err != nil {
			return err
		}
	}
	if chunk.GetFlush() {
		return queue.Flush()
	}
	return nil
}
