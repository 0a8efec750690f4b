package batch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/robots"
	"github.com/recrawl/recrawl/spider"
)

const (
	robotsAgent    = "recrawl"
	robotsLifetime = 24 * time.Hour
	// maxRobotsOrigins bounds the cache. An evicted file is fetched again.
	maxRobotsOrigins = 8192
)

type robotsCache struct {
	mu       sync.Mutex
	byOrigin map[string]*robotsEntry
}

type robotsEntry struct {
	mu      sync.Mutex // held while fetching
	rules   *robots.Rules
	err     error
	expires time.Time
	delay   time.Duration // guarded by the cache's mu
}

func (rc *robotsCache) entry(origin string) *robotsEntry {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	entry := rc.byOrigin[origin]
	if entry == nil {
		if rc.byOrigin == nil || len(rc.byOrigin) >= maxRobotsOrigins {
			rc.byOrigin = map[string]*robotsEntry{}
		}
		entry = &robotsEntry{}
		rc.byOrigin[origin] = entry
	}
	return entry
}

func (rc *robotsCache) delay(origin string) time.Duration {
	entry := rc.entry(origin)
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return entry.delay
}

func originOf(url string) string {
	return url[:strings.Index(url, "://")+len("://")+len(spider.Host(url))]
}

// askRobots returns the host's Crawl-delay, or a skipError if the request is
// disallowed, or the error that keeps robots.txt from being read.
func (c *crawler) askRobots(ctx context.Context, request *fetch.Request, pool workers) (time.Duration, error) {
	if c.job.IgnoreRobots {
		return 0, nil
	}
	origin := originOf(request.URL)
	entry := c.robots.entry(origin)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if time.Now().After(entry.expires) {
		rules, err := c.fetchRobots(ctx, origin, request, pool)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		entry.err, entry.expires = err, time.Now().Add(c.job.RetryDelay/2)
		if err == nil {
			entry.rules, entry.expires = rules, time.Now().Add(robotsLifetime)
			c.robots.mu.Lock()
			entry.delay = rules.Delay
			c.robots.mu.Unlock()
		} else if entry.rules != nil {
			// The RFC lets an old copy stand while the file cannot be had.
			entry.err, entry.expires = nil, time.Now().Add(time.Hour)
		}
	}
	if entry.err != nil {
		return 0, entry.err
	}
	if !entry.rules.Allows(request.URL[len(origin):]) {
		return 0, skipError("disallowed by robots.txt")
	}
	if entry.rules.Delay > c.job.GiveUpAfter {
		return 0, fetch.Permanent(fmt.Errorf("robots.txt asks for %s between requests, longer than give_up_after", entry.rules.Delay))
	}
	return entry.rules.Delay, nil
}

// fetchRobots takes a place in pool, which must not be the pool of the tasks: a
// task that renders may be waiting for this very file.
func (c *crawler) fetchRobots(ctx context.Context, origin string, page *fetch.Request, pool workers) (*robots.Rules, error) {
	if pool != nil {
		if err := pool.acquire(ctx); err != nil {
			return nil, err
		}
		defer pool.release()
	}
	request := &fetch.Request{URL: origin + "/robots.txt", Trust: page.Trust, Edit: page.Edit, MaxBody: fetch.DefaultMaxBody}
	response, err := fetch.Follow(ctx, request, c.send)
	if _, skipped := errors.AsType[skipError](err); skipped || errors.Is(err, fetch.ErrRedirectLoop) {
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
