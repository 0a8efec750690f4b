package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// gates is shared by every job of the process, as a host's patience is.
var gates fetch.Gates

// A pace is how fast one host may be asked.
type pace struct {
	atOnce   int
	interval time.Duration
	burst    int
}

func (c *crawler) pace(host string, crawlDelay time.Duration) pace {
	own, _ := fetch.ForHost(c.job.Hosts, host)
	p := pace{atOnce: cmp.Or(own.PerHost, c.job.PerHost), burst: cmp.Or(own.Burst, c.job.Burst)}
	if rate := cmp.Or(own.Rate, c.job.Rate); rate > 0 {
		p.interval = time.Duration(float64(time.Second) / rate)
	}
	if crawlDelay > 0 {
		p.interval, p.burst = max(p.interval, crawlDelay), 1
	}
	return p
}

// workers bounds how many tasks are under way. A nil one bounds nothing.
type workers chan struct{}

func (w workers) tryAcquire() bool {
	select {
	case w <- struct{}{}:
		return true
	default:
		return w == nil
	}
}

func (w workers) acquire(ctx context.Context) error {
	select {
	case w <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w workers) release() {
	if w != nil {
		<-w
	}
}

// admit returns holding a place at the gate and a worker, at a moment when a
// request may start. It never waits for one while it holds the other: a worker
// may itself need the gate, to log in or to render.
func (c *crawler) admit(ctx context.Context, gate *fetch.Gate, host string, whole pace, pool workers) error {
	for {
		// A redirect may lead to a host where this worker has no place.
		p := c.shares.of(host, whole)
		p.atOnce = max(p.atOnce, 1)
		if err := gate.Enter(ctx, p.atOnce); err != nil {
			return err
		}
		if !pool.tryAcquire() {
			gate.Leave()
			if err := pool.acquire(ctx); err != nil {
				return err
			}
			if !gate.TryEnter(p.atOnce) {
				pool.release()
				continue
			}
		}
		wait := gate.Start(time.Now(), p.interval, p.burst)
		if wait == 0 {
			return nil
		}
		pool.release()
		gate.Leave()
		if until := gate.PausedUntil(); time.Until(until) > c.job.GiveUpAfter {
			return fetch.Permanent(fmt.Errorf("the host asks to wait until %s, longer than give_up_after", until.Format(time.RFC3339)))
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// exchange sends an admitted request, and leaves the gate knowing the answer.
func (c *crawler) exchange(ctx context.Context, gate *fetch.Gate, request *fetch.Request, failedBefore bool) (*fetch.Response, error) {
	defer gate.Leave()
	response, err := c.client.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	gate.Answered(response.Started, response.Status, failedBefore)
	if wait := response.RetryAfter(); wait > 0 && !fetch.IsPermanent(fetch.StatusError(response.Status)) {
		gate.Pause(time.Now().Add(wait))
		if c.shared != nil {
			if err := c.shared.Pause(ctx, spider.Host(request.URL), wait); err != nil {
				return nil, storeError{err}
			}
		}
	}
	return response, nil
}

// send makes one request outside the queue, within its host's limits.
func (c *crawler) send(ctx context.Context, request *fetch.Request) (*fetch.Response, error) {
	return c.sendAfter(ctx, request, c.robots.delay(originOf(request.URL)))
}

func (c *crawler) sendAfter(ctx context.Context, request *fetch.Request, crawlDelay time.Duration) (*fetch.Response, error) {
	host := spider.Host(request.URL)
	gate, release := gates.Hold(host)
	defer release()
	if err := c.admit(ctx, gate, host, c.pace(host, crawlDelay), nil); err != nil {
		return nil, err
	}
	return c.exchange(ctx, gate, request, false)
}

// maxListBody is above the 50 MB that a sitemap may have.
const maxListBody = 64 << 20

// Fetch implements spider.Fetcher.
func (c *crawler) Fetch(ctx context.Context, wanted spider.Task) (*spider.Response, error) {
	t := &task{}
	if t.queued, _ = firstTask(wanted, nil); t.Task.Invalid != "" {
		return nil, fetch.Permanent(errors.New(t.Task.Invalid))
	}
	request := t.request()
	request.Edit, request.MaxBody = c.middleware(t), max(c.job.MaxBody, maxListBody)
	response, err := fetch.Get(ctx, request, c.send, c.job.Retries, func(failures int) time.Duration {
		return c.job.backoff(failures, c.job.GiveUpAfter)
	})
	if err != nil {
		return nil, err
	}
	page, err := response.Page(t.Task, c.job.Encoding)
	if err == nil {
		page.Body, err = response.Gunzip(page.Body)
	}
	return page, err
}

// sendIfAllowed is send for a request that robots.txt has a say in.
func (c *crawler) sendIfAllowed(ctx context.Context, request *fetch.Request) (*fetch.Response, error) {
	delay, err := c.askRobots(ctx, request, nil)
	if err != nil {
		return nil, err
	}
	return c.sendAfter(ctx, request, delay)
}
