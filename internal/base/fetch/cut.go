package fetch

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync/atomic"
)

type cutKey struct{}

// A cutter lets a dial find the request that it was started for.
type cutter struct {
	parent, request context.Context
	trace           httptrace.ClientTrace
	// connected says that the request has a connection, so that its dial may now serve another.
	connected atomic.Bool
}

// WithCut returns a context for one request. Cut ends the request, and also the connection that
// it is still opening, which net/http would keep until the timeout. Call cut in any case.
func WithCut(parent context.Context) (ctx context.Context, cut func()) {
	ctx, cancel := context.WithCancel(parent)
	c := &cutter{parent: parent, request: ctx}
	c.trace.GetConn = func(string) { c.connected.Store(false) }
	c.trace.GotConn = func(httptrace.GotConnInfo) { c.connected.Store(true) }
	return httptrace.WithClientTrace(context.WithValue(ctx, cutKey{}, c), &c.trace), cancel
}

// withoutCut returns a context for work that other requests share, which one request's cut must not end.
func withoutCut(ctx context.Context) context.Context {
	if c, ok := ctx.Value(cutKey{}).(*cutter); ok {
		return c.parent
	}
	return ctx
}

// dialUntilCut dials, and gives up the dial or the handshakes after it if the request ends without a connection.
func (dial dialFunc) dialUntilCut(ctx context.Context, network, address string, check func(string) error) (net.Conn, error) {
	c, ok := ctx.Value(cutKey{}).(*cutter)
	if !ok {
		return dial(ctx, network, address, check)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.ifUnconnected(cancel)
	conn, err := dial(ctx, network, address, check)
	if err == nil {
		c.ifUnconnected(func() { _ = conn.Close() })
	}
	return conn, err
}

func (c *cutter) ifUnconnected(giveUp func()) {
	context.AfterFunc(c.request, func() {
		if !c.connected.Load() {
			giveUp()
		}
	})
}
