package download

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// A Purpose says what a request is for, which decides the say that robots.txt has in it.
type Purpose int

const (
	// Crawling needs robots.txt to allow the request.
	Crawling Purpose = iota
	// Setup is for what the user named outright, such as a login or a sitemap. It keeps
	// only to a Crawl-delay that is known already.
	Setup
	// readingRobots is as Setup, for robots.txt itself.
	readingRobots
)

// A Permit lets one request start now. Send must be called on it.
type Permit struct {
	// Slot is the caller's to release, once it is done with the answer.
	Slot *Slot
	// MayCut lets Send end with ErrCutOff, if the request is safe to repeat.
	MayCut bool

	downloader *Downloader
	request    *fetch.Request
	purpose    Purpose
	gate       *fetch.Gate
	release    func()
}

// Admit waits until a request may start, in one of slots.
func (d *Downloader) Admit(ctx context.Context, request *fetch.Request, purpose Purpose, slots *Slots) (*Permit, error) {
	host := spider.Host(request.URL)
	if d.options.OnlyHost != "" && host != d.options.OnlyHost {
		return nil, fetch.Permanent(fmt.Errorf("it leads to another host, at %s", secret.Address(request.URL)))
	}
	crawlDelay, err := d.crawlDelay(ctx, request, purpose)
	if err != nil {
		return nil, err
	}
	gate, release := gates.Hold(host)
	slot, err := d.enter(ctx, gate, host, d.Pace(host).withCrawlDelay(crawlDelay), slots)
	if err != nil {
		release()
		return nil, err
	}
	return &Permit{Slot: slot, downloader: d, request: request, purpose: purpose, gate: gate, release: release}, nil
}

// enter returns inside the gate and holding a slot, at a moment when the host's rate
// lets a request start.
func (d *Downloader) enter(ctx context.Context, gate *fetch.Gate, host string, whole Pace, slots *Slots) (*Slot, error) {
	for {
		pace := d.Shares.Of(host, whole)
		// A redirect may lead to a host in which this worker has no share.
		slot, err := takeBoth(ctx, gate, host, max(pace.AtOnce, 1), slots)
		if err != nil {
			return nil, err
		}
		wait := gate.Start(time.Now(), pace.Interval, pace.Burst)
		if wait == 0 {
			return slot, nil
		}
		slot.Release()
		gate.Leave()
		if until := gate.PausedUntil(); time.Until(until) > d.options.GiveUpAfter {
			return nil, fetch.Permanent(fmt.Errorf("the host asks to wait until %s, longer than give_up_after", until.Format(time.RFC3339)))
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// takeBoth enters the gate and takes a slot. It never waits for one while it holds the
// other, because a task that has a slot may need the gate again, to log in or to render.
func takeBoth(ctx context.Context, gate *fetch.Gate, host string, atOnce int, slots *Slots) (*Slot, error) {
	for {
		if err := gate.Enter(ctx, atOnce); err != nil {
			return nil, err
		}
		if slot, ok := slots.tryAcquire(host); ok {
			return slot, nil
		}
		gate.Leave()
		slot, err := slots.acquire(ctx, host)
		if err != nil {
			return nil, err
		}
		if gate.TryEnter(atOnce) {
			return slot, nil
		}
		slot.Release()
	}
}

// Send makes the request and reads its answer, whatever the status. IsRetry says that
// the request has failed before. The host's speed adapts to the answer.
func (p *Permit) Send(ctx context.Context, isRetry bool) (*fetch.Response, error) {
	defer p.release()
	defer p.gate.Leave()
	route := routeOf(ctx)
	route.sent = nil
	route.isForPage = p.purpose == Crawling && p.request.Sink == nil
	response, err := p.exchange(ctx, isRetry)
	if !route.isForPage {
		return response, err
	}
	return p.downloader.judge(ctx, p.request, response, err)
}

func (p *Permit) exchange(ctx context.Context, isRetry bool) (*fetch.Response, error) {
	response, err := p.do(ctx)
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

// do makes the request, while its slot keeps the time.
func (p *Permit) do(ctx context.Context) (*fetch.Response, error) {
	request := *p.request
	request.Way = p.downloader.wayOf(ctx)
	if p.Slot == nil {
		return p.downloader.client.Do(ctx, &request)
	}
	var cut func()
	if method := cmp.Or(p.request.Method, http.MethodGet); p.MayCut && (method == http.MethodGet || method == http.MethodHead) {
		ctx, cut = fetch.WithCut(ctx)
		defer cut()
	}
	p.Slot.begin(cut)
	response, err := p.downloader.client.Do(ctx, &request)
	wasCut := p.Slot.end(err == nil)
	if wasCut {
		return nil, ErrCutOff
	}
	return response, err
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

// IsHeldUp reports whether a host keeps its requests waiting, by its robots.txt, its pace or a pause.
func (d *Downloader) IsHeldUp(host string) bool {
	gate, release := gates.Hold(host)
	defer release()
	return time.Until(gate.OpensAt()) > promptWithin || d.robotsSlots.IsLate(host)
}
