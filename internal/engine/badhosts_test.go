package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// The bad hosts answer only once the healthy one has served all its pages. With no retries,
// every task is done only if none had to time out first, and if a cut is no attempt.
func TestAHealthyHostIsCrawledWhileOthersHang(t *testing.T) {
	for name, test := range map[string]struct {
		hosts, pages int
		path         string
	}{
		"in their bodies": {10, 8, "*"},
		"on robots.txt":   {100, 1, "/robots.txt"},
		"so many that their requests are cut off": {100, 4, "*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const healthyPages = 50
			var served atomic.Int64
			finished := make(chan struct{})
			healthy := crawltest.NewSite(t, nil)
			healthy.Set("/robots.txt", "")
			healthy.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
				crawltest.Writef(w, "<h1>x</h1>")
				if served.Add(1) == healthyPages {
					close(finished)
				}
			})
			var urls strings.Builder
			for range test.hosts {
				bad := crawltest.NewSite(t, map[string]string{"/robots.txt": ""}).Numbered()
				bad.Handle(test.path, func(w http.ResponseWriter, r *http.Request) {
					crawltest.Writef(w, "<h1>x</h1>")
					_ = http.NewResponseController(w).Flush() // the crawler may have gone
					select {
					case <-finished:
					case <-r.Context().Done():
					}
				})
				fmt.Fprintf(&urls, "'%s/p/{1..%d}', ", bad.URL, test.pages)
			}
			lastByName := strings.Replace(healthy.URL, "127.0.0.1", "localhost", 1)
			spider := fmt.Sprintf("retries = 0\ntasks.urls = [%s'%s/p/{1..%d}']", &urls, lastByName, healthyPages)
			counts := crawltest.New(t, healthy, spider+crawltest.Titles).Run().Counts
			testenv.Equal(t, []int64{counts.Done, counts.Failed}, []int64{int64(test.hosts*test.pages + healthyPages), 0})
		})
	}
}

func TestAConcurrencyThatIsSetBoundsSlowRequestsToo(t *testing.T) {
	for _, concurrency := range []int{1, 32} {
		t.Run(fmt.Sprint(concurrency), func(t *testing.T) {
			t.Parallel()
			var active, beyond atomic.Int64
			site := crawltest.NewSite(t, nil)
			site.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
				if active.Add(1) > int64(concurrency) {
					beyond.Add(1)
				}
				time.Sleep(700 * time.Millisecond)
				active.Add(-1)
				crawltest.Writef(w, "<h1>x</h1>")
			})
			spider := fmt.Sprintf("robots = false\nper_host = 64\nconcurrency = %d", concurrency)
			testenv.Equal(t, crawltest.New(t, site, spider+numbered(concurrency+1)).Run().Counts.Done, int64(concurrency+1))
			testenv.Equal(t, beyond.Load(), 0)
		})
	}
}
