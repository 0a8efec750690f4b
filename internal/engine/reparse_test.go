package engine_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

const (
	keptShop  = crawltest.ListAndBooks + "pages.list.follow = { css = 'a', page = 'book' }\n"
	keptPrice = "pages.book.fields.price = 'b'\n"
)

var keptPriced = []string{`{"title":"A","price":"1"}`, `{"title":"B","price":"2"}`}

// A keepingCrawl keeps its pages with its store.
type keepingCrawl struct {
	*crawltest.Crawl
	keeper *kept.Keeper
}

func keepCrawl(s *crawltest.Suite, spider string) keepingCrawl {
	var storage kept.Storage = kept.Folder(s.TempDir())
	if shared, ok := s.Store.(*mongo.Store); ok {
		storage = shared.KeptPages()
	}
	site := s.Site(map[string]string{
		"/":  "<a href=/a>a</a><a href=/b>b</a>",
		"/a": "<h1>A</h1><b>1</b>" + strings.Repeat(" ", 300<<10), "/b": "<h1>B</h1><b>2</b>",
	})
	return keepingCrawl{s.Crawl(site, spider), kept.NewKeeper(storage, 1<<30)}.with(spider)
}

func (c keepingCrawl) with(spider string) keepingCrawl {
	c.Configure(spider)
	c.Job.Keeper = func(context.Context) (*kept.Keeper, error) { return c.keeper, nil }
	c.Site.TakeURIs()
	return c
}

// reparse checks that the batch is done, and what the site was asked for.
func (c keepingCrawl) reparse(asked ...string) batch.Summary {
	c.T.Helper()
	summary, err := engine.Reparse(c.T.Context(), c.Store, c.Job)
	testenv.Check(c.T, err)
	testenv.Equal(c.T, summary.State, batch.Done)
	testenv.Equal(c.T, slices.Sorted(slices.Values(c.Site.TakeURIs())), asked)
	return summary
}

func TestReparse(t *testing.T) {
	crawltest.OnEachStore(t, map[string]func(*crawltest.Suite){
		"adds a field with no request, and items keep their time": func(s *crawltest.Suite) {
			c := keepCrawl(s, keptShop)
			c.Site.Set("/", "<a href=/a>a</a><a href=/b>b</a><a href=/gone>c</a><a href=/forbidden>d</a>")
			c.Site.Set("/robots.txt", "User-agent: *\nDisallow: /forbidden")
			c.Run()
			c.Site.Handle("/robots.txt", func(http.ResponseWriter, *http.Request) { s.Error("robots.txt was asked for") })
			crawled := time.Now()
			counts := c.with("rate = 0.001\n" + keptShop + keptPrice).reparse().Counts
			testenv.Equal(s, []int64{counts.Done, counts.Gone, counts.Skipped, counts.Changed}, []int64{3, 1, 1, 2})
			testenv.Equal(s, c.Items(), keptPriced)
			for item, err := range batch.Items(s.Context(), c.Store, 2, "") {
				testenv.Check(s, err)
				testenv.Equal(s, item.ScrapedAt.After(crawled), false)
			}
		},
		"a 304 keeps the old body": func(s *crawltest.Suite) {
			c := keepCrawl(s, keptShop)
			c.Site.Handle("/b", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Etag", `"1"`)
				http.ServeContent(w, r, "b.html", time.Time{}, strings.NewReader("<h1>B</h1><b>2</b>"))
			})
			c.Run()
			c.Run()
			testenv.Equal(s, c.Run().Counts.UnchangedPages, 3)
			c.with(keptShop + keptPrice).reparse()
			testenv.Equal(s, c.Items(), keptPriced)
		},
		"logs in only for a page that is missing": func(s *crawltest.Suite) {
			const login = "login = { url = 'SITE/in', form = { user = 'u' } }\n"
			c := keepCrawl(s, login+keptShop)
			c.Site.Set("/in", "<form method=post action=/in><input name=user></form>")
			c.Site.Set("/", "<a href=/a>a</a><i href=/b>b</i>")
			c.Run()
			c.with(login + keptShop).reparse()
			c.with(login+strings.Replace(keptShop, "'a'", "'[href]'", 1)+keptPrice).reparse("/b", "/in", "/in")
			testenv.Equal(s, c.Items(), keptPriced)
		},
		"asks for no sitemap, and is resumed by an ordinary run": func(s *crawltest.Suite) {
			const spider = "tasks.sitemap = 'SITE/map.xml'\npages.book.fields.title = 'h1'\n"
			c := keepCrawl(s, spider)
			c.Site.Set("/map.xml", "<urlset><url><loc>SITE/a</loc></url><url><loc>SITE/b</loc></url></urlset>")
			c.Run()
			c.with(spider).reparse()
			_, err := state.OpenReparse(s.Context(), c.Store, engine.Plan(c.with(spider+keptPrice).Job))
			testenv.Check(s, err)
			testenv.Equal(s, c.Run().KeptPages, 2)
			testenv.Equal(s, c.Site.TakeURIs(), nil)
			testenv.Equal(s, c.Items(), keptPriced)
		},
		"reaches the pages that an incremental list has dropped": func(s *crawltest.Suite) {
			const spider = "mode = 'incremental'\n" + keptShop
			c := keepCrawl(s, spider)
			c.Run()
			c.Site.Set("/", "<a href=/b>b</a>")
			c.Run()
			c.with(spider + keptPrice).reparse()
			testenv.Equal(s, c.ItemsOf(state.Cumulative), keptPriced)
		},
		"leaves the items of dropped pages that today's rules do not fit": func(s *crawltest.Suite) {
			const spider = "mode = 'incremental'\nchecks = false\n" + keptShop
			c := keepCrawl(s, spider+keptPrice)
			c.Run()
			c.Site.Set("/", "<a href=/c>c</a>")
			c.Site.Set("/c", "<h1>C</h1><u>3</u>")
			c.Run()
			c.with(spider + "pages.book.fields.price = 'u'").reparse()
			testenv.Equal(s, c.ItemsOf(state.Cumulative), append(keptPriced[:2:2], `{"title":"C","price":"3"}`))
		},
		"a batch whose rules changed hands its pages on": func(s *crawltest.Suite) {
			c := keepCrawl(s, "max_pages = 2\n"+keptShop)
			testenv.Equal(s, c.Run().State, batch.Stopped)
			summary := c.with(keptShop + keptPrice).Retry()
			testenv.Equal(s, []int64{int64(summary.Number), summary.KeptPages}, []int64{2, 2})
			testenv.Equal(s, len(c.Site.TakeURIs()), 1)
			testenv.Equal(s, c.Items(), keptPriced)
		},
	})
}
