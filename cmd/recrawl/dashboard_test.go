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
	site, address := crawltest.NewSite(t, map[string]string{"/a": "<h1>&lt;script&gt;x</h1>"}), "127.0.0.1:"+testenv.FreePort(t)
	spider := titles + "schedule = '@weekly'\ntasks.urls = ['SITE/a']"
	testenv.Contains(t, newProject(t, site.URL, "listen = '0.0.0.0:0'\n"+spider).run(2, "check"), "needs a token")
	p := newProject(t, site.URL, fmt.Sprintf("listen = '%s'\ntoken = '${TOKEN}'\n", address)+quietZone()+spider)
	p.env = []string{"TOKEN=open-sesame"}
	p.start("serve").awaitLog("serving")
	ask := func(status int, method, path string, header ...string) string {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
		testenv.Check(t, err)
		if request.Header.Set("Authorization", "Bearer open-sesame"); header != nil {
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
	site.Set("/a", "<p>")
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
	site.Set("/a", "<h1>tried</h1>")
	testenv.Contains(t, ask(200, "POST", "/spiders/s/workbench"), "Items: 1", "&lt;h1&gt;tried")
	other := crawltest.NewSite(t, nil)
	testenv.Contains(t, ask(200, "POST", "/api/spiders/s/workbench?url="+other.URL), "not the host of a first task")
	testenv.Equal(t, len(other.Hits()), 0)
}
