package state_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

const notices = "mode = 'incremental'\nkey = ['title']\ntasks = { urls = ['SITE/'], page = 'list' }\n" +
	"pages.list.follow = { css = 'a', page = 'notice' }\npages.notice.fields = { title = 'h1', body = 'p' }\n"

// showNotices makes the list show those from first to last, and serves them with a body.
func showNotices(site *crawltest.Site, first, last int) {
	list := ""
	for id := first; id <= last; id++ {
		list += fmt.Sprintf("<a href=/p/%d></a>", id)
		site.Set(fmt.Sprint("/p/", id), fmt.Sprintf("<h1>%d</h1><p>text</p>", id))
	}
	site.Set("/", list)
}

func setEach(site *crawltest.Site, first, last int, format string) {
	for id := first; id <= last; id++ {
		site.Set(fmt.Sprint("/p/", id), strings.ReplaceAll(format, "ID", fmt.Sprint(id)))
	}
}

func failEach(site *crawltest.Site, first, last int) {
	for id := first; id <= last; id++ {
		site.Fail(fmt.Sprint("/p/", id), http.StatusForbidden)
	}
}

// exported counts the items that an export gives, and those of them with a null.
func exported(c *crawltest.Crawl) [2]int {
	done, err := state.NewestDone(c.T.Context(), c.Store)
	testenv.Check(c.T, err)
	items := c.ItemsOf(done.Exported())
	return [2]int{len(items), strings.Count(strings.Join(items, ""), "null")}
}

// queued gives each of its tasks once.
type queued struct {
	spider.Spider
	urls *[]string
}

func (q queued) Start(_ context.Context, queue spider.Queue) error {
	for _, url := range *q.urls {
		if err := queue.Add(spider.Task{URL: url, Page: "p"}); err != nil {
			return err
		}
	}
	if err := queue.Flush(); err != nil {
		return err
	}
	*q.urls = nil
	return nil
}

func fromQueue(c *crawltest.Crawl, count int) {
	var urls []string
	for id := range count {
		urls = append(urls, fmt.Sprint(c.Site.URL, "/p/", id+1))
	}
	c.Job.Spider = queued{c.Job.Spider, &urls}
	c.Job.FromQueue = true
}

func runUntilDone(c *crawltest.Crawl) (batches int) {
	for batches = 1; c.Run().State != batch.Done; batches++ {
		if batches > 30 {
			c.T.Fatal("no batch gets done")
		}
	}
	return batches
}

func TestHandover(t *testing.T) { crawltest.OnEachStore(t, handovers) }

var handovers = map[string]func(*crawltest.Suite){
	"a queue's tasks are all crawled, once, by batches that stop at max_pages": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "keep = 1\nmax_pages = 20\ntasks.urls = ['SITE']"+crawltest.Titles)
		fromQueue(c, 100)
		testenv.Equal(s, runUntilDone(c), 5)
		testenv.Equal(s, exported(c), [2]int{100, 0})
		testenv.Equal(s, []int64{c.Newest().Counts.Items, int64(len(c.Site.Hits()))}, []int64{100, 100})
	},

	"a queue's pages are read again after a held batch": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "tasks.urls = ['SITE']"+crawltest.Titles)
		fromQueue(c, 30)
		failEach(site, 1, 11)
		site.Set("/p/12", "<h1>under maintenance</h1>")
		testenv.Equal(s, c.Run().State, batch.Held)
		setEach(site, 1, 12, "<h1>ID</h1>")
		site.Fail("/p/13", http.StatusGone)
		testenv.Equal(s, c.Run().State, batch.Done)
		testenv.Equal(s, exported(c), [2]int{30, 0})
		testenv.Equal(s, slices.Contains(c.Items(), `{"title":"12"}`), true)
	},

	"tasks pass over batches that were cancelled before they began": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "keep = 1\nmax_pages = 5\ntasks.urls = ['SITE']"+crawltest.Titles)
		fromQueue(c, 20)
		c.Run()
		for range 2 {
			_, err := state.Open(s.Context(), s.Store, state.Plan{})
			testenv.Check(s, err)
			_, err = batch.Cancel(s.Context(), s.Store)
			testenv.Check(s, err)
			_, err = engine.Deliver(s.Context(), s.Store, c.Job)
			testenv.Check(s, err)
		}
		c.Job.MaxPages = 0
		c.Run()
		testenv.Equal(s, exported(c), [2]int{20, 0})
	},

	"a held batch's notices and failures pass on after they have left the list": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, "keep = 1\n"+notices)
		signals := c.Record(extensions.Subscription{})
		showNotices(site, 1, 100)
		c.Run()
		showNotices(site, 101, 200)
		failEach(site, 101, 113)
		testenv.Equal(s, c.Run().State, batch.Held)
		setEach(site, 101, 113, "<h1>ID</h1><p>text</p>")
		site.Fail("/p/150", http.StatusGone)
		showNotices(site, 201, 300)
		testenv.Equal(s, c.Run().Counts.Added, 200)
		testenv.Equal(s, exported(c), [2]int{300, 0})
		testenv.Equal(s, signals.Signals(extensions.SpiderClosed)[2].Status.PassedOnFrom, 2)
	},

	"the pages of a bad template are held, and then fetched again": func(s *crawltest.Suite) {
		for _, bad := range []string{"<h1>ID</h1>", "<h1>Sorry ID</h1>", "<div>under maintenance</div>"} {
			site := s.Site(nil)
			c := crawltest.New(s, site, notices)
			showNotices(site, 1, 8)
			c.Run()
			showNotices(site, 5, 16)
			setEach(site, 9, 16, bad)
			testenv.Equal(s, c.Run().State, batch.Held)
			testenv.Equal(s, c.Run().State, batch.Held)
			showNotices(site, 5, 24)
			showNotices(site, 13, 24)
			testenv.Equal(s, c.Run().State, batch.Done)
			testenv.Equal(s, exported(c), [2]int{24, 0})
		}
	},

	"a failure is carried for five batches, holds none of them, and is then reported": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, notices)
		showNotices(site, 1, 20)
		failEach(site, 1, 12)
		testenv.Equal(s, c.Run().State, batch.Held)
		showNotices(site, 21, 22)
		for carries := 1; carries <= state.MaxCarries; carries++ {
			summary := c.Run()
			testenv.Equal(s, fmt.Sprint(summary.State, " ", summary.Counts.Failed, " ", summary.GivenUp > 0), fmt.Sprint("done 12 ", carries == state.MaxCarries))
		}
		testenv.Contains(s, c.Failures()[0], "given up after 6 batches: HTTP 403")
		testenv.Equal(s, c.Retry().GivenUp, 12)
		testenv.Equal(s, c.Run().Counts.Failed, 0)
	},

	"a retry replaces the item that stood in for a failed page": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, notices)
		showNotices(site, 1, 20)
		failEach(site, 1, 11)
		site.Set("/p/20", "<h1>20</h1>")
		c.Run()
		showNotices(site, 1, 19)
		failEach(site, 20, 20)
		c.Run()
		testenv.Equal(s, exported(c), [2]int{20, 1})
		showNotices(site, 1, 20)
		testenv.Equal(s, c.Retry().Counts.Items, 20)
		testenv.Equal(s, exported(c), [2]int{20, 0})
	},

	"an incremental spider gets past its old links under max_pages": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, "max_pages = 10\nmax_depth = 3\n"+notices)
		showNotices(site, 1, 45)
		testenv.Equal(s, runUntilDone(c) <= 6, true)
		testenv.Equal(s, exported(c), [2]int{45, 0})
		showNotices(site, 1, 50)
		testenv.Equal(s, c.Run().Counts.Added, 5)
	},

	"a feed's items pass on after they have scrolled away, under another key too": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1>a<li id=2>b"})
		feed := "mode = 'incremental'\ntasks.urls = ['SITE/', 'SITE/more']\nconcurrency = 1\n" + crawltest.SKUs
		c := s.Crawl(site, "max_pages = 1\nkey = ['sku']\n"+feed)
		testenv.Equal(s, c.Run().State, batch.Stopped)
		site.Set("/", "<li id=2>b<li id=3>c")
		testenv.Equal(s, c.Configure("key = ['name']\n"+feed).Run().Counts.Items, 3)
	},

	"a feed without a key knows its items by their fields": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li>t3<li>t2<li>t1"})
		c := s.Crawl(site, "mode = 'incremental'\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		c.Run()
		site.Set("/", "<li>t4<li>t3<li>t2")
		testenv.Equal(s, c.Run().Counts.Items, 1)
		testenv.Equal(s, exported(c)[0], 4)
	},

	"a keyless feed's bad items give way to the mended ones": func(s *crawltest.Suite) {
		site := s.Site(nil)
		show := func(last int, shop string) {
			page := ""
			for id := range last {
				page += fmt.Sprintf("<li id=%d %s>name %[1]d", id, shop)
			}
			site.Set("/", page)
		}
		c := s.Crawl(site, "mode = 'incremental'\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		show(20, "class=A")
		c.Run()
		show(28, "")
		testenv.Equal(s, c.Run().State, batch.Held)
		show(36, "class=A")
		testenv.Equal(s, c.Run().Counts.Items, 16)
		testenv.Equal(s, exported(c), [2]int{36, 0})
	},

	"a new field or key does not double an incremental spider's items": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1>a<li id=2>b"})
		const feed = "keep = 1\nmode = 'incremental'\ntasks.urls = ['SITE/']\npages.p.each = 'li'\npages.p.fields.name = '::text'\n"
		c := s.Crawl(site, feed)
		c.Run()
		site.Set("/", "<li id=2>b<li id=3>c")
		for _, edited := range []string{"pages.p.fields.sku = '::attr(id)'", "pages.p.fields.id = '::attr(id)'\nkey = ['id']"} {
			testenv.Equal(s, c.Configure(feed+edited).Run().Removed > 0, true)
			testenv.Equal(s, exported(c)[0], 3)
		}
	},

	"empty pages do not keep batches at max_pages from finishing": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, "checks = false\nmax_pages = 10\n"+notices)
		showNotices(site, 1, 30)
		setEach(site, 1, 12, "<div>deleted</div>")
		testenv.Equal(s, runUntilDone(c) <= 5, true)
		testenv.Equal(s, exported(c), [2]int{18, 0})
	},

	"pages that stay empty hold no batch once new ones work": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, notices)
		showNotices(site, 1, 20)
		c.Run()
		showNotices(site, 21, 28)
		setEach(site, 21, 28, "<div>deleted</div>")
		testenv.Equal(s, c.Run().State, batch.Held)
		showNotices(site, 29, 29)
		testenv.Equal(s, c.Run().State, batch.Done)
	},

	"new pages that all fail hold a batch, however few come each time": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, notices)
		for first, want := range []extensions.State{batch.Done, batch.Held} {
			showNotices(site, 8*first, 8*first+7)
			failEach(site, 0, 15)
			testenv.Equal(s, c.Run().State, want)
		}
	},

	"a merged item without a key keeps its identity as it scrolls": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li><a href=/p/1>one</a>"}).Numbered()
		c := s.Crawl(site, "mode = 'incremental'\ntasks = { urls = ['SITE/'], page = 'list' }\npages.d.fields.title = 'h1'\n"+
			"pages.list = { each = 'li', fields = { name = 'a' }, follow = { css = 'a', page = 'd', merge = true } }")
		c.Run()
		site.TakeURIs()
		site.Set("/", "<li><a href=/p/2>two</a><li><a href=/p/1>one</a>")
		testenv.Equal(s, c.Run().Counts.Items, 1)
		testenv.Equal(s, site.TakeURIs(), []string{"/", "/p/2"})
		testenv.Equal(s, exported(c), [2]int{2, 0})
	},

	"a detail page is fetched once, though its rule has a follow": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, notices+"pages.notice.follow = { css = 'a.annex', page = 'notice' }")
		showNotices(site, 1, 3)
		c.Run()
		site.TakeURIs()
		c.Run()
		testenv.Equal(s, site.TakeURIs(), []string{"/"})
	},
}
