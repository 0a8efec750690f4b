//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// treeSite has pages that link to two more, of three sources. Some fail, some are
// gone, and each has a duplicate item.
func treeSite(t *testing.T, pages int) *crawltest.Site {
	site := crawltest.NewSite(t, nil)
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		var n int
		_, _ = fmt.Sscanf(r.URL.Path, "/p/%d", &n)
		time.Sleep(time.Millisecond)
		switch {
		case n > pages/2 && n%97 == 0:
			w.WriteHeader(http.StatusForbidden)
		case n > pages/2 && n%89 == 0:
			w.WriteHeader(http.StatusGone)
		default:
			crawltest.Writef(w, "<p id=%[1]d class=s%[2]d><p id=%[1]d class=s%[2]d><a href=/p/%[3]d></a><a href=/p/%[4]d></a>", n, n%3, min(2*n, pages), min(2*n+1, pages))
		}
	})
	return site
}

const treeSpider = `[spiders.s]
key = ['id']
source = '{shop}'
tasks.urls = ['SITE/p/1']
pages.p = { each = 'p', fields = { id = '::attr(id)', shop = '::attr(class)' }, follow = { css = 'a', from = 'page' } }
`

// outcome is all that must not depend on kills.
func (p *project) outcome() []string {
	p.Helper()
	return slices.Concat(
		p.rows("export s", "id", "shop", "_key", "_source", "_url", "_batch"),
		p.rows("report", "source", "items", "added", "changed", "pages", "failed", "bytes"),
		p.rows("batches", "batch", "state", "tasks", "done", "failed", "gone", "items", "dropped"),
		p.rows("failed s", "url", "error"))
}

// awaitHits returns once the site has had so many more requests, or the process has ended.
func awaitHits(site *crawltest.Site, r *process, more int) {
	target := len(site.Hits()) + more
	for len(site.Hits()) < target && !r.hasEnded() {
		time.Sleep(200 * time.Microsecond)
	}
}

func TestTwentyKillsChangeNothing(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := treeSite(t, 4000)
	unbroken := newProject(t, site.URL, quietZone()+treeSpider)
	broken := newProject(t, site.URL, quietZone()+treeSpider)
	unbroken.run(0, "run s")

	random := rand.New(rand.NewPCG(20, 27))
	for range 20 {
		run := broken.start("run s")
		if random.IntN(5) == 0 {
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) // while it starts
		} else {
			awaitHits(site, run, 1+random.IntN(200))
		}
		run.kill()
	}
	testenv.Equal(t, broken.rows("batches", "state"), []string{"running"})
	broken.run(0, "run s")
	testenv.Equal(t, broken.outcome(), unbroken.outcome())
}

func TestAKillWhileTasksAreReadInLosesAndDoublesNone(t *testing.T) {
	for name, count := range map[string]int{"short": 50_000, "long": 1_000_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "long" {
				testenv.Long(t)
			}
			site := crawltest.NewSite(t, nil)
			hold(site, "*")
			p := newProject(t, site.URL, titles+"tasks = { file = 'ids.csv', url = 'SITE/p/{id}' }")
			var ids strings.Builder
			for id := range count {
				fmt.Fprintln(&ids, id)
			}
			p.write("ids.csv", "id\n"+ids.String())
			first := p.start("run s")
			awaitHits(site, first, 1)
			first.kill()
			testenv.Equal(t, p.rows("batches", "tasks")[0] != fmt.Sprint(count), true)
			second := p.start("run s")
			p.awaitRows("batches", "tasks", fmt.Sprint(count))
			second.kill()
			db := testenv.OpenSQL(t, filepath.Join(p.dir, "data/spiders/s.db"))
			testenv.Equal(t, testenv.Column(t, db, "SELECT count(*) FROM queue"), []string{fmt.Sprint(count)})
		})
	}
}

// A limit on the size of files fails writes as a full disk does, for any user.
func TestAFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := treeSite(t, 1500)
	unbroken := newProject(t, site.URL, quietZone()+treeSpider)
	p := newProject(t, site.URL, quietZone()+treeSpider)
	unbroken.run(0, "run s")
	full := p.startCommand("sh", "-c", `ulimit -f 2000; exec "$0" run s`, filepath.Join(programs, "recrawl"))
	testenv.Contains(t, full.wait(1), "s.db", "disk", "stays open")
	p.run(0, "run s")
	testenv.Equal(t, p.outcome(), unbroken.outcome())
}
