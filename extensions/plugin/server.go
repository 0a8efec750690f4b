package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/spider"
)

// A server answers the host's calls with an extension. The host makes only the
// calls of the roles that Configure reports.
type server struct {
	protocol.UnimplementedExtensionServer
	extension any
	connected func()
}

func is[T any](extension any) bool {
	_, ok := extension.(T)
	return ok
}

func safely(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

func answer(call func() error) error { return protocol.ToStatus(safely(call)) }

func (s *server) Configure(ctx context.Context, settings *protocol.Settings) (*protocol.Roles, error) {
	s.connected()
	roles := &protocol.Roles{
		Signals:     is[extensions.Subscriber](s.extension),
		Items:       is[extensions.ItemProcessor](s.extension),
		Requests:    is[extensions.RequestProcessor](s.extension),
		Spider:      is[spider.Spider](s.extension),
		FailureHook: is[spider.FailureHandler](s.extension),
	}
	return roles, answer(func() error {
		zone, err := time.LoadLocation(settings.Timezone)
		if err != nil {
			return err
		}
		own := Settings{Name: settings.Name, Zone: zone, JSON: []byte(settings.Json)}
		if configurer, ok := s.extension.(Configurer); ok {
			err = configurer.Configure(ctx, own)
		} else {
			err = own.Decode(&struct{}{})
		}
		if versioned, ok := s.extension.(spider.Versioned); ok && err == nil {
			roles.Version = versioned.Version("")
		}
		return err
	})
}

func (s *server) Close(ctx context.Context, nothing *protocol.Nothing) (*protocol.Nothing, error) {
	closer, ok := s.extension.(Closer)
	if !ok {
		return nothing, nil
	}
	return nothing, answer(func() error { return closer.Close(ctx) })
}

func (s *server) Subscribe(ctx context.Context, stream *protocol.Stream) (*protocol.Subscription, error) {
	var subscription extensions.Subscription
	err := answer(func() (err error) {
		if selective, ok := s.extension.(extensions.Selective); ok {
			subscription, err = selective.Subscribe(ctx, stream.Native())
		}
		return err
	})
	return protocol.NewSubscription(subscription), err
}

func (s *server) Receive(ctx context.Context, sent *protocol.Delivery) (*protocol.Receipt, error) {
	delivery := sent.Native()
	err := answer(func() error { return s.extension.(extensions.Subscriber).Receive(ctx, delivery) })
	return protocol.NewReceipt(delivery.Stops), err
}

// slowCall is how long a call may keep the rest of its group waiting before
// those run side by side.
const slowCall = time.Millisecond

func (s *server) Handle(ctx context.Context, calls *protocol.Calls) (*protocol.Replies, error) {
	replies := make([]*protocol.Reply, len(calls.Calls))
	handle := func(i int) {
		if err := safely(func() (err error) {
			replies[i], err = s.handle(ctx, calls.Calls[i])
			return err
		}); err != nil {
			replies[i] = protocol.ErrorReply(err)
		}
	}
	var running sync.WaitGroup
	started := time.Now()
	for i := range calls.Calls {
		if time.Since(started) < slowCall {
			handle(i)
		} else {
			running.Go(func() { handle(i) })
		}
	}
	running.Wait()
	return &protocol.Replies{Replies: replies}, nil
}

func (s *server) handle(ctx context.Context, call *protocol.Call) (*protocol.Reply, error) {
	switch {
	case call.Request != nil:
		request := call.Request.Native()
		err := s.extension.(extensions.RequestProcessor).ProcessRequest(ctx, call.Origin.Native(), &request)
		return &protocol.Reply{Request: protocol.NewRequest(&request)}, err
	case call.Page != nil:
		page := call.Page.Native()
		result, err := s.extension.(spider.Spider).Parse(ctx, page)
		if !errors.Is(err, spider.ErrRetry) && !errors.Is(err, spider.ErrGone) {
			err = cmp.Or(page.Err(), err)
		}
		return protocol.ResultReply(result), err
	case call.Failure != nil:
		result, err := s.extension.(spider.FailureHandler).Failed(ctx, call.Failure.Task.Native(), call.Failure.Error)
		return protocol.ResultReply(result), err
	default:
		items := protocol.Map(call.Items, (*protocol.Item).Native)
		err := extensions.ProcessItems(ctx, s.extension.(extensions.ItemProcessor), call.Origin.Native(), items)
		return &protocol.Reply{Items: protocol.Map(items, protocol.NewItem)}, err
	}
}
