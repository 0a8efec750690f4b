package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
)

// parseBudget bounds the bytes being parsed at once. A tree takes about ten
// times the memory of its page.
const parseBudget = 8 << 20

// A crawler fetches and reads pages for a job. It knows no store.
type crawler struct {
	job     *Job
	record  Record // as joined
	client  *fetch.Client
	secrets *secret.Set
	echoes  *secret.Set // those that are masked in items too
	source  *template.Template
	allowed fetch.HostPatterns
	robots  robotsCache
	session session
	shared  SharedStore // nil for a worker alone
	shares  shares

	unpacking, parsing *semaphore.Weighted
}

func newCrawler(job *Job, record Record) (*crawler, error) {
	c := &crawler{
		job: job, record: record, secrets: secret.NewSet(job.Secrets), allowed: job.AllowHosts,
		echoes:    secret.NewSet(secret.Distinctive(job.Secrets, job.Credentials)),
		source:    template.Parse(job.Source),
		unpacking: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))),
		parsing:   semaphore.NewWeighted(parseBudget),
	}
	hostHeaders := map[string]map[string]string{}
	for name, host := range job.Hosts {
		hostHeaders[name] = host.Headers
	}
	var err error
	c.client, err = fetch.NewClient(fetch.Options{
		Timeout: job.Timeout, MaxBody: job.MaxBody, Headers: job.Headers, HostHeaders: hostHeaders,
		Proxies: job.Proxies, Secrets: c.secrets,
		Named: slices.Concat(job.NamedHosts, job.AllowHosts, slices.Collect(maps.Keys(job.Hosts))),
	})
	return c, err
}

// A skipError ends a task as skipped.
type skipError string

func (e skipError) Error() string { return string(e) }

// A stopError stops the whole batch, for the reason that it gives.
type stopError struct{ error }

// middleware returns the Edit of a task's requests, or nil.
func (c *crawler) middleware(t *task) func(context.Context, *extensions.Request) error {
	if len(c.job.Middleware) == 0 {
		return nil
	}
	return func(ctx context.Context, request *extensions.Request) error {
		request.Attempt = t.attempts + 1
		for _, processor := range c.job.Middleware {
			err := c.extension(ctx, func() error { return processor.ProcessRequest(ctx, t.origin(&c.record, t.Task.URL), request) })
			if err != nil {
				return fetch.Permanent(err)
			}
			if request.Skip != "" {
				return fetch.Permanent(skipError(request.Skip))
			}
		}
		return nil
	}
}

// extension calls the user's code. It turns a panic into an error, and waits
// while the code is unavailable.
func (c *crawler) extension(ctx context.Context, call func() error) error {
	var downSince time.Time
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := safely(call)
		if !errors.Is(err, extensions.ErrUnavailable) {
			return err
		}
		if downSince = cmp.Or(downSince, time.Now()); time.Since(downSince) > c.job.GiveUpAfter {
			return stopError{fmt.Errorf("gave up after %s: %w", c.job.GiveUpAfter, err)}
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func safely(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

// backoff is the wait after a number of failures: RetryDelay, doubling, with
// up to a quarter more at random.
func (j *Job) backoff(failures int, limit time.Duration) time.Duration {
	wait := min(float64(j.RetryDelay)*float64(uint64(1)<<min(max(failures, 1)-1, 40)), float64(max(limit, j.RetryDelay)))
	return time.Duration(wait * (1 + rand.Float64()/4))
}

// poke wakes the reader of a channel of capacity one.
func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
