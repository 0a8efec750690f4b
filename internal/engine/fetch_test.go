package engine_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const onePage = "tasks.urls = ['SITE/']" + crawltest.Titles

func compress(t *testing.T, coding string, body []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "raw":
		w, _ = flate.NewWriter(&out, flate.BestSpeed)
	case "br":
		w = brotli.NewWriterLevel(&out, 1)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	}
	_, err := w.Write(body)
	testenv.Check(t, err)
	testenv.Check(t, w.Close())
	return out.Bytes()
}

func encoded(header string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Encoding", header)
		_, _ = w.Write(body)
	}
}

func TestEveryContentEncodingIsDecoded(t *testing.T) {
	page := []byte("<h1>书</h1>")
	for name, handler := range map[string]http.HandlerFunc{
		"gzip":          encoded("GZIP", compress(t, "gzip", page)),
		"trailing junk": encoded("x-gzip", append(compress(t, "gzip", page), "\r\n<!-- 0.1s -->"...)),
		"deflate":       encoded("deflate", compress(t, "deflate", page)),
		"bare deflate":  encoded("deflate", compress(t, "raw", page)),
		"br":            encoded("br", compress(t, "br", page)),
		"zstd":          encoded("zstd", compress(t, "zstd", page)),
		"two":           encoded("gzip, br", compress(t, "br", compress(t, "gzip", page))),
		"not one":       encoded("utf-8", page),
	} {
		t.Run(name, func(t *testing.T) {
			c := crawltest.New(t, crawltest.NewSite(t, nil), onePage)
			c.Site.Handle("/", handler)
			c.Run()
			testenv.Equal(t, c.Items(), []string{`{"title":"书"}`})
		})
	}
}

func TestBadAnswersNeverBecomeItems(t *testing.T) {
	page := []byte("<h1>looks fine</h1>" + strings.Repeat(" ", 2<<20))
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<h1>pretty</h1>", code) }
	}
	small := compress(t, "gzip", page[:5000])
	for name, test := range map[string]struct {
		handler  http.HandlerFunc
		requests int
		want     string
	}{
		"500":       {status(500), 2, "HTTP 500"},
		"403":       {status(403), 1, "HTTP 403"},
		"odd 304":   {status(304), 1, "HTTP 304"},
		"cut gzip":  {encoded("gzip", small[:len(small)-12]), 2, "decode the gzip body"},
		"too long":  {encoded("", page), 1, "max_body (1.0 MiB)"},
		"gzip bomb": {encoded("gzip", compress(t, "gzip", page)), 1, "max_body"},
		"zstd bomb": {encoded("zstd", compress(t, "zstd", page)), 1, "max_body"},
		"br bomb":   {encoded("br", compress(t, "br", page)), 1, "max_body"},
		"no label":  {encoded("", []byte("<h1>\xca\xe9</h1>")), 1, `encoding = "gbk"`},
		"loop":      {http.RedirectHandler("/", http.StatusFound).ServeHTTP, 21, "redirect loop"},
		"to ftp":    {http.RedirectHandler("ftp://a.example/", http.StatusFound).ServeHTTP, 1, "bad redirect"},
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "900")
			_, _ = w.Write(page[:300])
		}, 2, "before the end of the body"},
		"drip": {func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
				crawltest.Writef(w, "x")
				w.(http.Flusher).Flush()
			}
		}, 2, "did not end within the timeout of 1s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := crawltest.New(t, crawltest.NewSite(t, nil), "retries = 1\ntimeout = '1s'\nmax_body = '1MiB'\n"+onePage)
			c.Site.Handle("/", test.handler)
			testenv.Equal(t, c.Run().Counts.Items, 0)
			testenv.Contains(t, c.Failures(), test.want)
			testenv.Equal(t, len(c.Site.Hits()), test.requests)
		})
	}
}

func TestLinksAreSentAsABrowserWould(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/p": "<a href=#a></a><a href=#b></a><a href='\n /p/1\t'></a><a href=mailto:a@b.example></a>" +
		"<a href='javascript:go()'></a><a href='/a b/[1]?q=书&amp;z=1&amp;a=%zz'></a><a href='/x/../%7Ey%2F'></a>"})
	c := crawltest.New(t, site, "tasks.urls = ['SITE/p']\npages.p.follow = 'a'")
	testenv.Equal(t, c.Run().Counts.Tasks, 4)
	testenv.Equal(t, slices.Sorted(slices.Values(site.TakeURIs())), []string{"/%7Ey%2F", "/a%20b/[1]?q=%E4%B9%A6&z=1&a=%zz", "/p", "/p/1"})
}

func TestRedirectsKeepOrDropTheBody(t *testing.T) {
	for status, want := range map[int]string{301: "GET ", 302: "GET ", 303: "GET ", 307: "POST q=a+b", 308: "POST q=a+b"} {
		site := crawltest.NewSite(t, map[string]string{"/to": "<h1>x</h1>"})
		site.Handle("/", http.RedirectHandler("/to", status).ServeHTTP)
		c := crawltest.New(t, site, "tasks = { urls = ['SITE/'], form = { q = 'a b' } }\npages.p.fields.at.value = '{url}'")
		c.Run()
		testenv.Equal(t, site.Hits()[1].Method+" "+site.Hits()[1].Body, want)
		testenv.Equal(t, c.Items(), []string{`{"at":"SITE/to"}`})
	}
}

func TestCredentialsGoOnlyToTheirHost(t *testing.T) {
	b := crawltest.NewSite(t, map[string]string{"/": "<a href=/next></a>", "/next": "<h1>B</h1>"})
	a, elsewhere := crawltest.NewSite(t, nil), strings.Replace(b.URL, "127.0.0.1", "localhost", 1)
	a.Handle("/", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
		http.Redirect(w, r, "/again", http.StatusFound)
	})
	a.Handle("/again", http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP)
	c := crawltest.New(t, a, fmt.Sprintf(`headers = { Authorization = 'Bearer x', X-Api-Key = 'k', Cookie = 'own=1', User-Agent = 'mine' }
hosts."%s".headers.X-Only = 'A'
hosts.localhost.headers.X-For = 'B'
pages.p.follow = 'a'
`, a.Host)+onePage)
	testenv.Equal(t, c.Run().Counts.Done, 2)
	sent := func(hit crawltest.Hit) (values []string) {
		for _, name := range []string{"Authorization", "X-Api-Key", "Cookie", "X-Only", "X-For", "User-Agent"} {
			values = append(values, hit.Header.Get(name))
		}
		return values
	}
	testenv.Equal(t, sent(a.Hits()[1]), []string{"Bearer x", "k", "own=1; session=1", "A", "", "mine"})
	for _, hit := range b.Hits() {
		testenv.Equal(t, sent(hit), []string{"", "", "", "", "B", "mine"})
	}
}

func TestLinksStayOnTheFirstTasksHostsUnlessAllowed(t *testing.T) {
	other := crawltest.NewSite(t, nil).Numbered()
	site := crawltest.NewSite(t, map[string]string{"/": "<a href=/deep></a><a href=" + other.URL + "/p/1></a>", "/deep": "<a href=/deeper></a>"})
	const rules = "max_depth = 1\npages.p.follow = 'a'\n" + onePage
	c := crawltest.New(t, site, rules)
	summary := c.Run()
	testenv.Equal(t, []int64{summary.Counts.Tasks, summary.LinksLeft, int64(len(other.Hits()))}, []int64{2, 1, 0})
	testenv.Equal(t, c.Configure("allow_hosts = ['127.0.0.1']\n"+rules).Run().Counts.Done, 3)
	testenv.Contains(t, other.Hits()[0].Header.Get("User-Agent"), "recrawl")
}

func TestASecretInAURLIsSentButNeverStored(t *testing.T) {
	const key = "s3cr3t/key+1"
	t.Setenv("SHOP_API_KEY", key)
	site := crawltest.NewSite(t, map[string]string{"/": "<a href='/fail?key=s3cr3t%2Fkey%2B1'></a><h1>" + key + "</h1>"})
	site.Fail("/fail", http.StatusForbidden)
	c := crawltest.New(t, site, "tasks.urls = ['SITE/?key=${SHOP_API_KEY}']\npages.p.follow = 'a'"+crawltest.Titles)
	signals := c.Record(extensions.Subscription{ItemFields: true})
	c.Run()
	testenv.Equal(t, site.TakeURIs(), []string{"/?key=" + key, "/fail?key=s3cr3t%2Fkey%2B1"})
	stored, err := json.Marshal([]any{signals.Signals(), c.Items(), c.Failures()})
	testenv.Check(t, err)
	testenv.Equal(t, strings.Contains(string(stored), "s3cr3t"), false)
	testenv.Contains(t, string(stored), "${SHOP_API_KEY}")
}

func TestHigherPrioritiesGoFirst(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/": "<a href=/p/1></a><b><a href=/p/2></a></b><i><a href=/p/3></a></i>"}).Numbered()
	crawltest.New(t, site, "concurrency = 1\npages.p.follow = [{ css = 'i a', priority = 9 }, { css = 'body > a', priority = -1 }, { css = 'b a' }]\n"+onePage).Run()
	testenv.Equal(t, site.TakeURIs(), []string{"/", "/p/3", "/p/2", "/p/1"})
}

func TestMaxDurationStopsTheBatch(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	site.Handle("/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	summary := crawltest.New(t, site, "max_duration = '100ms'\n"+onePage).Run()
	testenv.Equal(t, summary.State, batch.Stopped)
	testenv.Contains(t, summary.Reason, "max_duration")
}

// routeShower stands for a browser in which a script shows the page's route.
type routeShower struct{}

func (routeShower) Render(_ context.Context, page *spider.Response, _ batch.Network) error {
	*page = spider.Response{Task: page.Task, URL: page.URL, Header: http.Header{}, Body: []byte("<h1>" + page.Task.Route)}
	return nil
}

func TestLinksToARenderedRuleKeepTheirRoutes(t *testing.T) {
	testenv.Chromium(t)
	site := crawltest.NewSite(t, map[string]string{"/": "<a href=#/item/1></a><a href=/#/item/2></a>"})
	c := crawltest.New(t, site, crawltest.ListAndBooks+"pages.book.render = true\npages.list.follow = { css = 'a', page = 'book' }")
	c.Job.Browser = routeShower{}
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"title":"#/item/1"}`, `{"title":"#/item/2"}`})
}
