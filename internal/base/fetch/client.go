// Package fetch makes HTTP requests as a careful browser would, and keeps the
// per-host gates that make them polite.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/sync/singleflight"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// Defaults for Options.
const (
	DefaultTimeout = 30 * time.Second
	DefaultMaxBody = 32 << 20
)

// Options configure a Client.
type Options struct {
	Timeout time.Duration // for one request, body included
	MaxBody int64         // before and after decompression

	// Headers go to hosts that are trusted with secrets, and the harmless ones
	// such as User-Agent to all. HostHeaders go to their host.
	Headers     map[string]string
	HostHeaders map[string]map[string]string

	// HostTLS replaces, for its hosts, the parts of TLS that it sets.
	TLS     TLS
	HostTLS map[string]TLS

	Proxies []string
	// Vendor gives proxies in place of that list, if its URL is set.
	Vendor Vendor
	// Named hosts may be private addresses, whoever links to them.
	Named HostPatterns
	// Secrets are masked in requests as given, and revealed as they are sent.
	Secrets *secret.Set
}

// A Client has one cookie jar and one pool of connections.
type Client struct {
	options    Options
	jar        http.CookieJar
	proxies    *proxyRing
	transports transports

	tls             *tlsConfigs
	issuers         boundedMap[fetchedIssuer]
	fetchingIssuers singleflight.Group

	// sloppyHosts have sent a head that must be mended before net/http reads it.
	sloppyHosts boundedMap[bool]
}

// NewClient returns a client, or an error that names a bad proxy or CA file.
func NewClient(options Options) (*Client, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.MaxBody = cmp.Or(options.MaxBody, DefaultMaxBody)
	proxies, err := newProxyRing(options.Proxies, options.Vendor)
	if err != nil {
		return nil, err
	}
	configs, err := newTLSConfigs(options.TLS, options.HostTLS)
	if err != nil {
		return nil, err
	}
	return &Client{
		options: options, jar: NewJar(), proxies: proxies, tls: configs,
		transports: transports{dial: dialTCP, timeout: options.Timeout},
	}, nil
}

// NewJar returns an empty jar.
func NewJar() http.CookieJar {
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // It never fails.
	return jar
}

func (c *Client) jarFor(request *Request) http.CookieJar {
	if request.Way != nil && request.Way.Jar != nil {
		return request.Way.Jar
	}
	return c.jar
}

// Close drops the idle connections.
func (c *Client) Close() { c.transports.closeIdle() }

// Jar returns the client's cookies.
func (c *Client) Jar() http.CookieJar { return c.jar }

// A Request is one hop.
type Request struct {
	Method string
	URL    string // normalized
	Body   string
	Header map[string]string
	Trust  Trust
	// Referrer gives the Referer and Origin headers, unless those are set in another way.
	Referrer Referrer
	// Render says that a browser will run the scripts of the answer.
	Render bool

	// IfNoneMatch and IfModifiedSince hold for this hop alone.
	IfNoneMatch, IfModifiedSince string
	// MaxBody replaces the client's limit.
	MaxBody int64
	// Way, if set, chooses the cookies and the proxy.
	Way *Way
	// Sink, if set, takes the body of a success. The timeout then bounds each wait for more of it.
	Sink Sink
	// Edit may change what is sent, last of all.
	Edit func(context.Context, *extensions.Request) error

	hops int
}

// Do sends one request and reads its answer, whatever the status. It moves on
// to the next proxy when one cannot be reached.
func (c *Client) Do(ctx context.Context, request *Request) (*Response, error) {
	out := extensions.Request{Method: cmp.Or(request.Method, http.MethodGet), URL: request.URL, Body: []byte(request.Body)}
	if request.Trust&TrustSecrets != 0 && c.options.Secrets != nil {
		out.URL = c.options.Secrets.Reveal(request.URL)
		out.Body = []byte(c.options.Secrets.Reveal(request.Body))
	}
	address, err := parseURL(out.URL)
	if err != nil {
		return nil, Permanent(err)
	}
	out.Header = c.header(request, address)
	target, err := applyEdit(ctx, request, &out, address)
	if err != nil {
		return nil, err
	}
	trust := request.Trust
	if target.Host != address.Host {
		trust |= TrustAddress // the user's own code chose it
	}

	for tries := c.proxies.len(); ; tries-- {
		response, err := c.sendMendingHead(ctx, &out, target, trust, request)
		hasAnotherProxy := tries > 1 && out.Proxy == ""
		if errors.Is(err, errProxy) && hasAnotherProxy && ctx.Err() == nil {
			continue
		}
		if err != nil {
			return nil, err
		}
		storeCookies(c.jarFor(request), address, response.Header)
		response.URL = request.URL
		response.secrets = c.options.Secrets
		return response, nil
	}
}

// applyEdit lets the request's Edit change what goes out, and returns where that is then to go.
func applyEdit(ctx context.Context, request *Request, out *extensions.Request, address *url.URL) (*url.URL, error) {
	if request.Edit == nil {
		return address, nil
	}
	unedited := out.URL
	if err := request.Edit(ctx, out); err != nil || out.URL == unedited {
		return address, err
	}
	edited, err := spider.NormalizeURL(out.URL)
	if err != nil {
		return nil, Permanent(err)
	}
	target, err := parseURL(edited)
	if err != nil {
		return nil, Permanent(err)
	}
	return target, nil
}

func (c *Client) send(ctx context.Context, out *extensions.Request, target *url.URL, trust Trust, asked *Request) (*Response, error) {
	proxy, err := c.proxies.pick(ctx, out.Proxy, target, asked.Way)
	if err != nil {
		return nil, err
	}
	guarded := trust&TrustAddress == 0 && !c.options.Named.NamesHostname(target.Hostname())
	if guarded && proxy != nil {
		if err := refusePrivateName(target.Hostname()); err != nil {
			return nil, err
		}
	}
	if proxy != nil && target.Opaque != "" && target.Scheme == "http" && strings.HasPrefix(proxy.url.Scheme, "http") {
		// An HTTP proxy needs the whole URL, which net/http leaves out for an opaque path.
		absolute := *target
		absolute.Opaque = "//" + target.Host + target.Opaque
		target = &absolute
	}

	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(c.options.Timeout, cancel)
	defer timeout.Stop()
	request := http.Request{Method: out.Method, URL: target, Header: out.Header, Host: out.Header.Get("Host")}
	if len(out.Body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(out.Body)), nil }
		request.Body = io.NopCloser(bytes.NewReader(out.Body))
		request.ContentLength = int64(len(out.Body))
	}

	response := &Response{Started: time.Now(), maxBody: cmp.Or(asked.MaxBody, c.options.MaxBody)}
	sloppy, _ := c.sloppyHosts.load(target.Host)
	transport := c.transports.get(proxy, route{guarded: guarded, mending: sloppy, tls: c.tls.current(target.Host)})
	answer, err := transport.RoundTrip(request.WithContext(attempt)) //nolint:bodyclose // read closes it
	if err == nil && asked.Sink != nil && answer.StatusCode == http.StatusOK {
		err = response.stream(answer, asked.Sink, func() { timeout.Reset(c.options.Timeout) })
	} else if err == nil {
		err = response.read(answer)
	}
	response.Duration = time.Since(response.Started)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil && !errors.As(err, new(SinkError)) {
		err = classify(err, target.Host, answer != nil, attempt.Err() != nil, c.options.Timeout)
	}
	if proxy == nil && !sloppy && errors.Is(err, errMalformed) {
		c.sloppyHosts.store(target.Host, true)
		return nil, mendableError{err}
	}
	if proxy != nil {
		err = c.proxies.report(proxy, response.Status, err)
	}
	return response, err
}

// parseURL keeps the path byte for byte, where net/url would escape it anew or
// refuse a stray percent sign.
func parseURL(normalized string) (*url.URL, error) {
	scheme, rest, ok := strings.Cut(normalized, "://")
	slash := strings.IndexByte(rest, '/')
	if !ok || slash <= 0 {
		return nil, fmt.Errorf("%q is not an http or https URL", normalized)
	}
	path, query, hasQuery := strings.Cut(rest[slash:], "?")
	u := &url.URL{Scheme: scheme, Host: rest[:slash], Path: path, RawPath: path, RawQuery: query, ForceQuery: hasQuery}
	if unescaped, err := url.PathUnescape(path); err == nil {
		u.Path = unescaped
	}
	if u.EscapedPath() != path && !strings.HasPrefix(path, "//") {
		u.Opaque = path
	}
	return u, nil
}
