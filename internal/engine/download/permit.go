package download

import (
	"context"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A Purpose says what a request is for, which decides the say that robots.txt has in it.
type Purpose int

const (
	// Crawling needs robots.txt to allow the request.
	Crawling Purpose = iota
	// Setup is for what the user named outright, such as a login or a sitemap, and for
	// robots.txt itself. It keeps only to a Crawl-delay that is known already.
	Setup
)

// A Permit lets one request start now. Send must be called on it.
type Permit struct {
	downloader *Downloader
	request    *fetch.Request
	gate       *fetch.Gate
	release    func()
}

// Admit waits until a request may start. With a permit it also returns holding one of
// slots, which the caller releases.
func (d *Downloader) Admit(ctx context.Context, request *fetch.Request, purpose Purpose, slots Slots) (*Permit, error) {
	crawlDelay, err := d.crawlDelay(ctx, request, purpose)
	if err != nil {
		return nil, err
	}
	host := spider.Host(request.URL)
	gate, release := gates.Hold(host)
	if err := d.enter(ctx, gate, host, d.Pace(host).withCrawlDelay(crawlDelay), slots); err != nil {
		release()
		return nil, err
	}
	return &Permit{downloader: d, request: request, gate: gate, release: release}, nil
}

// enter returns inside the gate and holding a slot, at a moment when the host's rate
// lets a request start.
func (d *Downloader) enter(ctx context.Context, gate *fetch.Gate, host string, whole Pace, slots Slots) error {
	for {
		pace := d.Shares.Of(host, whole)
		// A redirect may lead to a host in which this worker has no share.
		if err := takeBoth(ctx, gate, max(pace.AtOnce, 1), slots); err != nil {
			return err
		}
		wait := gate.Start(time.Now(), pace.Interval, pace.Burst)
		if wait == 0 {
			return nil
		}
		slots.Release()
		gate.Leave()
		if until := gate.PausedUntil(); time.Until(until) > d.options.GiveUpAfter {
			return fetch.Permanent(fmt.Errorf("the host asks to wait until %s, longer than give_up_after", until.Format(time.RFC3339)))
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// takeBoth enters the gate and takes a slot. It never waits for one while it holds the
// other, because a task that has a slot may need the gate again, to log in or to render.
func takeBoth(ctx context.Context, gate *fetch.Gate, atOnce int, slots Slots) error {
	for {
		if err := gate.Enter(ctx, atOnce); err != nil {
			return err
		}
		if slots.tryAcquire() {
			return nil
		}
		gate.Leave()
		if err := slots.Acquire(ctx); err != nil {
			return err
		}
		if gate.TryEnter(atOnce) {
			return nil
		}
		slots.Release()
	}
}

// Send makes the request and reads its answer, whatever the status. IsRetry says that
// the request has failed before. The host's speed adapts to the answer.
func (p *Permit) Send(ctx context.Context, isRetry bool) (*fetch.Response, error) {
	defer p.release()
	defer p.gate.Leave()
	response, err := p.downloader.client.Do(ctx, p.request)
	if err != nil {
		return nil, err
	}
	p.gate.Answered(response.Started, response.Status, isRetry)
	wait := response.RetryAfter()
	if wait <= 0 || fetch.IsPermanent(fetch.StatusError(response.Status)) {
		return response, nil
	}
	p.gate.Pause(time.Now().Add(wait))
	if share := p.downloader.options.SharePause; share != nil {
		if err := share(ctx, spider.Host(p.request.URL), wait); err != nil {
			return nil, err
		}
	}
	return response, nil
}

// HoldHost keeps what has been learnt of a host's speed, also between requests, until release.
func HoldHost(host string) (release func()) {
	_, release = gates.Hold(host)
	return release
}

// PauseHost holds back every request of this process to a host.
func PauseHost(host string, until time.Time) {
	gate, release := gates.Hold(host)
	defer release()
	gate.Pause(until)
}

// Slots bound how many things are under way at once. Nil bounds nothing.
type Slots chan struct{}

// Acquire waits for a free slot.
func (s Slots) Acquire(ctx context.Context) error {
	if s.tryAcquire() {
		return nil
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s Slots) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return s == nil
	}
}

// Release frees a slot.
func (s Slots) Release() {
	if s != nil {
		<-s
	}
}
