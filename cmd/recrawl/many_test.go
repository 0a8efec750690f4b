//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// titleSpider returns the table of a spider that reads the titles of its pages.
func titleSpider(name, settings string) string {
	return strings.Replace(titles, "spiders.s", "spiders."+name, 1) + settings + "\n"
}

// startLimited is like start, with few descriptors.
func (p *project) startLimited(args string) *process {
	return p.startCommand("sh", "-c", `ulimit -n 400 && exec "$0" `+args, filepath.Join(programs, "recrawl"))
}

// ask sends a request to a dashboard, which must answer it with 200.
func ask(t *testing.T, method, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	testenv.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	testenv.Check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	testenv.Check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s\n%s", method, url, response.Status, body)
	}
	return string(body)
}

// newDashboard returns a listen key, and the URL that it gives.
func newDashboard(t *testing.T) (key, url string) {
	address := "127.0.0.1:" + testenv.FreePort(t)
	return fmt.Sprintf("listen = '%s'\n", address), "http://" + address
}

func TestManySpidersTakeTurnsWithFewDescriptors(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const count = 150
	site := newTimedSite(t, 0, "")
	listen, dashboard := newDashboard(t)
	config := listen + quietZone() + "max_running = 4\n"
	for i := range count {
		config += titleSpider(fmt.Sprint("s", i), fmt.Sprintf("per_host = 64\ntasks.urls = ['SITE/p/%d']", i))
	}
	p := newProject(t, site.URL, config)
	serve := p.startLimited("serve")
	serve.awaitLog("serving")
	for i := range count {
		ask(t, "POST", fmt.Sprintf("%s/api/spiders/s%d/run", dashboard, i))
	}
	testenv.Await(t, "every batch", func() bool { return strings.Count(serve.stderr.String(), `"state":"done"`) == count })
	running := 0
	for line := range strings.Lines(serve.stderr.String()) {
		running += strings.Count(line, "batch running") - strings.Count(line, "batch closed")
		if running > 4 || strings.Contains(line, `"error"`) {
			t.Fatalf("with %d batches running: %s", running, line)
		}
	}
	testenv.Equal(t, strings.Count(ask(t, "GET", dashboard+"/metrics"), "\nrecrawl_last_done_items{"), count)
	testenv.Equal(t, strings.Count(p.startLimited("batches --format csv").wait(0), ",done,finished,"), count)
	testenv.Contains(t, p.startLimited("backup copy").wait(0), "150 spiders")
}

func TestAnUpstreamSpiderGoesFirstWithOneTurn(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": "<a href=/p/1></a><a href=/p/2></a>"}).Numbered()
	const schedule = "schedule = '*/2 * * * * *'\n"
	p := newProject(t, site.URL, "listen = '127.0.0.1:0'\nmax_running = 1\n"+titles+schedule+"tasks.spider = 'links'\n[spiders.links]\n"+schedule+
		"tasks.urls = ['SITE/']\npages.p = { each = 'a', fields.url = { css = 'a', type = 'url' } }")
	p.start("serve").awaitLog(`"spider":"s","batch":1,"state"`)
	testenv.Equal(t, p.rows("batches s", "state", "items")[0], "done 2")
}

func TestTroubledSpidersAreSetAsideAndComeBack(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	release := hold(site, "/slow")
	listen, dashboard := newDashboard(t)
	const due = "schedule = '@every 1s'\ntasks.urls = ['SITE/p/1']\n"
	config := listen + quietZone() + "[plugins.late]\ncommand = ['./late']\nspiders = ['plugged']\n" +
		titleSpider("healthy", "schedule = '@every 1s'\ntasks.urls = ['SITE/slow']") +
		titleSpider("plugged", due) + titleSpider("damaged", due) + titleSpider("secret", due)
	const missingSecret = "headers.Authorization = '${NOT_SET_ANYWHERE}'"
	p := newProject(t, site.URL, config+missingSecret)
	p.shell("mkdir -p data/spiders; echo junk > data/spiders/damaged.db")
	awaitAside := func(want ...string) {
		t.Helper()
		testenv.Await(t, fmt.Sprint(want, " to be set aside"), func() bool {
			served, err := app.ReadServeState(filepath.Join(p.dir, "data"))
			aside := served.SetAside
			testenv.Check(t, err)
			var got []string
			for _, entry := range aside {
				got = append(got, fmt.Sprint(entry.Spider, " ", entry.Cause))
			}
			return slices.Equal(got, want)
		})
	}

	serve := p.start("serve")
	serve.awaitLog("batch running")
	awaitAside("damaged store", "plugged plugin", "secret config")
	testenv.Contains(t, ask(t, "GET", dashboard+"/"), "healthy", "NOT_SET_ANYWHERE", "damaged.db is damaged", "plugin late")
	testenv.Contains(t, ask(t, "GET", dashboard+"/metrics"),
		`recrawl_spider_set_aside{cause="store",spider="damaged"} 1`, `recrawl_batch_number{spider="healthy"} 1`)
	for _, command := range []string{"batches", "schedule", "plugins"} {
		testenv.Contains(t, p.run(0, command), "healthy", "spider damaged is left out", "spider secret is left out")
	}

	p.write("config.toml", config)
	p.shell("rm data/spiders/damaged.db; ln -s " + programs + "/pipeline late")
	awaitAside()
	for _, name := range []string{"plugged", "damaged", "secret"} {
		serve.awaitLog(`"spider":"` + name + `","batch":1,"state"`)
	}
	testenv.Contains(t, ask(t, "GET", dashboard+"/api/spiders/secret"), "done")
	testenv.Equal(t, strings.Count(serve.stderr.String(), "the spider is set aside"), 3)
	testenv.Equal(t, strings.Count(serve.stderr.String(), `"spider":"healthy","batch":1,"finished"`), 1)

	p.write("config.toml", config+missingSecret)
	serve.signal(syscall.SIGHUP)
	awaitAside("secret config")
	release()
	serve.awaitLog(`"spider":"healthy","batch":1,"state":"done"`)
	serve.kill()
	awaitAside()
}
