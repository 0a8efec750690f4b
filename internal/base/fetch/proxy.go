package fetch

import (
	"cmp"
	"context"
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
	// banTime is how long a proxy that a host has refused is kept from that host.
	banTime = 10 * time.Minute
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
	// bans has, by host, until when the proxy is not to be used for it.
	bans map[string]time.Time
	// expires is set for a vendor's proxy.
	expires time.Time
	// keepers counts the accounts that stay with it.
	keepers int
}

// A Way says by which cookies and proxy a request goes. Its holder makes one request at a time.
type Way struct {
	// Jar and Kept are an account's. Without them, the client's jar is used, and the proxies take turns.
	Jar  http.CookieJar
	Kept *KeptProxy
	// Avoid lists the proxies to pass over, if there are others. Used is the one that the last request went through.
	Avoid []string
	Used  string
}

// A KeptProxy is the one that an account stays with, for as long as it works.
type KeptProxy struct{ proxy *proxy }

// A proxyRing hands out proxies in turn, passing over those set aside.
type proxyRing struct {
	mu      sync.Mutex
	proxies []*proxy
	next    int
	vendor  *vendorClient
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

func newProxyRing(addresses []string, vendor Vendor) (*proxyRing, error) {
	ring := &proxyRing{}
	if vendor.URL != "" {
		ring.vendor = &vendorClient{Vendor: vendor}
	}
	for _, address := range addresses {
		parsed, err := parseProxy(address)
		if err != nil {
			return nil, err
		}
		ring.proxies = append(ring.proxies, parsed)
	}
	return ring, nil
}

func (r *proxyRing) len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.vendor != nil {
		return max(len(r.proxies), 2) // It may give another.
	}
	return len(r.proxies)
}

// pick returns nil to go direct, which it never does if there are proxies: when
// all are set aside it tries the one that is due back first.
func (r *proxyRing) pick(ctx context.Context, chosen string, target *url.URL, way *Way) (*proxy, error) {
	if chosen != "" {
		parsed, err := parseProxy(chosen)
		if err != nil {
			return nil, Permanent(err)
		}
		return parsed, nil
	}
	if r.len() == 0 {
		u, err := http.ProxyFromEnvironment(&http.Request{URL: target})
		if err != nil {
			return nil, Permanent(err)
		}
		if u == nil {
			return nil, nil
		}
		return &proxy{address: u.String(), url: u}, nil
	}
	way = cmp.Or(way, &Way{})
	isUsable := func(p *proxy) bool {
		return !p.dueAt(target.Host).After(time.Now()) && !slices.Contains(way.Avoid, p.address)
	}
	if err := r.renew(ctx, isUsable); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	picked := r.choose(way.Kept, isUsable)
	if picked == nil {
		picked = slices.MinFunc(r.proxies, func(a, b *proxy) int { return a.dueAt(target.Host).Compare(b.dueAt(target.Host)) })
	}
	way.Used = picked.address
	return picked, nil
}

// dueAt is when the proxy may next be used for a host.
func (p *proxy) dueAt(host string) time.Time {
	if ban := p.bans[host]; ban.After(p.backAt) {
		return ban
	}
	return p.backAt
}

// choose returns nil if none is usable. An account that needs a proxy gets the one that fewest others have.
func (r *proxyRing) choose(kept *KeptProxy, isUsable func(*proxy) bool) (best *proxy) {
	if kept != nil && kept.proxy != nil && isUsable(kept.proxy) && slices.Contains(r.proxies, kept.proxy) {
		return kept.proxy
	}
	for range r.proxies {
		r.next = (r.next + 1) % len(r.proxies)
		candidate := r.proxies[(r.next+len(r.proxies)-1)%len(r.proxies)]
		if kept == nil && isUsable(candidate) {
			return candidate
		}
		if isUsable(candidate) && (best == nil || candidate.keepers < best.keepers) {
			best = candidate
		}
	}
	if best != nil {
		best.keepers++
		kept.proxy = best
	}
	return best
}

// HasOtherProxy reports whether there may be a proxy besides those that a way avoids and has just used.
func (c *Client) HasOtherProxy(way *Way) bool {
	isNew := way.Used != "" && !slices.Contains(way.Avoid, way.Used)
	return isNew && (c.proxies.vendor != nil || len(way.Avoid)+1 < c.proxies.len())
}

// BanProxy keeps a proxy from a host for a while. It returns the proxy's name, or "" if it was banned already.
func (c *Client) BanProxy(address, host string) string {
	r := c.proxies
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.proxies {
		if p.address == address && !p.bans[host].After(time.Now()) {
			if p.bans == nil {
				p.bans = map[string]time.Time{}
			}
			p.bans[host] = time.Now().Add(banTime)
			return p.url.Host
		}
	}
	return ""
}

// IsProxyFailure reports whether an error is that of a proxy, and says nothing of the host.
func IsProxyFailure(err error) bool { return errors.Is(err, errProxy) }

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
