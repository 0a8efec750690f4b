//go:build unix

package main

import (
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const titles = "[spiders.s]\nkey = ['title']\nretry_delay = '1ms'\npages.p.fields.title = 'h1'\n"

func TestDemo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", "")
	testenv.Contains(t, p.run(0, "demo"), "128 done (115 unchanged)", "2 added, 5 changed, 1 removed, 0 unknown", "price: 43.68 → 41.68", "东方书局")
	left, _ := os.ReadDir(p.dir)
	testenv.Equal(t, len(left), 0)
}

func TestFromInitToExport(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": "<title>=首页</title>"})
	p := newProject(t, site.URL, "")
	testenv.Contains(t, p.run(2, "run site"), "recrawl init")
	testenv.Contains(t, p.run(0, "init "+site.URL), "recrawl try site")
	testenv.Contains(t, p.run(1, "init"), "exists already")
	testenv.Contains(t, p.run(0, "check"), "is valid", "next due")
	testenv.Contains(t, p.run(0, "try site --save page.html"), `{"title":"=首页","heading":null}`, "heading: empty: css 'h1' matched nothing")
	testenv.Contains(t, p.run(0, "try site page.html"), `"=首页"`)
	testenv.Equal(t, append(p.rows("batches"), p.rows("report")...), nil)
	testenv.Contains(t, p.run(1, "export site"), "no batch yet")
	left, _ := os.ReadDir(p.dir)
	testenv.Equal(t, len(left), 3) // the config, its schema and the saved page

	testenv.Contains(t, p.run(0, "run site"), "Batch 1 of site is done", "page.heading: empty in 1 of 1 item", "recrawl export site -o site.csv")
	p.run(0, "export site -o site.csv")
	testenv.Contains(t, p.read("site.csv"), "title,heading,_key,_source,_url,_batch,_scraped_at\n'=首页,,")
	testenv.Equal(t, p.rows("report", "source", "items", "pages"), []string{site.Host + " 1 1"})
	testenv.Equal(t, p.rows("schedule --from 2027-01-02T00:00:00Z --count 2", "spider"), []string{"site", "site"})
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	p := newProject(t, "http://127.0.0.1:1", titles+"tasks.urls = ['SITE']")
	testenv.Equal(t, p.run(0, "--version"), p.run(0, "version"))
	testenv.Contains(t, p.run(0, "version"), "recrawl ", runtime.GOOS)
	testenv.Contains(t, p.run(0, "completion bash"), "__start_recrawl")
	testenv.Contains(t, p.run(0, "__complete export s --format x")+p.run(0, "__complete run s"), "xlsx\n", "\ns\n")
}

func TestMisuseSuggestsWhatWorks(t *testing.T) {
	t.Parallel()
	p := newProject(t, "http://127.0.0.1:1", titles+"tasks.urls = ['SITE']")
	for args, want := range map[string]string{
		"run": "choose from s", "run z": `did you mean "s"?`, "rnu s": "run", "batches --format yaml": "choose from table, json, csv",
		"report --from 31/31": "not a day", "try s nothing.html": "neither a file nor a URL", "try s --page q": `did you mean "p"?`,
	} {
		testenv.Contains(t, p.run(2, args), want)
	}
}

func TestTheSummaryNamesAMistypedSourceAndWhatWasRemoved(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, titles+"source = '{titel}'\ntasks.urls = ['SITE/p/{1..3}']")
	testenv.Contains(t, p.run(0, "run s"), `"{titel}" has no value for any item`)
	site.Fail("/p/2", http.StatusGone)
	testenv.Contains(t, p.run(0, "run s"), "2 stored, 1 removed")
}

func TestAnUnreachableSiteIsNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "http://127.0.0.1:"+testenv.FreePort(t), titles+"tasks.urls = ['SITE/']")
	testenv.Contains(t, p.run(3, "run s"), "is held", "min_items", "connection refused", "recrawl retry s")
	testenv.Equal(t, p.rows("failed s", "url", "attempts"), []string{"/ 4"})
	testenv.Contains(t, p.run(1, "export s"), "no done batch", "--batch 1")
}

func TestAHeldBatchNeverReachesTheExport(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": "<h1>a</h1><b>9</b>"})
	p := newProject(t, site.URL, titles+"pages.p.fields.price = 'b'\ntasks.urls = ['SITE/']")
	p.run(0, "run s")
	site.Set("/", "<h1>a</h1>")
	testenv.Contains(t, p.run(3, "run s"), `max_fill_drop: field "price"`, "recrawl accept s")
	testenv.Contains(t, p.run(0, "export s"), `"price":"9"`, "Batch 2 is held, so this is batch 1")
	testenv.Equal(t, p.rows("diff s", "change", "key", "before", "after"), []string{"changed a map[price:9 title:a] map[price:<nil> title:a]"})
	testenv.Contains(t, p.run(0, "diff s"), `price: "9" → null`)
	p.run(0, "accept s")
	testenv.Equal(t, p.rows("export s", "_batch"), []string{"2"})
	testenv.Contains(t, p.run(1, "cancel s"), "only a running batch")
}

// hold makes a page wait until the returned function is called.
func hold(site *crawltest.Site, path string) (release func()) {
	released := make(chan struct{})
	site.Handle(path, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			crawltest.Writef(w, "<h1>held</h1>")
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}

func TestASecondRunnerIsToldWhoHasTheStoreAndASignalStopsCleanly(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	release := hold(site, "/p/5")
	p := newProject(t, site.URL, quietZone()+titles+"tasks.urls = ['SITE/p/{1..5}']")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		first := p.start("run s")
		first.awaitLog("batch running")
		p.awaitRows("report", "items", "4")
		testenv.Contains(t, p.run(1, "run s"), "is locked", "process "+strconv.Itoa(first.command.Process.Pid))
		first.signal(signal)
		testenv.Contains(t, first.wait(130), "stays open", "recrawl run s")
	}
	release()
	p.run(0, "run s")
	testenv.Equal(t, p.rows("batches", "batch", "state", "items"), []string{"1 done 5"})
}

func TestServeFollowsTheScheduleAndReloads(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, titles+"schedule = '@every 1s'\ntasks.urls = ['SITE/p/1']")
	serve := p.start("serve")
	serve.awaitLog(`"batch":2,"state":"done"`)
	p.write("config.toml", titles+"schedule = 'never'")
	serve.signal(syscall.SIGHUP)
	serve.awaitLog("keeping the old one")
	serve.awaitLog(`"batch":3,"state":"done"`)
	p.write("config.toml", titles+"schedule = '@every 1s'\ntasks.urls = ['SITE/p/{1..2}']")
	serve.signal(syscall.SIGHUP)
	serve.awaitLog(`"items":2`)
	serve.signal(syscall.SIGTERM)
	serve.wait(0)
	slots := p.rows("batches", "slot")
	first, err := time.Parse(time.RFC3339, slots[0])
	testenv.Check(t, err)
	testenv.Equal(t, slots[1] > first.Format(time.RFC3339), true)
}

func TestCancelRetryAndAcceptWorkWhileServeRuns(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	release := hold(site, "/p/2")
	p := newProject(t, site.URL, quietZone()+titles+"checks.min_items = 3\ntasks.urls = ['SITE/p/{1..2}']")
	interrupted := p.start("run s")
	p.awaitRows("batches", "items", "1")
	interrupted.kill()
	serve := p.start("serve")
	serve.awaitLog("batch running")
	p.run(0, "cancel s")
	serve.awaitLog(`"reason":"cancelled"`)
	release()
	testenv.Contains(t, p.run(3, "retry s"), "is held", "2 stored")
	p.run(0, "accept s")
	testenv.Equal(t, p.rows("batches", "batch", "state"), []string{"1 done"})
	p.awaitRows("report", "items", "2")
}

func TestRunWarnsOfAFinishPastTheNextSlot(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	run := newProject(t, site.URL, titles+"schedule = '@every 1m'\nrate = 5\ntasks.urls = ['SITE/p/{1..9999}']").start("run s")
	run.awaitLog("after its next slot")
	run.awaitLog("pages_per_minute")
}

func TestASpiderTakesItsTasksFromAnotherOnceThatIsDone(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": "<a href=/p/1></a><a href=/p/2></a>"}).Numbered()
	release := hold(site, "/slow")
	p := newProject(t, site.URL, titles+`tasks.spider = 'links'
[spiders.links]
tasks.urls = ['SITE/', 'SITE/slow']
pages.p = { each = 'a', fields.url = { css = 'a', type = 'url' } }`)
	testenv.Contains(t, p.run(3, "run s"), "links has no done batch")
	links := p.start("run links")
	links.awaitLog("batch running")
	details := p.start("retry s")
	details.awaitLog("batch running")
	release()
	links.wait(0)
	details.wait(0)
	testenv.Equal(t, p.rows("export s", "title"), []string{"1", "2"})
}

func TestSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	site.Fail("/p/2", http.StatusInternalServerError)
	site.Set("/p/3", "<h1>Welcome, hush-header-1</h1>")
	p := newProject(t, site.URL, titles+"headers.Authorization = 'Bearer hush-header-1'\ntasks.urls = ['SITE/p/{1..3}?sig=${URL_TOKEN}']")
	p.env = []string{"URL_TOKEN=hush-query"}
	all := p.run(0, "run s --verbose") + p.run(0, "try s") + p.run(0, "export s") + p.run(0, "failed s") + p.read("data/spiders/s.db")
	testenv.Equal(t, strings.Contains(all, "hush"), false)
	testenv.Contains(t, site.Hits()[0], "sig=hush-query", "hush-header")
}
