package plugin

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/internal/base/pipeline"
	"github.com/recrawl/recrawl/spider"
)

// A server answers the host's calls with an extension. The host makes only the
// calls of the roles that Configure reports.
type server struct {
	protocol.UnimplementedExtensionServer
	extension any
	onConnect func() // runs at the host's first call
	zone      *time.Location
}

func is[T any](extension any) bool {
	_, ok := extension.(T)
	return ok
}

// catchPanic runs the extension's code, and returns a panic in it as an error.
func catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

// callExtension runs the extension's code, and returns its error or panic as a gRPC status.
func callExtension(call func() error) error { return protocol.ToStatus(catchPanic(call)) }

func (s *server) Configure(ctx context.Context, settings *protocol.Settings) (*protocol.Roles, error) {
	s.onConnect()
	roles := &protocol.Roles{
		Signals:      is[extensions.Subscriber](s.extension),
		Items:        is[extensions.ItemProcessor](s.extension),
		Requests:     is[extensions.RequestProcessor](s.extension),
		Spider:       is[spider.Spider](s.extension),
		FailureHook:  is[spider.FailureHandler](s.extension),
		ResponseHook: is[extensions.ResponseProcessor](s.extension),
		ErrorHook:    is[extensions.ErrorProcessor](s.extension),
	}
	err := callExtension(func() error {
		if err := s.applySettings(ctx, settings); err != nil {
			return err
		}
		if versioned, ok := s.extension.(spider.Versioned); ok {
			roles.Version = versioned.Version("")
		}
		return nil
	})
	return roles, err
}

// applySettings gives the extension its settings. One that is no Configurer accepts no keys.
func (s *server) applySettings(ctx context.Context, sent *protocol.Settings) error {
	zone, err := time.LoadLocation(sent.Timezone)
	if err != nil {
		return err
	}
	s.zone = zone
	settings := Settings{Name: sent.Name, Zone: zone, JSON: []byte(sent.Json)}
	if configurer, ok := s.extension.(Configurer); ok {
		return configurer.Configure(ctx, settings)
	}
	return settings.Decode(&struct{}{})
}

func (s *server) Close(ctx context.Context, nothing *protocol.Nothing) (*protocol.Nothing, error) {
	closer, ok := s.extension.(Closer)
	if !ok {
		return nothing, nil
	}
	return nothing, callExtension(func() error { return closer.Close(ctx) })
}

func (s *server) Subscribe(ctx context.Context, stream *protocol.Stream) (*protocol.Subscription, error) {
	var subscription extensions.Subscription
	err := callExtension(func() (err error) {
		if selective, ok := s.extension.(extensions.Selective); ok {
			subscription, err = selective.Subscribe(ctx, stream.Native())
		}
		return err
	})
	return protocol.NewSubscription(subscription), err
}

func (s *server) Receive(ctx context.Context, sent *protocol.Delivery) (*protocol.Receipt, error) {
	delivery := sent.Native()
	for i := range delivery.Signals {
		delivery.Signals[i].In(s.zone)
	}
	err := callExtension(func() error { return s.extension.(extensions.Subscriber).Receive(ctx, delivery) })
	return protocol.NewReceipt(delivery), err
}

// sequentialTime is how long the calls of one group run one after another. Those
// that are left then run side by side, since the extension has proved slow.
const sequentialTime = time.Millisecond

// Handle answers a group of calls. A call that fails gets an error as its reply, and spoils no other.
func (s *server) Handle(ctx context.Context, calls *protocol.Calls) (*protocol.Replies, error) {
	replies := make([]*protocol.Reply, len(calls.Calls))
	handle := func(i int) {
		var counters spider.Counters
		err := catchPanic(func() (err error) {
			replies[i], err = s.dispatch(counters.Context(ctx), calls.Calls[i])
			return err
		})
		if err != nil {
			replies[i] = protocol.ErrorReply(err)
		}
		replies[i].Counters = counters.Counts()
	}
	var running sync.WaitGroup
	started := time.Now()
	for i := range calls.Calls {
		if time.Since(started) < sequentialTime {
			handle(i)
		} else {
			running.Go(func() { handle(i) })
		}
	}
	running.Wait()
	return &protocol.Replies{Replies: replies}, nil
}

// dispatch passes one call to the role that it is meant for.
func (s *server) dispatch(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	switch {
	case call.Attempt != nil:
		ruling, err := s.rule(ctx, call.Origin.Native(), call.Attempt)
		return &protocol.Reply{Ruling: protocol.NewRuling(ruling)}, err
	case call.Request != nil:
		request := call.Request.Native()
		err := s.extension.(extensions.RequestProcessor).ProcessRequest(ctx, call.Origin.Native(), &request)
		return &protocol.Reply{Request: protocol.NewRequest(&request)}, err
	case call.Page != nil:
		page := call.Page.Native()
		result, err := s.extension.(spider.Spider).Parse(ctx, page)
		// An error in reading the page wins over the spider's, unless the spider has judged the page itself.
		judged := errors.Is(err, spider.ErrRetry) || errors.Is(err, spider.ErrGone)
		if !judged && page.Err() != nil {
			err = page.Err()
		}
		return protocol.ResultReply(result), err
	case call.Failure != nil:
		result, err := s.extension.(spider.FailureHandler).Failed(ctx, call.Failure.Task.Native(), call.Failure.Error)
		return protocol.ResultReply(result), err
	default:
		items := protocol.Map(call.Items, (*protocol.Item).Native)
		err := pipeline.Run(ctx, s.extension.(extensions.ItemProcessor), call.Origin.Native(), items)
		return &protocol.Reply{Items: protocol.Map(items, protocol.NewItem)}, err
	}
}

func (s *server) rule(ctx context.Context, origin extensions.Origin, attempt *protocol.Attempt) (extensions.Ruling, error) {
	request := attempt.Request.Native()
	if attempt.Answer == nil {
		return s.extension.(extensions.ErrorProcessor).ProcessError(ctx, origin, &request, errors.New(attempt.Error))
	}
	return s.extension.(extensions.ResponseProcessor).ProcessResponse(ctx, origin, &request, attempt.Answer.Native())
}
