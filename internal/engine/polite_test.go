package engine_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func numbered(count int) string {
	return fmt.Sprintf("\ntasks.urls = ['SITE/p/{1..%d}']%s", count, crawltest.Titles)
}

func TestAHostGetsFourAtOnceFromAllSpiders(t *testing.T) {
	t.Parallel()
	var active, most atomic.Int64
	site := crawltest.NewSite(t, nil)
	site.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
		now := active.Add(1)
		for old := most.Load(); now > old && !most.CompareAndSwap(old, now); old = most.Load() {
			continue
		}
		time.Sleep(20 * time.Millisecond)
		active.Add(-1)
		crawltest.Writef(w, "<h1>x</h1>")
	})
	var running sync.WaitGroup
	for range 3 {
		c := crawltest.New(t, site, numbered(20))
		running.Go(func() { c.Run() })
	}
	running.Wait()
	testenv.Equal(t, []int64{most.Load(), int64(len(site.Hits()))}, []int64{4, 60})
}

func TestRateAndCrawlDelaySpaceRequests(t *testing.T) {
	for name, test := range map[string][2]string{
		"rate":        {"rate = 20", ""},
		"host's rate": {"rate = 1000\nhosts.'127.0.0.1'.rate = 20", ""},
		"Crawl-delay": {"burst = 9", "User-agent: *\nCrawl-delay: 0.05"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := crawltest.NewSite(t, map[string]string{"/robots.txt": test[1]}).Numbered()
			started := time.Now()
			crawltest.New(t, site, test[0]+numbered(9)).Run()
			for i, hit := range site.Hits() {
				testenv.Equal(t, hit.At.Sub(started) >= time.Duration(i)*50*time.Millisecond, true)
			}
		})
	}
}

func TestRetryAfterHoldsTheWholeHost(t *testing.T) {
	for name, value := range map[string]func(http.Header){
		"seconds": func(h http.Header) { h.Set("Retry-After", "1") },
		"date": func(h http.Header) {
			h.Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			h.Set("Retry-After", "Mon, 01 Jan 2001 00:00:01 GMT")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := crawltest.NewSite(t, nil).Numbered()
			site.Handle("/p/1", func(w http.ResponseWriter, _ *http.Request) {
				site.Set("/p/1", "<h1>1</h1>")
				value(w.Header())
				w.WriteHeader(http.StatusTooManyRequests)
			})
			testenv.Equal(t, crawltest.New(t, site, "per_host = 1"+numbered(3)).Run().Counts.Items, 3)
			testenv.Equal(t, site.Hits()[1].At.Sub(site.Hits()[0].At) >= time.Second, true)
		})
	}
}

func TestAHostThatThrottlesLosesNoTask(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			limit, site := rate.NewLimiter(100, 5), crawltest.NewSite(t, nil)
			site.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
				if !limit.Allow() {
					w.WriteHeader(status)
				}
				crawltest.Writef(w, "<h1>x</h1>")
			})
			testenv.Equal(t, crawltest.New(t, site, "retry_delay = '100ms'"+numbered(200)).Run().Counts.Items, 200)
			testenv.Equal(t, len(site.Hits()) < 400, true)
		})
	}
}

func TestRobots(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/robots.txt": "User-agent: *\nDisallow: /\n\nUser-agent: recrawl\nDisallow: /p/2"}).Numbered()
	site.Handle("/p/3", http.RedirectHandler("/p/22", http.StatusFound).ServeHTTP)
	c := crawltest.New(t, site, numbered(3))
	testenv.Equal(t, c.Run().Counts.Skipped, 2)
	testenv.Equal(t, len(site.TakeURIs()), 2)

	site.Fail("/robots.txt", http.StatusServiceUnavailable)
	testenv.Equal(t, c.Run().Counts.Failed, 3)
	testenv.Contains(t, c.Failures()[0], "robots.txt answered HTTP 503")
	testenv.Equal(t, site.TakeURIs(), nil)

	site.Set("/robots.txt", "User-agent: *\nCrawl-delay: 86400")
	c.Run()
	testenv.Contains(t, c.Failures()[0], "24h0m0s between requests")

	testenv.Equal(t, c.Configure("robots = false"+numbered(3)).Run().Counts.Done, 3)
}

func TestADeadHostIsProbedAndGivenUp(t *testing.T) {
	t.Parallel()
	dead, live := crawltest.NewSite(t, nil), crawltest.NewSite(t, nil).Numbered()
	dead.Handle("*", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c := crawltest.New(t, live, fmt.Sprintf("give_up_after = '2s'\nretry_delay = '50ms'\ntasks.urls = ['%s/p/{1..20000}', 'SITE/p/{1..50}']", dead.URL)+crawltest.Titles)
	summary := c.Run()
	testenv.Equal(t, []int64{summary.Counts.Done, summary.Counts.Failed}, []int64{50, 20000})
	testenv.Equal(t, len(dead.Hits()) < 100, true)
	testenv.Contains(t, c.Failures()[100], "gave up on the host after 2s")
}

func TestOtherHostsGoOnWhileOneIsDown(t *testing.T) {
	t.Parallel()
	down, live := crawltest.NewSite(t, nil), crawltest.NewSite(t, nil).Numbered()
	down.Handle("*", func(http.ResponseWriter, *http.Request) {
		if len(live.Hits()) >= 50 && len(down.Hits()) >= 28 {
			down.Numbered()
		}
		panic(http.ErrAbortHandler)
	})
	c := crawltest.New(t, live, fmt.Sprintf("retries = 20\nretry_delay = '20ms'\ntasks.urls = ['%s/p/{1..3000}', 'SITE/p/{1..50}']", down.URL)+crawltest.Titles)
	testenv.Equal(t, c.Run().Counts.Done, 3050)
}

func TestAHostThatComesBackLosesNoTask(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil)
	site.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
		if len(site.Hits()) >= 28 {
			site.Numbered()
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	summary := crawltest.New(t, site, "retries = 1\nretry_delay = '20ms'"+numbered(300)).Run()
	testenv.Equal(t, summary.Counts.Failed <= 8, true)
	testenv.Equal(t, summary.State, batch.Done)
}

func TestARunOfDeadPagesIsNotADeadHost(t *testing.T) {
	for _, first := range []int{1, 11} {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			t.Parallel()
			site := crawltest.NewSite(t, nil).Numbered()
			for i := range 60 {
				site.Fail(fmt.Sprint("/p/", first+i), http.StatusBadGateway)
			}
			summary := crawltest.New(t, site, numbered(400)).Run()
			testenv.Equal(t, []int64{summary.Counts.Done, summary.Counts.Failed}, []int64{340, 60})
		})
	}
}

func TestWaitingTasksHoldNoWorker(t *testing.T) {
	t.Parallel()
	waiting, other := crawltest.NewSite(t, nil).Numbered(), crawltest.NewSite(t, nil).Numbered()
	waiting.Handle("/p/1", func(w http.ResponseWriter, _ *http.Request) {
		if len(other.Hits()) < 20 {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		crawltest.Writef(w, "<h1>1</h1>")
	})
	c := crawltest.New(t, waiting, fmt.Sprintf("concurrency = 1\nretries = 1\ntasks.urls = ['SITE/p/{1..5}', '%s/p/{1..20}']", other.URL)+crawltest.Titles)
	testenv.Equal(t, c.Run().Counts.Done, 25)
}
