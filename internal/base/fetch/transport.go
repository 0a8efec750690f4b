package fetch

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"time"
)

// maxTransports bounds the pools kept for the proxies that a plugin picks.
const maxTransports = 512

// A dialFunc connects, after asking check about each address that the name
// resolves to. Checking there leaves no room for a second, different answer
// from DNS.
type dialFunc func(ctx context.Context, network, address string, check func(resolved string) error) (net.Conn, error)

func dialTCP(ctx context.Context, network, address string, check func(string) error) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error { return check(resolved) }}
	return dialer.DialContext(ctx, network, address)
}

// transports keeps one pool for each route, so that a connection opened on the
// user's word or through one proxy never serves another route.
type transports struct {
	dial    dialFunc
	timeout time.Duration

	mu      sync.Mutex
	byRoute map[route]*http.Transport
}

type route struct {
	proxy   string
	guarded bool
	// mending says that the head of each answer is mended.
	mending bool
	tls     *tls.Config
}

// get returns the pool of a route. Through a proxy, only its TLS configuration counts.
func (t *transports) get(via *proxy, key route) *http.Transport {
	if via != nil {
		key = route{proxy: via.address, tls: key.tls}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if transport, ok := t.byRoute[key]; ok {
		return transport
	}
	if t.byRoute == nil || len(t.byRoute) >= maxTransports {
		for _, transport := range t.byRoute {
			transport.CloseIdleConnections()
		}
		t.byRoute = map[route]*http.Transport{}
	}
	t.byRoute[key] = t.build(via, key)
	return t.byRoute[key]
}

func (t *transports) build(via *proxy, key route) *http.Transport {
	check := func(resolved string) error {
		if key.guarded {
			return refusePrivateName(hostname(resolved))
		}
		return nil
	}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			// The transport lets a dial outlive its request.
			ctx, cancel := context.WithTimeout(ctx, t.timeout)
			defer cancel()
			connections.makeRoom()
			conn, err := t.dial.dialUntilCut(ctx, network, address, check)
			if err != nil && via != nil {
				err = fmt.Errorf("%w: %w", errProxy, err)
			}
			if err != nil {
				return nil, err
			}
			return connections.track(t, conn), nil
		},
		TLSClientConfig:        key.tls.Clone(),
		TLSHandshakeTimeout:    t.timeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		DisableCompression:     true,
		MaxIdleConns:           512,
		MaxIdleConnsPerHost:    512,
		IdleConnTimeout:        time.Minute,
		ReadBufferSize:         16 << 10,
		MaxResponseHeaderBytes: maxHeadBytes,
	}
	if via != nil {
		transport.Proxy = http.ProxyURL(via.url)
		transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
			return refusedByProxy(answer.StatusCode)
		}
	}
	if key.mending {
		mendHeads(transport)
	}
	return transport
}

func (t *transports) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, transport := range t.byRoute {
		transport.CloseIdleConnections()
	}
}
