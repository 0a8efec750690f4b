package source_test

import (
	"compress/gzip"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestSitemaps(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{
		"/robots.txt": "Sitemap: SITE/index.xml\nSitemap: SITE/list.txt",
		"/index.xml":  "<sitemapindex><sitemap><loc>SITE/a.xml.gz</loc></sitemap><sitemap><loc>SITE/index.xml</loc></sitemap><sitemap><loc>SITE/old.xml</loc></sitemap></sitemapindex>",
		"/list.txt":   "SITE/p/3\nSITE/about\n",
	}).Numbered()
	var lastmod atomic.Value
	site.Handle("/a.xml.gz", func(w http.ResponseWriter, _ *http.Request) {
		zipped := gzip.NewWriter(w)
		crawltest.Writef(zipped, `<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
			<url><loc> %[1]s/p/1?a&b </loc><lastmod>2027-01-01</lastmod><image:image><image:loc>%[1]s/i.png</image:loc></image:image></url>
			<url><loc><![CDATA[%[1]s/p/2]]></loc><lastmod>%[2]s</lastmod></url></urlset>`, site.URL, lastmod.Load())
		_ = zipped.Close()
	})
	lastmod.Store("2027-01-01")
	c := crawltest.New(t, site, "tasks = { sitemap = 'SITE/robots.txt', stamp = '{lastmod}', match = '/p/' }"+crawltest.Titles)
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":"3"}`})
	testenv.Contains(t, c.Failures(), "SITE/old.xml", "404")

	site.TakeURIs()
	lastmod.Store("2027-01-08")
	c.Run()
	testenv.Equal(t, slices.Contains(site.TakeURIs(), "/p/1?a&b"), false)
	testenv.Equal(t, c.Diff(), nil)

	site.Set("/index.xml", "<sitemapindex><sitemap><loc>SITE/a.xml.gz</loc></sitemap>")
	testenv.Contains(t, c.Configure("give_up_after = '50ms'\ntasks.sitemap = 'SITE/index.xml'"+crawltest.Titles).Run().Reason, "not a whole sitemap")
}

func TestAPIs(t *testing.T) {
	for keys, answers := range map[string]map[string]string{
		"url = 'SITE/api?page={page}', each = 'data'":             {"page=1": `{"data": [{"id": 1}, {"id": 2}]}`, "page=2": `{"data": [{"id": 3}]}`, "page=3": `{"data": []}`},
		"url = 'SITE/api?page={page}'":                            {"page=1": `[1, 2]`, "page=2": `[3]`, "page=3": `[3]`},
		"url = 'SITE/api', each = 'data', next = 'more'":          {"": `{"data": [1], "more": "?b"}`, "b": `{"data": [], "more": "/api?c"}`, "c": `{"data": [2, 3], "more": null}`},
		"url = 'SITE/api?at={next}', each = 'data', next = 'end'": {"at=": `{"data": [1, 2], "end": "x y"}`, "at=x+y": `{"data": [3], "end": ""}`},
	} {
		t.Run(keys, func(t *testing.T) {
			site := crawltest.NewSite(t, nil).Numbered()
			var calls atomic.Int64
			site.Handle("/api", func(w http.ResponseWriter, r *http.Request) {
				call := calls.Add(1)
				wrongHeaders := r.Header.Get("X-Token") != "for the api" || r.Header.Get("X-Site") != ""
				// The second call is refused too, so that it has to be retried.
				if call == 2 || wrongHeaders {
					crawltest.Writef(w, `{"code": 429, "data": null}`)
				} else {
					crawltest.Writef(w, "%s", answers[r.URL.RawQuery])
				}
			})
			c := crawltest.New(t, site, "headers.X-Site = 'x'\ntasks = { url = 'SITE/p/{id}', api = { headers.X-Token = 'for the api', "+keys+" } }"+crawltest.Titles)
			testenv.Equal(t, c.Run().State, batch.Done)
			testenv.Equal(t, c.Items(), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":"3"}`})
		})
	}
}
