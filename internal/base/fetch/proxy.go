package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/secret"
)

const (
	// silentFailures in a row set aside a proxy that connects but passes nothing on.
	silentFailures = 3
)

// asideBackoff is how long a proxy is set aside, by how often in a row that has happened.
var asideBackoff = backoff.Policy{First: 15 * time.Second, Limit: 5 * time.Minute}

var errProxy = errors.New("the proxy failed")

type proxy struct {
	address string
	url     *url.URL

	failures   int
	timesAside int
	backAt     time.Time
}

// A proxyRing hands out proxies in turn, passing over those set aside.
type proxyRing struct {
	mu      sync.Mutex
	proxies []*proxy
	next    int
}

// CheckProxy says what is wrong with a proxy URL, without its password.
func CheckProxy(address string) error {
	_, err := parseProxy(address)
	return err
}

func parseProxy(address string) (*proxy, error) {
	u, err := url.Parse(secret.EscapePasswords(address))
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return nil, fmt.Errorf("the proxy %q is not like http://host:port or socks5://user:password@host:port", secret.Address(address))
	}
	return &proxy{address: address, url: u}, nil
}

func newProxyRing(addresses []string) (*proxyRing, error) {
	ring := &proxyRing{}
	for _, address := range addresses {
		parsed, err := parseProxy(address)
		if err != nil {
			return nil, err
		}
		ring.proxies = append(ring.proxies, parsed)
	}
	return ring, nil
}

func (r *proxyRing) len() int { return len(r.proxies) }

// pick returns nil to go direct, which it never does if there are proxies: when
// all are set aside it tries the one that is due back first.
func (r *proxyRing) pick(chosen string, target *url.URL) (*proxy, error) {
	if chosen != "" {
		return parseProxy(chosen)
	}
	if len(r.proxies) == 0 {
		u, err := http.ProxyFromEnvironment(&http.Request{URL: target})
		if u == nil {
			return nil, err
		}
		return &proxy{address: u.String(), url: u}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for range r.proxies {
		candidate := r.proxies[r.next]
		r.next = (r.next + 1) % len(r.proxies)
		if !candidate.backAt.After(now) {
			return candidate, nil
		}
	}
	return slices.MinFunc(r.proxies, func(a, b *proxy) int { return a.backAt.Compare(b.backAt) }), nil
}

// report records how a request through p went, and names p in its error.
func (r *proxyRing) report(p *proxy, status int, err error) error {
	if err == nil {
		err = refusedByProxy(status)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !errors.Is(err, errProxy) && !IsUnreachable(err) {
		p.failures = 0
		p.timesAside = 0
		p.backAt = time.Time{}
		return err
	}
	p.failures++
	if errors.Is(err, errProxy) || p.failures >= silentFailures {
		if !p.backAt.After(time.Now()) {
			p.timesAside++
		}
		p.backAt = time.Now().Add(asideBackoff.Wait(p.timesAside))
	}
	return Unreachable(fmt.Errorf("through proxy %s: %w", p.url.Host, err))
}

func refusedByProxy(status int) error {
	if status == http.StatusProxyAuthRequired {
		return fmt.Errorf("%w: it refused the user name or password", errProxy)
	}
	return nil
}
