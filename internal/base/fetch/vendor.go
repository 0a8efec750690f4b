package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/secret"
)

// A Vendor is an API that hands out proxies for a limited time.
type Vendor struct {
	URL string
	// Each is the JSON path of their list. Without it, the answer is a list, or has one on each line.
	Each string
	TTL  time.Duration
	// Scheme, User and Password complete a proxy that lacks them.
	Scheme, User, Password string
}

const (
	// vendorInterval spaces the calls, since vendors ban those who ask more often.
	vendorInterval = time.Second
	vendorTimeout  = 15 * time.Second
	maxVendorBytes = 4 << 20
	// renewalShare is the part of its time after which a proxy is replaced, so that no request is under way when it ends.
	renewalShare = 0.8
)

type vendorClient struct {
	Vendor
	// mu is held during a call, and guards the rest.
	mu       sync.Mutex
	calledAt time.Time
	lastErr  error
}

// renew asks the vendor, if there is one, unless a usable proxy has time left. It fails only if no proxy is left at all.
func (r *proxyRing) renew(ctx context.Context, isUsable func(*proxy) bool) error {
	v := r.vendor
	if v == nil {
		return nil
	}
	margin := time.Duration((1 - renewalShare) * float64(v.TTL))
	isFresh := func(p *proxy) bool { return time.Until(p.expires) > margin }
	has := func(holds func(*proxy) bool) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.proxies, holds)
	}
	isGood := func(p *proxy) bool { return isFresh(p) && isUsable(p) }
	if has(isGood) {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if has(isGood) {
		return nil
	}
	isAlive := func(p *proxy) bool { return p.expires.After(time.Now()) }
	wait := time.Until(v.calledAt.Add(vendorInterval))
	if wait <= 0 || v.lastErr == nil {
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
		v.calledAt = time.Now()
		var given []*proxy
		given, v.lastErr = v.call(ctx)
		r.replace(given, isFresh)
	}
	if v.lastErr != nil && !has(isAlive) {
		return Unreachable(fmt.Errorf("%w: the vendor's API: %w", errProxy, v.lastErr))
	}
	return nil
}

// replace adds the proxies that were given, and drops the old ones that are near their end. What is known of one stays.
func (r *proxyRing) replace(given []*proxy, isFresh func(*proxy) bool) {
	if len(given) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range given {
		if at := slices.IndexFunc(r.proxies, func(old *proxy) bool { return old.address == p.address }); at >= 0 {
			r.proxies[at].expires = p.expires
		} else {
			r.proxies = append(r.proxies, p)
		}
	}
	r.proxies = slices.DeleteFunc(r.proxies, func(p *proxy) bool { return !isFresh(p) && p.expires.Before(given[0].expires) })
}

// call's errors leave out the URL, which holds the vendor's key.
func (v *vendorClient) call(ctx context.Context) ([]*proxy, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), vendorTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.URL, nil)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxVendorBytes))
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		return nil, statusError(answer.StatusCode)
	}
	proxies := v.parse(strings.TrimPrefix(string(body), "\uFEFF"))
	if len(proxies) == 0 {
		return nil, fmt.Errorf("it gave no proxy, but %.150q", body)
	}
	for _, p := range proxies {
		p.expires = v.calledAt.Add(v.TTL)
	}
	return proxies, nil
}

func (v *Vendor) parse(body string) (proxies []*proxy) {
	entries := strings.Fields(body)
	if gjson.Valid(body) {
		entries = nil
		for _, entry := range gjson.Get(body, cmp.Or(v.Each, "@this")).Array() {
			entries = append(entries, addressOf(entry))
		}
	}
	for _, entry := range entries {
		if parts := strings.Split(entry, ":"); len(parts) == 4 && !strings.ContainsAny(entry, "@/[") {
			entry = url.UserPassword(parts[2], parts[3]).String() + "@" + parts[0] + ":" + parts[1]
		}
		if !strings.Contains(entry, "://") {
			entry = cmp.Or(v.Scheme, "http") + "://" + entry
		}
		u, err := url.Parse(secret.EscapePasswords(entry))
		if err != nil || u.Port() == "" || CheckProxy(entry) != nil {
			continue
		}
		if u.User == nil && v.User != "" {
			u.User = url.UserPassword(v.User, v.Password)
		}
		proxies = append(proxies, &proxy{address: u.String(), url: u})
	}
	return proxies
}

// addressOf reads a string, or an object under the names that vendors use.
func addressOf(entry gjson.Result) string {
	if !entry.IsObject() {
		return entry.Str
	}
	members := map[string]string{}
	for name, value := range entry.Map() {
		members[strings.ToLower(name)] = value.String()
	}
	address := cmp.Or(members["proxy"], members["server"], members["address"], members["ip"], members["host"], members["proxy_address"])
	if _, _, err := net.SplitHostPort(address); err != nil && members["port"] != "" {
		address = net.JoinHostPort(address, members["port"])
	}
	if user := cmp.Or(members["user"], members["username"], members["account"]); user != "" && !strings.Contains(address, "://") {
		address = url.UserPassword(user, cmp.Or(members["password"], members["pass"])).String() + "@" + address
	}
	return address
}
