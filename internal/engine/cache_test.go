package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// validating serves a page with the given validator, and 304 to a match.
func validating(body, etag string, modified time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if etag != "" {
			w.Header().Set("ETag", etag)
		}
		w.Header().Set("Content-Type", "text/html")
		http.ServeContent(w, r, "", modified, strings.NewReader(body))
	}
}

type stamping string

func (s stamping) ProcessItem(_ context.Context, _ extensions.Origin, item *spider.Item) error {
	item.Fields = item.Fields.With("stamp", item.Fields.Text("stamp")+string(s))
	return nil
}

func TestRefreshes(t *testing.T) { crawltest.OnEachStore(t, refreshes) }

var refreshes = map[string]func(*crawltest.Suite){
	"a 304 replays through the pipeline, until a selector is edited": func(s *crawltest.Suite) {
		site := s.Site(nil)
		site.Handle("/", validating("<h1>one</h1><h2>two</h2>", `"v1"`, time.Time{}))
		c := s.Crawl(site, "tasks.urls = ['SITE/']"+crawltest.Titles)
		c.Job.Pipeline = []extensions.ItemProcessor{stamping("a")}
		c.Run()
		c.Job.Pipeline = []extensions.ItemProcessor{stamping("b")}
		signals := c.Record(extensions.Subscription{})
		testenv.Equal(s, crawltest.Counted(c.Run()), extensions.Counts{Tasks: 1, Done: 1, Items: 1, Changed: 1, UnchangedPages: 1})
		testenv.Equal(s, c.Items(), []string{`{"title":"one","stamp":"b"}`})
		testenv.Equal(s, signals.Signals(extensions.ResponseReceived)[0].Response.Status, http.StatusNotModified)

		c.Configure("tasks.urls = ['SITE/']\npages.p.fields.title = 'h2'").Run()
		testenv.Equal(s, c.Items(), []string{`{"title":"two"}`})
		c.Job.Full = true
		testenv.Equal(s, c.Run().Counts.UnchangedPages, 0)
		testenv.Equal(s, site.Hits()[3].Header.Get("If-None-Match"), "")
	},

	"Last-Modified counts only if it is older than Date": func(s *crawltest.Suite) {
		site := s.Site(nil)
		site.Handle("/old", validating("<h1>old</h1>", "", time.Now().Add(-time.Hour)))
		site.Handle("/new", validating("<h1>new</h1>", "", time.Now().Add(time.Hour)))
		c := s.Crawl(site, "tasks.urls = ['SITE/old', 'SITE/new']"+crawltest.Titles)
		c.Run()
		testenv.Equal(s, c.Run().Counts.UnchangedPages, 2)
		for _, hit := range site.Hits()[2:] {
			testenv.Equal(s, hit.Header.Get("If-Modified-Since") != "", hit.URI == "/old")
		}
	},

	"stamp and fresh_for spare the request": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li><a href=/p/1>1</a><i>May</i><li><a href=/p/2>2</a><i>May</i><li><a href=/p/3>3</a>"}).Numbered()
		rules := crawltest.ListAndBooks + "pages.list.each = 'li'\npages.list.follow = { css = 'a', page = 'book', stamp = 'i' }\n"
		c := s.Crawl(site, rules)
		c.Run()
		site.TakeURIs()
		site.Set("/", "<li><a href=/p/1>1</a><i>May</i><li><a href=/p/2>2</a><i>June</i><li><a href=/p/3>3</a>")
		testenv.Equal(s, c.Run().Counts.Items, 3)
		testenv.Equal(s, slices.Sorted(slices.Values(site.TakeURIs())), []string{"/", "/p/2", "/p/3"})

		c.Configure(rules + "pages.book.fresh_for = '1h'").Run()
		site.TakeURIs()
		testenv.Equal(s, c.Run().Counts.Items, 3)
		testenv.Equal(s, site.TakeURIs(), []string{"/"})
	},

	"a time that is relative to now is read anew": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(map[string]string{"/": "<h1>3小时前</h1>"}), "tasks.urls = ['SITE/']\npages.p.fields.at = { css = 'h1', type = 'time' }")
		c.Run()
		testenv.Equal(s, c.Run().Counts.UnchangedPages, 0)
	},

	"compare = false keeps a field from making a change": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<h1>a</h1><b>1</b>"})
		c := s.Crawl(site, "tasks.urls = ['SITE/']\npages.p.fields = { title = 'h1', views = { css = 'b', compare = false } }")
		c.Run()
		site.Set("/", "<h1>a</h1><b>2</b>")
		c.Run()
		testenv.Equal(s, c.Items(), []string{`{"title":"a","views":"2"}`})
		testenv.Equal(s, c.Diff(), nil)
	},

	"an incremental feed counts only what is new, and exports all so far": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<a href=/p/1></a><a href=/p/2></a>"}).Numbered()
		c := s.Crawl(site, "mode = 'incremental'\n"+crawltest.ListAndBooks+"pages.list.follow = { css = 'a', page = 'book' }")
		c.Run()
		site.TakeURIs()
		site.Set("/", "<a href=/p/2></a><a href=/p/3></a>")
		testenv.Equal(s, c.Run().Counts.Items, 1)
		testenv.Equal(s, site.TakeURIs(), []string{"/", "/p/3"})
		testenv.Equal(s, c.Diff(), []string{"added 3"})
		quiet := c.Run()
		testenv.Equal(s, fmt.Sprint(quiet.State, " ", quiet.Counts.Items), "done 0")
		testenv.Equal(s, c.ItemsOf(quiet.Exported()), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":"3"}`})
	},

	"an incremental first page of many items is a feed": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1>a<li id=2>b"})
		c := s.Crawl(site, "mode = 'incremental'\nkeep = 1\nkey = ['sku']\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		c.Run()
		site.Set("/", "<li id=2>B<li id=3>c")
		c.Run()
		testenv.Equal(s, c.Diff(), []string{"added 3", "changed 2"})
		c.Run()
		c.Run()
		testenv.Equal(s, len(c.ItemsOf(state.Cumulative)), 3)
	},
}
