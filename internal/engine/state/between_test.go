package state_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestBetweenBatches(t *testing.T) { crawltest.OnEachStore(t, betweenBatches) }

var betweenBatches = map[string]func(*crawltest.Suite){
	"a batch whose rules change stops, and a new one takes its place": func(s *crawltest.Suite) {
		const tasks = "max_pages = 2\ntasks.urls = ['SITE/p/{1..4}']\n"
		c := s.Crawl(s.Site(nil).Numbered(), tasks+"pages.p.fields.title = 'h1'")
		for _, edited := range []string{"pages.p.fields.name = 'h1'", "key = ['name']\npages.p.fields.name = 'h1'", "source = 'x'\nkey = ['name']\npages.p.fields.name = 'h1'"} {
			stopped := c.Run()
			next := c.Configure(tasks + edited).Retry()
			testenv.Equal(s, []int64{int64(next.Number), next.Counts.Items}, []int64{int64(stopped.Number + 1), 2})
			replaced, err := batch.Find(s.Context(), s.Store, stopped.Number)
			testenv.Check(s, err)
			testenv.Equal(s, replaced.Reason, state.ReasonRulesChanged)
		}
	},

	"settings that shape no item leave the batch open": func(s *crawltest.Suite) {
		const rules = "tasks.urls = ['SITE/p/{1..4}']" + crawltest.Titles
		c := s.Crawl(s.Site(nil).Numbered(), "max_pages = 2\n"+rules)
		c.Run()
		summary := c.Configure("rate = 500\nheaders.X-Team = 'a'\n" + rules + "pages.p.expect = 'h1'").Retry()
		testenv.Equal(s, fmt.Sprint(summary.Number, summary.State), "1done")
	},

	"a page on which nothing matches leaves its item unknown": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "key = ['id']\ntasks = { urls = ['{1..5}'], url = 'SITE/p/{id}' }\npages.p.include = ['id']"+crawltest.Titles)
		c.Run()
		site.Set("/p/2", "<p>This product is delisted</p>")
		for range 2 {
			summary := c.Run()
			testenv.Equal(s, []int64{summary.Counts.Items, summary.Unknown, summary.EmptyPages, summary.Removed}, []int64{4, 1, 1, 0})
			testenv.Equal(s, c.Diff(), []string{"unknown 2"})
		}
	},

	"failures stay failed when their retry is cancelled": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "concurrency = 1\ntasks.urls = ['SITE/p/{1..30}']"+crawltest.Titles)
		c.Run()
		failEach(site, 1, 10)
		testenv.Equal(s, c.Run().Unknown, 10)
		other := s.Open()
		site.Handle("*", http.NotFound)
		for id := 1; id <= 10; id++ {
			site.Handle(fmt.Sprint("/p/", id), func(http.ResponseWriter, *http.Request) { _, _ = batch.Cancel(s.Context(), other) })
		}
		cancelled := c.Retry()
		testenv.Equal(s, fmt.Sprint(cancelled.State, " ", cancelled.Counts.Failed, " ", len(c.Failures())), "done 10 10")
		setEach(site, 1, 10, "<h1>ID</h1>")
		mended := c.Retry()
		testenv.Equal(s, []int64{mended.Counts.Done, mended.Counts.Failed, mended.Unknown, int64(len(c.Failures()))}, []int64{30, 0, 0, 0})
	},

	"cancel misses the slot that was waiting, so that retry can go on": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "schedule = '@every 1h'\ntasks.urls = ['SITE/p/1']"+crawltest.Titles)
		start := time.Now().Add(-2 * time.Hour)
		keeper := engine.NewKeeper(s.Store, c.Job, start)
		tick := func(hours time.Duration) bool {
			_, opened, err := keeper.Tick(s.Context(), start.Add(hours*time.Hour))
			testenv.Check(s, err)
			return opened
		}
		testenv.Equal(s, []bool{tick(0), tick(1), tick(2)}, []bool{false, true, false})
		_, err := batch.Cancel(s.Context(), s.Store)
		testenv.Check(s, err)
		testenv.Equal(s, tick(2), false)
		testenv.Equal(s, c.Retry().Number, 1)
	},

	"a stamp does not keep the page of a held batch": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<a href=/p/1>May</a>", "/p/1": "<h1>1</h1><p>text</p>"})
		c := s.Crawl(site, crawltest.ListAndBooks+"pages.book.fields.body = 'p'\npages.list.follow = { css = 'a', page = 'book', stamp = '::text' }")
		c.Run()
		site.Set("/", "<a href=/p/1>June</a>")
		site.Set("/p/1", "<h1>1</h1>")
		testenv.Equal(s, c.Run().State, batch.Held)
		site.Set("/p/1", "<h1>1</h1><p>text</p>")
		testenv.Equal(s, c.Run().State, batch.Done)
	},

	"an incremental list that matches nothing is held, and a quiet day is not": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, "keep = 1\n"+notices)
		showNotices(site, 1, 8)
		for range 3 {
			testenv.Equal(s, c.Run().State, batch.Done)
		}
		site.Set("/", "<div>redesigned</div>")
		testenv.Contains(s, c.Run().FailedChecks, `0 of 1 pages of rule "list" gave links to "notice"`)
		site.Fail("/", http.StatusForbidden)
		testenv.Equal(s, c.Run().State, batch.Held)
	},

	"one notice a day that loses its body is held within days, until that is accepted": func(s *crawltest.Suite) {
		site := s.Site(nil)
		c := s.Crawl(site, "keep = 1\n"+notices)
		showNotices(site, 1, 30)
		c.Run()
		var states []extensions.State
		for id := 31; id <= 35; id++ {
			showNotices(site, id, id)
			setEach(site, id, id, "<h1>ID</h1>")
			states = append(states, c.Run().State)
			_, _ = batch.Accept(s.Context(), s.Store) // it refuses a batch that is not held
		}
		testenv.Equal(s, states, []extensions.State{"done", "held", "done", "done", "done"})
	},
}
