package download

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/robots"
	"github.com/recrawl/recrawl/spider"
)

const (
	robotsAgent    = "recrawl"
	robotsLifetime = 24 * time.Hour
	// staleRobotsLifetime is how long an old copy stands while the file cannot be had,
	// as RFC 9309 allows.
	staleRobotsLifetime = time.Hour
	// maxRobotsOrigins bounds the cache, at twice the lanes that a frontier may have. An evicted file is fetched again.
	maxRobotsOrigins = 1 << 15
)

// ErrDisallowed skips a task that robots.txt forbids.
const ErrDisallowed = SkipError("disallowed by robots.txt")

type robotsCache struct {
	mu       sync.Mutex
	byOrigin map[string]*robotsEntry
}

type robotsEntry struct {
	// crawlDelay is readable while the file is being fetched.
	crawlDelay atomic.Int64

	mu      sync.Mutex // held while fetching; guards the rest
	rules   *robots.Rules
	err     error
	expires time.Time
}

func (c *robotsCache) entry(origin string) *robotsEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.byOrigin[origin]
	if entry == nil {
		if c.byOrigin == nil || len(c.byOrigin) >= maxRobotsOrigins {
			c.byOrigin = map[string]*robotsEntry{}
		}
		entry = &robotsEntry{}
		c.byOrigin[origin] = entry
	}
	return entry
}

// originOf returns the scheme and host of a normalized URL.
func originOf(url string) string {
	return url[:strings.Index(url, "://")+len("://")+len(spider.Host(url))]
}

// crawlDelay returns the host's Crawl-delay. For crawling, it returns a SkipError if
// the request is disallowed, or the error that keeps robots.txt from being read.
func (d *Downloader) crawlDelay(ctx context.Context, request *fetch.Request, purpose Purpose) (time.Duration, error) {
	if d.options.IgnoreRobots {
		return 0, nil
	}
	origin := originOf(request.URL)
	entry := d.robots.entry(origin)
	if purpose != Crawling {
		return time.Duration(entry.crawlDelay.Load()), nil
	}
	rules, err := d.robotsRules(ctx, entry, request)
	switch {
	case err != nil:
		return 0, err
	case !rules.Allows(request.URL[len(origin):]):
		return 0, ErrDisallowed
	case rules.Delay > d.options.GiveUpAfter:
		return 0, fetch.Permanent(fmt.Errorf("robots.txt asks for %s between requests, longer than give_up_after", rules.Delay))
	}
	return rules.Delay, nil
}

// robotsRules fetches the file for a page's origin, unless the entry is still fresh.
func (d *Downloader) robotsRules(ctx context.Context, entry *robotsEntry, page *fetch.Request) (*robots.Rules, error) {
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !time.Now().After(entry.expires) {
		return entry.rules, entry.err
	}
	rules, err := d.fetchRobots(ctx, page)
	var lifetime time.Duration
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		lifetime = robotsLifetime
		entry.rules = rules
		entry.err = nil
		entry.crawlDelay.Store(int64(rules.Delay))
	case entry.rules != nil:
		lifetime = staleRobotsLifetime
	default:
		// The failure serves the tasks that wait now, but not their retries.
		lifetime = d.options.RetryDelay / 2
		entry.err = err
	}
	entry.expires = time.Now().Add(lifetime)
	return entry.rules, entry.err
}

func (d *Downloader) fetchRobots(ctx context.Context, page *fetch.Request) (*robots.Rules, error) {
	request := &fetch.Request{URL: originOf(page.URL) + "/robots.txt", Trust: page.Trust, Edit: page.Edit, MaxBody: fetch.DefaultMaxBody}
	response, err := d.follow(ctx, request, readingRobots, (*fetch.Response).Redirect)
	if _, skipped := errors.AsType[SkipError](err); skipped || errors.Is(err, fetch.ErrRedirectLoop) {
		return &robots.Rules{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get robots.txt: %w", err)
	}
	defer response.Release()
	switch {
	case response.Status == http.StatusTooManyRequests || response.Status >= http.StatusInternalServerError:
		return nil, fetch.Unreachable(fmt.Errorf("robots.txt answered HTTP %d, and nothing is fetched until it can be read", response.Status))
	case !response.OK():
		return &robots.Rules{}, nil
	}
	body, err := response.Body()
	if err != nil {
		return nil, fmt.Errorf("get robots.txt: %w", err)
	}
	return robots.Parse(body, robotsAgent), nil
}
