//go:build unix

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func storeKey(uri string) string { return fmt.Sprintf("store = '%s'\n", uri) + quietZone() }

// serves starts workers, and returns when all of them have joined.
func (p *project) serves(count int) (workers []*process) {
	for range count {
		workers = append(workers, p.start("serve"))
	}
	testenv.Await(p, "the workers", func() bool { return len(p.rows("workers", "pid")) >= count })
	return workers
}

// A timedSite answers slowly, and notes when each request came.
type timedSite struct {
	*crawltest.Site
	mu         sync.Mutex
	now, most  int
	times      []time.Time
	refusedAt  time.Time
	refuseOnce string
}

func newTimedSite(t *testing.T, latency time.Duration, refuseOnce string) *timedSite {
	s := &timedSite{Site: crawltest.NewSite(t, nil), refuseOnce: refuseOnce}
	s.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.times = append(s.times, time.Now())
		if r.URL.Path == s.refuseOnce && s.refusedAt.IsZero() {
			s.refusedAt = time.Now()
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		s.now++
		s.most = max(s.most, s.now)
		s.mu.Unlock()
		time.Sleep(latency)
		s.mu.Lock()
		s.now--
		crawltest.Writef(w, "<title>%s</title><h1>%[1]s</h1>", r.URL.Path)
	})
	return s
}

func TestAFleet(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	_, address := testenv.ReplicaSet(t, 1, "DATABASE")
	store := func(database string) string { return storeKey(strings.Replace(address, "DATABASE", database, 1)) }

	t.Run("keeps to a host's limits and pauses together", func(t *testing.T) {
		site := newTimedSite(t, 50*time.Millisecond, "/p/100")
		p := newProject(t, site.URL, store("limits")+titles+"per_host = 4\nrate = 40\ntasks.urls = ['SITE/p/{1..200}']")
		p.serves(2)
		run := p.start("run s")
		testenv.Await(t, "a leader and two helpers", func() bool {
			doing := p.rows("workers", "doing")
			slices.Sort(doing)
			return slices.Equal(doing, []string{"helps with batch 1 of s", "helps with batch 1 of s", "leads batch 1 of s"})
		})
		run.wait(0)
		testenv.Equal(t, p.rows("report", "items", "pages"), []string{"200 200"})
		testenv.Equal(t, len(site.times), 201)
		if site.most > 4 {
			t.Errorf("%d requests at once", site.most)
		}
		for i, at := range site.times {
			if since := at.Sub(site.refusedAt); since > 1500*time.Millisecond && since < 2900*time.Millisecond {
				t.Errorf("a request %s into the pause", since)
			}
			// Each worker may start with a request in hand.
			if i >= 88 && at.Sub(site.times[i-88]) < 2*time.Second {
				t.Errorf("88 requests in %s", at.Sub(site.times[i-88]))
			}
		}
	})

	t.Run("opens one batch for each slot", func(t *testing.T) {
		site := newTimedSite(t, 0, "")
		p := newProject(t, site.URL, store("slots")+titles+"schedule = '@every 2s'\ntasks.urls = ['SITE/p/{1..5}']")
		workers := p.serves(3)
		testenv.Await(t, "four batches", func() bool { return len(p.rows("batches", "slot")) >= 4 })
		for _, worker := range workers {
			worker.kill()
		}
		slots := p.rows("batches", "slot")
		testenv.Equal(t, slices.Compact(slices.Clone(slots)), slots)
		testenv.Equal(t, p.rows("batches", "state", "items")[:3], slices.Repeat([]string{"done 5"}, 3))
	})

	t.Run("refuses a worker with other rules", func(t *testing.T) {
		config := store("rules") + titles + "tasks.urls = ['SITE/p/1']\n"
		newProject(t, "http://127.0.0.1:1", config).serves(1)
		other := newProject(t, "http://127.0.0.1:1", config+"per_host = 3")
		testenv.Contains(t, other.run(1, "run s"), "cannot join")

		reloading := newProject(t, "http://127.0.0.1:1", config)
		worker := reloading.start("serve")
		worker.awaitLog("serving")
		reloading.write("config.toml", config+"per_host = 3")
		worker.signal(syscall.SIGHUP)
		worker.awaitLog("waiting for the other workers")
		reloading.write("config.toml", config)
		worker.signal(syscall.SIGHUP)
		testenv.Await(t, "it to serve again", func() bool { return strings.Count(worker.stderr.String(), `"serving"`) == 3 })
		worker.signal(syscall.SIGTERM)
		worker.wait(0)
	})

	t.Run("goes on from a copied store", func(t *testing.T) {
		site := treeSite(t, 300)
		p := newProject(t, site.URL, quietZone()+treeSpider)
		copyStore := "copy-store " + strings.Replace(address, "DATABASE", "copied", 1)
		for range 2 {
			p.run(0, "run s")
			testenv.Contains(t, p.run(0, copyStore), "s: copied\n", "stats: copied")
		}
		testenv.Contains(t, p.run(0, copyStore), "copied before")
		before := p.outcome()
		moved := newProject(t, site.URL, store("copied")+treeSpider)
		testenv.Equal(t, moved.outcome(), before)
		p.run(0, "run s")
		moved.run(0, "run s")
		testenv.Equal(t, moved.outcome(), p.outcome())
		testenv.Contains(t, p.run(1, copyStore), "has run both")
	})
}
