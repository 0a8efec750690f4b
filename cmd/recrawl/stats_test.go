//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A statsProject crawls a list of items and then a last page, which has none.
type statsProject struct {
	*project
	site *crawltest.Site
}

const listSpider = `[spiders.s]
key = ['id']
tasks.urls = ['SITE/list']
pages.p = { each = 'p', fields = { id = '::attr(id)' }, follow = { css = 'a', from = 'page' } }
`

func newStatsProject(t *testing.T, settings string) statsProject {
	site := crawltest.NewSite(t, map[string]string{"/last": "<a href=/list>back</a>"})
	return statsProject{newProject(t, site.URL, quietZone()+settings+listSpider), site}
}

func onEachStatsDatabase(t *testing.T, test func(statsProject)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(newStatsProject(t, "")) })
	t.Run("MongoDB", func(t *testing.T) { test(newStatsProject(t, "plugins.stats.mongo = '"+testenv.MongoDB(t).URI+"'\n")) })
}

func (p statsProject) list(items int) {
	page := "<a href=/last>last</a>"
	for id := range items {
		page += fmt.Sprintf("<p id=%d>", id)
	}
	p.site.Set("/list", page)
}

// crawl runs a done batch of each size.
func (p statsProject) crawl(sizes ...int) {
	p.Helper()
	for _, items := range sizes {
		p.list(items)
		p.run(0, "run s")
	}
}

// backUp copies the spider's files, and returns a function that puts the copy back.
func (p statsProject) backUp() (restore func()) {
	spiders := filepath.Join(p.dir, "data", "spiders")
	backup := p.TempDir()
	testenv.Check(p, os.CopyFS(backup, os.DirFS(spiders)))
	return func() {
		testenv.Check(p, os.RemoveAll(spiders))
		testenv.Check(p, os.CopyFS(spiders, os.DirFS(backup)))
		testenv.Equal(p, p.rows("plugins", "lag"), []string{"0"})
	}
}

// check compares the report's items, held items, batches and vs_previous.
func (p statsProject) check(want, change string) {
	p.Helper()
	testenv.Equal(p, p.rows("report", "items", "held_items", "batches"), []string{want})
	row := strings.Split(p.run(0, "report"), "\n")[1]
	testenv.Equal(p, strings.Fields(row)[3], change)
	testenv.Equal(p, p.rows("plugins", "lag"), []string{"0"})
}

func TestTheReportLeavesOutAHeldBatchUntilItIsAccepted(t *testing.T) {
	testenv.Long(t)
	onEachStatsDatabase(t, func(p statsProject) {
		p.crawl(100)
		p.list(30)
		testenv.Contains(p, p.run(3, "run s"), "held")
		testenv.Equal(p, p.rows("report", "items", "added", "held_items", "batches"), []string{"100 100 30 2"})
		p.run(0, "accept s")
		p.check("130 0 2", "-70")
		testenv.Contains(p, p.run(0, "report --format csv"), "bytes,elapsed_seconds,batches,held_items")
	})
}

func TestEveryBatchIsCountedOnceAfterARestore(t *testing.T) {
	testenv.Long(t)
	onEachStatsDatabase(t, func(p statsProject) {
		p.crawl(10, 11, 12)
		restore := p.backUp()
		p.crawl(13, 14)
		restore()
		p.crawl(15)
		p.check("75 0 6", "3")
		p.crawl(16, 20)
		p.check("111 0 8", "4")
		restore()
		p.crawl(17)
		p.check("128 0 9", "5")
	})
}

func TestABatchThatWasBackedUpHalfwayIsCountedOnce(t *testing.T) {
	testenv.Long(t)
	onEachStatsDatabase(t, func(p statsProject) {
		p.crawl(10)
		p.list(12)
		p.site.Handle("/last", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		run := p.start("run s")
		p.awaitRows("report", "items", "22")
		p.awaitRows("plugins", "lag", "0")
		run.signal(syscall.SIGKILL)
		<-run.ended
		restore := p.backUp()

		p.site.Set("/last", "<p id=a><p id=b><p id=c>")
		p.crawl(12, 13)
		p.check("41 0 3", "1")
		restore()
		p.site.Set("/last", "<p id=a>")
		p.crawl(12, 14)
		p.check("54 0 4", "2")
	})
}

func TestARestoreIsFoundOutAfterTheJournalHasGrownAgain(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := testenv.MongoDB(t)
	p := newStatsProject(t, "plugins.stats.mongo = '"+server.URI+"'\n")
	p.crawl(10, 11, 12)
	restore := p.backUp()
	p.crawl(13, 14)
	restore()
	server.Kill()
	p.crawl(100)
	server.Start()
	p.crawl(101, 103)
	p.check("364 0 8", "2")
}
