package chromium_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const fetching = `<script>alert("hi"); fetch("/data", {method: "POST", body: document.cookie}).then(r => r.text()).then(text =>
	document.body.append(Object.assign(document.createElement("h1"), {textContent: text})))</script><img src=/picture.png>`

func TestRendering(t *testing.T) {
	browser := chromium.New(testenv.Chromium(t))
	defer func() { testenv.Check(t, browser.Close()) }()
	crawl := func(t *testing.T, site *crawltest.Site, keys, render string) *crawltest.Crawl {
		c := crawltest.New(t, site, keys+"\ntasks.urls = ['SITE/']\npages.p.render = "+render+crawltest.Titles)
		c.Job.Browser = browser
		c.Run()
		return c
	}

	t.Run("requests get the spider's headers and cookies, and a stranger gets none", func(t *testing.T) {
		stranger := crawltest.NewSite(t, map[string]string{"/lib.js": ""})
		site := crawltest.NewSite(t, map[string]string{"/data": "built"})
		site.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "token", Value: "1"})
			crawltest.Writef(w, `<body><script src=%[1]s/lib.js></script><script>new WebSocket("ws://%[2]s/socket")</script>%[3]s`, stranger.URL, stranger.Host, fetching)
		})
		c := crawl(t, site, "per_host = 1\nconcurrency = 1\nheaders = { Authorization = 'secret', User-Agent = 'mine' }", "{ wait_for = 'h1' }")
		testenv.Equal(t, c.Items(), []string{`{"title":"built"}`})
		data := site.Hits()[1]
		testenv.Equal(t, []string{data.Body, data.Header.Get("Cookie"), data.Header.Get("Authorization"), data.Header.Get("User-Agent")}, []string{"token=1", "token=1", "secret", "mine"})
		testenv.Equal(t, stranger.Hits()[0].Header.Get("Authorization"), "")
		testenv.Equal(t, slices.Concat(site.TakeURIs(), stranger.TakeURIs()), []string{"/", "/data", "/lib.js"})

		site.Set("/data", "changed")
		c.Run()
		testenv.Equal(t, c.Items(), []string{`{"title":"changed"}`})
	})

	t.Run("a GBK page that navigates is read where it lands", func(t *testing.T) {
		site := crawltest.NewSite(t, map[string]string{"/": "<meta charset=gbk><script>location = '/to?' + encodeURIComponent('\xca\xe9')</script>", "/to": "<h1>there</h1>"})
		testenv.Equal(t, crawl(t, site, "", "true").Items(), []string{`{"title":"there"}`})
		testenv.Equal(t, site.TakeURIs(), []string{"/", "/to?%E4%B9%A6"})
	})

	t.Run("first tasks may differ by their route alone", func(t *testing.T) {
		site := crawltest.NewSite(t, map[string]string{"/": "<h1></h1><script>document.querySelector('h1').append(location.hash)</script>"})
		c := crawltest.New(t, site, "tasks.urls = ['SITE/#/{1..2}']\npages.p.render.wait_for = 'h1'"+crawltest.Titles)
		c.Job.Browser = browser
		c.Run()
		testenv.Equal(t, c.Items(), []string{`{"title":"#/1"}`, `{"title":"#/2"}`})
	})

	t.Run("a page without its data is no item", func(t *testing.T) {
		site := crawltest.NewSite(t, map[string]string{"/": "<body>" + fetching, "/robots.txt": "User-agent: *\nDisallow: /data"})
		testenv.Contains(t, crawl(t, site, "retries = 0", "true").Failures(), "SITE/data failed: disallowed by robots.txt")
		site.Set("/", "<script>for (;;) {}</script>")
		testenv.Contains(t, crawl(t, site, "retries = 0\ntimeout = '1s'", "{ wait_for = 'h1' }").Failures(), "nothing matched wait_for 'h1'")
	})

	t.Run("a crashed browser is restarted", func(t *testing.T) {
		site := crawltest.NewSite(t, map[string]string{"/": "<body>" + fetching})
		crash := sync.OnceValue(browser.Kill)
		site.Handle("/data", func(w http.ResponseWriter, _ *http.Request) { crawltest.Writef(w, "%v", crash()) })
		testenv.Equal(t, crawl(t, site, "", "{ wait_for = 'h1' }").Items(), []string{`{"title":"<nil>"}`})
		testenv.Equal(t, strings.Count(strings.Join(site.TakeURIs(), " "), "/data"), 2)
	})
}
