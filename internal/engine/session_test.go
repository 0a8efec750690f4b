package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// sessionHeaders describes each request that the sites got for a page, and forgets them.
func sessionHeaders(sites ...*crawltest.Site) (requests []string) {
	for _, site := range sites {
		for _, hit := range site.Hits() {
			if hit.URI != "/favicon.ico" {
				requests = append(requests, fmt.Sprintf("%s Referer=%q Cookie=%q", hit.URI, hit.Header.Get("Referer"), hit.Header.Get("Cookie")))
			}
		}
		site.TakeURIs()
	}
	return requests
}

func TestCookiesRefererAndRefreshesAreAsInChromium(t *testing.T) {
	other := crawltest.NewSite(t, map[string]string{
		"/quiet": "<meta name=referrer content=never><h1>3</h1><a href=/end>on</a>",
		"/end":   "<h1>4</h1>",
	})
	site := crawltest.NewSite(t, map[string]string{
		"/a/meta":  "<meta charset=gbk><base href=/b/><meta http-equiv=Refresh content=\"0; URL='moved?q=\xca\xe9'\">",
		"/b/there": "<noscript><meta http-equiv=refresh content=0;/plain></noscript><h1>2</h1><a href=" + other.URL + "/quiet>on</a>",
	})
	site.Handle("/list", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{
			"user[id]=7", `json={"a": "b\c", "d":1}`, `quoted="x y"`, "bare", "名=书", " spaced name = v ", "deep=1; Path=/a",
			"old=1; expires=Thu, 01-Jan-70 00:00:01 GMT", "foreign=1; Domain=other.example", "brief=1",
		}
		crawltest.Writef(w, "<h1>1</h1><a href=/a/header>on</a>")
	})
	site.Handle("/a/header", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Refresh", "0; url=meta")
		w.Header().Set("Set-Cookie", "brief=; Path=/; Max-Age=0")
	})
	site.Handle("/b/moved", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "there", http.StatusFound) })

	loopbackOnly := chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), append(chromium.Options(testenv.Chromium(t)), loopbackOnly)...)
	defer stopAllocator()
	tab, stopBrowser := chromedp.NewContext(allocator)
	defer stopBrowser()
	testenv.Check(t, chromedp.Do(tab, chromedp.Navigate(site.URL+"/list?page=1")))
	for title := 1; title <= 4; title++ {
		script := fmt.Sprintf(`document.readyState == "complete" && document.querySelector("h1")?.textContent == "%d"`, title)
		testenv.Await(t, script, func() bool {
			shown, err := chromedp.Run(tab, chromedp.Evaluate[bool](script))
			return err == nil && shown
		})
		// The click may take the page away before the script has answered.
		_, _ = chromedp.Run(tab, chromedp.Evaluate[bool](`!document.querySelector("a")?.click()`))
	}
	want := sessionHeaders(site, other)
	testenv.Equal(t, len(want), 7)

	c := crawltest.New(t, site, "tasks.urls = ['SITE/list?page=1']\nallow_hosts = ['"+other.Host+"']\npages.p.follow = ['a']"+crawltest.Titles)
	c.Run()
	testenv.Equal(t, sessionHeaders(site, other), want)
	testenv.Equal(t, c.Items(), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":"3"}`, `{"title":"4"}`})
}

func TestANewSessionIDMakesNoNewTaskAndNoChange(t *testing.T) {
	for _, mode := range []string{"full", "incremental"} {
		var sessions atomic.Int64
		site := crawltest.NewSite(t, nil)
		site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			path, _, _ := strings.Cut(r.URL.Path, ";")
			crawltest.Writef(w, `<h1>%s</h1><a href="/a;jsessionid=S%[2]d">a</a><a href="/b?PHPSESSID=S%[2]d">b</a>`, path, sessions.Add(1))
		})
		c := crawltest.New(t, site, "mode = '"+mode+`'
tasks.urls = ['SITE/']
pages.p.follow = ['a']
pages.p.fields = { title = 'h1', link = { css = 'a', type = 'url' }, own = { value = '{url}' } }`)
		c.Run()
		testenv.Equal(t, len(c.Items()), 3)
		testenv.Contains(t, site.TakeURIs(), "/a;jsessionid=S1", "/b?PHPSESSID=S1")
		c.Run()
		testenv.Equal(t, c.Diff(), nil)
	}
}
