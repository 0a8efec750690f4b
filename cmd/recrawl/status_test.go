//go:build unix

package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const offers = `[spiders.s]
owner = 'shops'
key = ['id']
source = '{shop}'
retries = 0
tasks.urls = ['SITE/']
pages.p = { each = 'p', fields = { id = '::attr(id)', shop = '::attr(class)', price = { css = '::text', type = 'number' } } }
`

// setOffers gives the shop "big" 100 offers, and the shop "small" some. All cost the same.
func setOffers(site *crawltest.Site, small int, price string) {
	var page strings.Builder
	for id := range 100 + small {
		fmt.Fprintf(&page, "<p id=%d class=%s>%s", id, map[bool]string{true: "big", false: "small"}[id < 100], price)
	}
	site.Set("/", page.String())
}

// problems returns what `status` lists, and checks that its exit status says so too.
func (p *project) problems(args string) (all []string) {
	p.Helper()
	r := p.start("status --format json " + args)
	<-r.ended
	for _, row := range gjson.Parse(r.stdout.String()).Array() {
		all = append(all, fmt.Sprintf("%s %s/%s: %s %s", row.Get("problem"), row.Get("spider"), row.Get("source"), row.Get("detail"), row.Get("next_step")))
	}
	r.wait(3 * min(len(all), 1))
	return all
}

func alertsTo(site *crawltest.Site, path string) (texts []string) {
	for _, hit := range site.Hits() {
		if hit.URI == path {
			texts = append(texts, gjson.Get(hit.Body, "text").Str)
		}
	}
	return texts
}

func TestALowSourceIsToldUntilItRecovers(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, _ string) {
		site := crawltest.NewSite(t, map[string]string{"/all": "", "/shops": ""})
		p := newProject(t, site.URL, top+"plugins.notify = { webhook.url = 'SITE/all', owners.shops.webhook.url = 'SITE/shops' }\n"+offers)
		testenv.Equal(t, p.problems(""), nil)
		setOffers(site, 30, "9.5")
		p.run(0, "run s")
		setOffers(site, 16, "8")
		p.run(0, "run s")
		low := "The source small gave 16 items in batch 2, against its usual 30."
		testenv.Equal(t, p.problems("--owner shops"), []string{"low s/small: " + low + " recrawl diff s"})
		testenv.Contains(t, p.run(0, "report --owner shops"), "low: 16 items in batch 2, usually 30")

		site.Fail("/", http.StatusForbidden)
		p.run(3, "run s")
		testenv.Contains(t, p.problems("s"), "held s/: Batch 3 is held: the site refuses the crawler. 1 of 1 tasks failed, mostly with: HTTP 403")
		setOffers(site, 30, "8")
		p.run(0, "run s")
		testenv.Equal(t, p.problems(""), nil)
		told := alertsTo(site, "/shops")
		testenv.Equal(t, []int{len(told), len(alertsTo(site, "/all"))}, []int{3, 0})
		testenv.Contains(t, told[2], "Resolved. It was: Batch 3 is held", "Resolved. It was: "+low)

		testenv.Equal(t, p.rows("history s 120", "batch", "change"), []string{"1 added", "2 removed", "4 added"})
		testenv.Contains(t, p.run(0, "history s 10"), "price: 9.5 → 8")
		testenv.Contains(t, p.run(1, "history s 1000")+p.run(2, "status --owner shop")+p.run(0, "report --source Small"), "no done batch", `"shops"?`, `"small"?`)
	})
}

func TestOtherProgramsReadTheParquetFileAndTheWorkbook(t *testing.T) {
	t.Parallel()
	python := testenv.PythonWith(t, "pyarrow, openpyxl")
	site := crawltest.NewSite(t, nil)
	p := newProject(t, site.URL, quietZone()+offers)
	setOffers(site, 30, "9")
	p.run(0, "run s")
	setOffers(site, 16, "9.5")
	p.run(0, "run s")
	p.run(0, "export s -o items.parquet")
	p.run(0, "report -o report.xlsx")
	p.write("read.py", `import openpyxl, pyarrow.parquet
table = pyarrow.parquet.read_table("items.parquet")
print(table.num_rows, [f"{field.name}:{field.type}" for field in table.schema], table.to_pylist()[0]["price"])
for row in openpyxl.load_workbook("report.xlsx")["Sources by day"].iter_rows(min_row=2):
    print(row[0].value, row[-1].value, row[-1].fill.fill_type)
`)
	testenv.Contains(t, p.startCommand(python, "read.py").wait(0), "116 ['id:string', 'shop:string', 'price:double', '_key:string'",
		"'_batch:int64', '_scraped_at:timestamp[us, tz=UTC]'] 9.5", "small 46 solid\nbig 200 None")
}

func TestServeTellsOfStallsAndOfItsConfig(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/hook": "", "/": "<h1>a</h1>"})
	listen, dashboard := newDashboard(t)
	config := quietZone() + listen + "plugins.notify = { webhook.url = 'SITE/hook', report = '* * * * * *' }\n" + headingSpider("fine", "/") +
		"[spiders.s]\npages.p.fields.title = 'h1'\nrobots = false\ntasks.urls = 'http://127.0.0.1:" + testenv.FreePort(t) + "/{1..99}'\n"
	p := newProject(t, site.URL, config)
	serving := p.start("serve")
	serving.awaitLog("serving")
	ask(t, "POST", dashboard+"/api/spiders/s/run")
	testenv.Await(t, "the stall's alert", func() bool { return strings.Contains(fmt.Sprint(alertsTo(site, "/hook")), "waits for the host") })
	testenv.Contains(t, alertsTo(site, "/hook")[0], "no problem", "Nothing was crawled")
	testenv.Contains(t, ask(t, "GET", dashboard+"/metrics"), `recrawl_problem{owner="",problem="stalled",source="",spider="s"} 1`)
	testenv.Equal(t, len(p.problems("fine")), 0)

	p.write("config.toml", config+"[")
	testenv.Await(t, "the refusal", func() bool { return strings.Contains(ask(t, "GET", dashboard+"/api/"), "config_refused") })
	p.write("config.toml", strings.Replace(config, "fields.title = 'h1' }", "fields.title = 'h1', fields.more = 'h1' }", 1))
	testenv.Contains(t, ask(t, "POST", dashboard+"/spiders/fine/run"), "The config has changed", "Reload the config")
	testenv.Await(t, "the change", func() bool { return strings.Contains(fmt.Sprint(p.problems("fine")), "config_changed") })
	response, err := http.Post(dashboard+"/reload", "", nil)
	testenv.Check(t, err)
	testenv.Check(t, response.Body.Close())
	serving.awaitLog("reloaded the config")
	testenv.Equal(t, len(p.problems("fine")), 0)
}

func TestAFleetsDashboardBehindATLSProxy(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	_, uri := testenv.ReplicaSet(t, 1, "fleet")
	site := crawltest.NewSite(t, nil)
	var dashboards []string
	var p *project
	for range 2 {
		listen, dashboard := newDashboard(t)
		p = newProject(t, site.URL, quietZone()+listen+fmt.Sprintf("store = %q\ntoken = 'open-sesame'\n", uri)+headingSpider("a", "/a")+offers)
		p.start("serve").awaitLog("serving")
		dashboards = append(dashboards, strings.Replace(dashboard, "//", "//any:open-sesame@", 1))
	}
	target, err := url.Parse(dashboards[1])
	testenv.Check(t, err)
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0) // The browser ends its first handshakes.
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	b := newBrowser(t)
	b.open("about:blank")
	_, err = chromedp.Call(b.tab, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	testenv.Check(t, err)
	b.open(strings.Replace(proxy.URL, "//", "//any:open-sesame@", 1))
	b.await("Spiders: 2")

	// A problem that the other machine finds appears, and the row under the pointer stays where it is.
	const row = `document.getElementById("spider a").getBoundingClientRect()`
	middle, err := chromedp.Run(b.tab, chromedp.Evaluate[float64](row+".top + 20"))
	testenv.Check(t, err)
	testenv.Check(t, chromedp.Do(b.tab, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 200, middle)))
	ask(t, "POST", dashboards[0]+"/api/spiders/s/run")
	b.await("Needs attention", "are gone (HTTP 404")
	b.until("the row to be still", fmt.Sprintf("Math.abs(%s.top + 20 - %f) < 2", row, middle))

	for number, price := range []string{"9.5", "8"} {
		setOffers(site, 30, price)
		ask(t, "POST", dashboards[0]+"/api/spiders/s/run")
		b.await(fmt.Sprintf("Batch %d done", number+2))
	}
	b.open(proxy.URL + "/spiders/s/batches/1/ends?kind=gone")
	b.await(site.URL + "/")
	b.open(proxy.URL + "/spiders/s/batches/3/items?q=12")
	b.await("There are no more")
	testenv.Equal(t, strings.Count(b.cells("#rows td.key"), "12"), 12)
	b.press("12")
	b.await("price: 9.5 → 8")
	testenv.Equal(t, b.charted(), []string{"price 17.5"})
	testenv.Await(t, "the stats", func() bool { return strings.Trim(strings.Join(p.rows("plugins", "lag"), ""), "0") == "" })
	b.press("Report")
	b.await("Sources by day", time.Now().Format("2006"))
	testenv.Contains(t, b.cells(".grid tbody tr"), "big\t200", "small\t60")
}
