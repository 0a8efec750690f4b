// Package download is the one way to fetch. Every request, whether of a batch, a
// trial, a task source, a login or a rendered page, is admitted here under robots.txt
// and its host's limits, and then sent.
package download

import (
	"context"
	"net/http"
	"net/url"
	"runtime"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// gates is shared by every job of the process, so that two spiders on one host
// stay within that host's limits together.
var gates fetch.Gates

// Options configure a Downloader.
type Options struct {
	Client fetch.Options
	// Encoding replaces the one that pages declare.
	Encoding string

	Limits       Limits
	HostLimits   map[string]Limits // by host name, with or without a port
	IgnoreRobots bool
	// OnlyHost, if set, is the one host that may be asked for anything.
	OnlyHost string
	// RobotsAtOnce bounds the robots.txt files that are fetched at once. Elastic is as for NewSlots.
	RobotsAtOnce int
	Elastic      bool

	Retries    int
	RetryDelay time.Duration
	// GiveUpAfter bounds the wait for a host or for the middleware.
	GiveUpAfter time.Duration

	// Spider and Batch are for the middleware's extensions.Origin.
	Spider     string
	Batch      int
	Middleware []extensions.RequestProcessor
	Browser    Browser
	// Authenticator is nil for a spider that does not log in.
	Authenticator spider.Authenticator
	// Accounts take its place where there are several. OnLogin is told how each of their logins went.
	Accounts []Account
	OnLogin  func(ctx context.Context, account *Account, refusal error)
	// RetryStatuses are those by which a site refuses a request that may pass later, or by another way.
	RetryStatuses []int
	Log           zerolog.Logger

	// SharePause, if set, tells the other workers that a host has asked for a pause.
	SharePause func(ctx context.Context, host string, wait time.Duration) error
}

// A Downloader has the connections, the robots.txt files and the accounts of one job.
// Its methods are safe for concurrent use.
type Downloader struct {
	// Shares is this worker's part of each host's limits.
	Shares Shares

	options  Options
	client   *fetch.Client
	robots   robotsCache
	accounts *accountPool
	// robotsSlots are not the tasks' slots: a task that renders may be waiting for the very file.
	robotsSlots *Slots
	// decompressing keeps more pages from being inflated at once than can be parsed.
	decompressing Semaphore
}

// New returns a downloader, or an error that names a bad proxy or CA file.
func New(options Options) (*Downloader, error) {
	client, err := fetch.NewClient(options.Client)
	if err != nil {
		return nil, err
	}
	return &Downloader{
		options: options, client: client, accounts: newAccountPool(&options, client.Jar()),
		robotsSlots:   NewSlots(options.RobotsAtOnce, options.Elastic),
		decompressing: make(Semaphore, runtime.GOMAXPROCS(0)),
	}, nil
}

// Close drops the idle connections.
func (d *Downloader) Close() { d.client.Close() }

// Cookies returns those that the accounts have for a URL.
func (d *Downloader) Cookies(address string) (all []*http.Cookie) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	for _, a := range d.accounts.all {
		all = append(all, a.jar.Cookies(parsed)...)
	}
	return all
}

// A SkipError ends a task as skipped.
type SkipError string

func (e SkipError) Error() string { return string(e) }

// NewRequest returns the first request of a task. Attempt counts from 1.
func (d *Downloader) NewRequest(task *spider.Task, trust fetch.Trust, attempt int) *fetch.Request {
	return &fetch.Request{
		Method: task.Method, URL: task.URL, Body: task.Body, Header: task.Header,
		Trust: trust, Referrer: fetch.ReferrerOf(task), Render: task.Render, Edit: d.middleware(task, attempt),
	}
}

// middleware returns the Edit of a task's requests, or nil.
func (d *Downloader) middleware(task *spider.Task, attempt int) func(context.Context, *extensions.Request) error {
	if len(d.options.Middleware) == 0 {
		return nil
	}
	origin := extensions.Origin{
		Spider: d.options.Spider, Batch: d.options.Batch, URL: task.URL, Page: task.Page, Fields: task.Fields, State: task.State,
	}
	return func(ctx context.Context, request *extensions.Request) error {
		request.Attempt = attempt
		routeOf(ctx).sent = &sentRequest{task, origin, request}
		for _, processor := range d.options.Middleware {
			err := usercode.Call(ctx, d.options.GiveUpAfter, func() error { return processor.ProcessRequest(ctx, origin, request) })
			if err != nil {
				return fetch.Permanent(err)
			}
			if request.Skip != "" {
				return fetch.Permanent(SkipError(request.Skip))
			}
		}
		return nil
	}
}

// Page returns an answer as a spider reads it. The page is valid until the answer is released.
func (d *Downloader) Page(ctx context.Context, task *spider.Task, response *fetch.Response) (*spider.Response, error) {
	if err := d.decompressing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer d.decompressing.Release()
	return response.Page(*task, d.options.Encoding)
}

// RetryDelay is the wait before another attempt, after a number of failures.
func (d *Downloader) RetryDelay(failures int) time.Duration {
	return backoff.Policy{First: d.options.RetryDelay, Limit: d.options.GiveUpAfter}.Wait(failures)
}
