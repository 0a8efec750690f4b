//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestTheDashboardOverHTTP(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/a": "<h1>&lt;script&gt;x</h1>"})
	address := "127.0.0.1:" + testenv.FreePort(t)
	spider := titles + "schedule = '@weekly'\ntasks.urls = ['SITE/a']"
	testenv.Contains(t, newProject(t, site.URL, "listen = '0.0.0.0:0'\n"+spider).run(2, "check"), "needs a token")
	p := newProject(t, site.URL, fmt.Sprintf("listen = '%s'\ntoken = '${TOKEN}'\n", address)+quietZone()+spider)
	p.env = []string{"TOKEN=open-sesame"}
	p.start("serve").awaitLog("serving")
	ask := func(status int, method, path string, header ...string) string {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
		testenv.Check(t, err)
		request.Header.Set("Authorization", "Bearer open-sesame")
		if header != nil {
			request.Header.Set(header[0], header[1])
			request.Host = request.Header.Get("Host")
		}
		response, err := http.DefaultClient.Do(request)
		testenv.Check(t, err)
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body)
		if response.StatusCode != status || strings.Contains(string(body), "open-sesame") {
			t.Errorf("%s %s: %d: %.400s", method, path, response.StatusCode, body)
		}
		return string(body)
	}

	ask(401, "GET", "/metrics", "Authorization", "Bearer wrong")
	ask(200, "GET", "/healthz", "Authorization", "")
	ask(403, "GET", "/", "Host", "other.example")
	ask(403, "POST", "/api/spiders/s/run", "Origin", "http://other.example")
	ask(405, "GET", "/api/spiders/s/run")
	testenv.Contains(t, ask(200, "GET", "/")+ask(200, "GET", "/spiders/s"), "Nothing was counted", "no batch yet")
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/pause"), `"paused":true`)
	testenv.Contains(t, p.run(0, "schedule")+p.run(0, "resume s"), "is paused", "goes on")

	ask(200, "POST", "/api/spiders/s/run")
	p.awaitRows("batches", "state", "done")
	testenv.Contains(t, ask(200, "GET", "/spiders/s/batches/1/items"), "&lt;script&gt;x")
	site.Fail("/a", http.StatusGone)
	ask(200, "POST", "/api/spiders/s/run")
	p.awaitRows("batches", "state", "done", "held")
	testenv.Contains(t, ask(200, "GET", "/")+ask(200, "GET", "/spiders/s/batches/2"), "Batch 2 is held", "Failed checks")
	ask(409, "POST", "/api/spiders/s/accept?batch=1")
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/accept"), `"state":"done"`)
	testenv.Contains(t, ask(200, "GET", "/spiders/s/batches/2/diff"), "removed")
	testenv.Contains(t, ask(200, "GET", "/api/spiders/s/batches/1/items/download?format=csv"), "<script>x,")
	p.awaitRows("plugins", "lag", "0")
	testenv.Contains(t, ask(200, "GET", "/api/report"), `"change":-1`)
	testenv.Contains(t, ask(200, "GET", "/report")+ask(200, "GET", "/report/download?format=html"), "Totals by source", "sha256-")
	testenv.Contains(t, ask(200, "GET", "/report/download?format=xlsx"), "sheet2.xml")
	testenv.Contains(t, ask(200, "GET", "/metrics"), `recrawl_last_done_timestamp_seconds{spider="s"} 1.`)

	draft := url.QueryEscape("[spiders.s.pages.p]\nfields.title = 'p'\nfields.leak = '${TOKEN}'")
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/workbench?rule="+draft), "${TOKEN}", `"error"`)
	site.Set("/a", "<h1>tried</h1>open-sesame")
	draft = url.QueryEscape("[spiders.s.pages.p]\nfields.title.value = 'row {id}'") + "&fields=" + url.QueryEscape(`{"id": 7}`)
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/workbench?url="+site.URL+"/a&rule="+draft), `"title":"row 7"`)
	testenv.Contains(t, ask(200, "POST", "/spiders/s/workbench"), "Items: 1", "&lt;h1&gt;tried")
	other := crawltest.NewSite(t, nil)
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/workbench?url="+other.URL), "not the host of a first task")
	testenv.Equal(t, len(other.Hits()), 0)
}

func TestTheDashboardInABrowser(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil)
	address := "127.0.0.1:" + testenv.FreePort(t)
	listing := func(items int) {
		var page strings.Builder
		for id := range items {
			fmt.Fprintf(&page, `<p id=%03d class=京东 title="<img src=x onerror='document.title=1'>"><a href=/slow></a>`, id)
		}
		site.Set("/p/1", page.String())
	}
	listing(120)
	release := make(chan struct{})
	site.Handle("/slow", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	spider := strings.NewReplacer("id = ", "note = '::attr(title)', id = ", "tasks.urls = ['SITE/p/1']", "tasks.file = 'urls.txt'").Replace(treeSpider)
	p := newProject(t, site.URL, fmt.Sprintf("listen = '%s'\n", address)+quietZone()+spider)
	p.write("urls.txt", "url\nSITE/p/1\njavascript:alert(1)\n")
	p.start("serve").awaitLog("serving")

	b := newBrowser(t)
	b.open("http://" + address + "/spiders/s/workbench?url=" + site.URL + "/p/1")
	b.press("Try")
	b.await("Items: 120")
	b.open("http://" + address)
	b.await("none yet", "Nothing was counted")
	b.click("Run now")
	b.await("running", "2 of 3 tasks")
	close(release)
	b.await("done", "Items per source")
	p.awaitRows("plugins", "lag", "0")
	b.press("Report")
	b.await("Totals by source")
	testenv.Equal(t, b.charted()[0], "京东 120")

	b.press("Overview")
	b.press("Batch 1")
	b.await("Failures by cause", "javascript:alert(1)")
	testenv.Equal(t, b.cells("a[href^=javascript]"), "")
	b.press("Items")
	b.await("120 items", "<img src=x onerror=")
	b.press("Next page")
	b.press("Next page")
	b.await("First page")
	testenv.Equal(t, strings.Count(b.cells("tbody td:first-child"), "京东"), 20)
	testenv.Equal(t, b.cells("main img"), "")

	listing(10)
	b.press("Overview")
	b.click("Run now")
	b.await("Needs attention", "Batch 2 is held")
	b.press("Batch 2")
	b.press("Diff")
	b.await("Against batch 1")
	testenv.Equal(t, b.cells("#rows td:first-child"), strings.Repeat("|removed", 50)[1:])
	testenv.Equal(t, len(p.rows("export s", "id")), 120)
	b.click("Accept")
	b.await("lose the 110 items of batch 1")
	b.click("Accept it")
	b.await("Batch 2 done")
	testenv.Equal(t, len(p.rows("export s", "id")), 10)

	b.press("s")
	b.press("Workbench")
	b.until("the rule", `(document.querySelector("textarea").value += "fields.added = { value = 'tried' }", true)`)
	b.press("Try")
	b.await("Items: 10", `"added":"tried"`, "<p id=009")
	b.press("p")
	b.until("the edit to be kept", `document.querySelector("textarea").value.includes("tried")`)
	b.until("a value", `(document.querySelector("[name=values]").value = "number = 003", true)`)
	b.press("Learn")
	b.await("number: gives a value on 9 of 9 other rows", `"number":"009"`)
}
