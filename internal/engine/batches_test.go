package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// starting gives a spider other first tasks.
type starting struct {
	spider.Spider
	start func(spider.Queue) error
}

func (s starting) Start(_ context.Context, queue spider.Queue) error { return s.start(queue) }

// parsing gives a spider another parser.
type parsing struct {
	spider.Spider
	parse func(*spider.Response) spider.Result
}

func (p parsing) Parse(_ context.Context, page *spider.Response) (spider.Result, error) {
	return p.parse(page), nil
}

type standingIn struct{ spider.Spider }

func (standingIn) Failed(_ context.Context, _ spider.Task, cause string) (result spider.Result, err error) {
	result.AddItem("title", "1", "error", cause)
	return result, nil
}

// slowly answers after the commit of any other page.
func slowly(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(600 * time.Millisecond)
		crawltest.Writef(w, "%s", body)
	}
}

func TestBatches(t *testing.T) { crawltest.OnEachStore(t, batches) }

var batches = map[string]func(*crawltest.Suite){
	"an interrupted batch resumes, without its downtime": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "concurrency = 1\ntasks.urls = ['SITE/p/{1..20}']"+crawltest.Titles)
		signals := c.Record(extensions.Subscription{})
		ctx, interrupt := context.WithCancel(s.Context())
		site.Handle("/p/7", func(w http.ResponseWriter, _ *http.Request) {
			interrupt()
			crawltest.Writef(w, "<h1>7</h1>")
		})
		first, err := batch.Run(ctx, s.Store, c.Job)
		testenv.Equal(s, errors.Is(err, context.Canceled), true)
		testenv.Equal(s, first.State, batch.Running)
		testenv.Equal(s, first.Counts.Done, 6)

		const downtime = 200 * time.Millisecond
		time.Sleep(downtime)
		second := c.Run()
		testenv.Equal(s, crawltest.Counted(second), extensions.Counts{Tasks: 20, Done: 20, Items: 20, Added: 20})
		testenv.Equal(s, second.Number, 1)
		testenv.Equal(s, second.FinishedAt.Sub(second.StartedAt)-second.Elapsed >= downtime, true)
		testenv.Equal(s, len(signals.Signals(extensions.ItemScraped)), 20)
		testenv.Equal(s, signals.Kinds("spider_opened", "spider_resumed", "spider_closed"), []extensions.Kind{"spider_opened", "spider_resumed", "spider_closed"})
	},

	"a bad first task fails alone, with its row": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "tasks.urls = ['SITE/p/1', 'no-scheme', 'SITE/p/2']"+crawltest.Titles)
		testenv.Equal(s, crawltest.Counted(c.Run()), extensions.Counts{Tasks: 3, Done: 2, Failed: 1, Items: 2, Added: 2})
		testenv.Equal(s, c.Failures(), []string{`no-scheme: urls row 2: "no-scheme" is not an http or https URL`})
	},

	"a source that fails half-way is never taken for exhausted": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "give_up_after = '100ms'\ntasks.urls = ['SITE']"+crawltest.Titles)
		var failuresLeft atomic.Int64
		c.Job.Spider = starting{c.Job.Spider, func(queue spider.Queue) error {
			for i := range 10 {
				if i == 5 && failuresLeft.Add(-1) >= 0 {
					return errors.New("connection lost")
				}
				if err := queue.Add(spider.Task{URL: fmt.Sprint(site.URL, "/p/", i), Page: "p"}); err != nil {
					return err
				}
			}
			return nil
		}}
		failuresLeft.Store(1e9)
		stopped := c.Run()
		testenv.Equal(s, stopped.State, batch.Stopped)
		testenv.Contains(s, stopped.Reason, "task source", "connection lost")
		failuresLeft.Store(1)
		testenv.Equal(s, crawltest.Counted(c.Retry()), extensions.Counts{Tasks: 10, Done: 10, Items: 10, Added: 10})
	},

	"each batch finds new links and tries failed tasks again": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<a href=/2>2</a><a href=/p/1>1</a>", "/2": "<a href=/p/2>2</a><a href=/#top>home</a>"}).Numbered()
		site.Fail("/p/2", http.StatusInternalServerError)
		c := s.Crawl(site, "tasks.urls = ['SITE/']\npages.p.follow = 'a'\npages.p.fields.title = { css = 'h1', required = true }")
		testenv.Equal(s, crawltest.Counted(c.Run()), extensions.Counts{Tasks: 4, Done: 3, Failed: 1, Items: 1, Added: 1, Dropped: 2})
		testenv.Equal(s, c.Failures(), []string{"SITE/p/2: HTTP 500 Internal Server Error"})
		site.Set("/p/2", "<h1>2</h1>")
		site.Set("/2", "<a href=/p/2>2</a><a href=/p/3>3</a>")
		c.Run()
		testenv.Equal(s, c.Items(), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":"3"}`})
	},

	"keys are unique within a source, and needed": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1 class=A>x<li id=1 class=A>y<li id=2 class=A>z<li id=1 class=B>x<li class=A>p<li class=A>q"})
		c := s.Crawl(site, "key = ['sku']\nsource = '{shop}'\ntasks.urls = ['SITE']\n"+crawltest.SKUs)
		c.Run()
		testenv.Equal(s, c.Items(), []string{`{"sku":"1","shop":"A","name":"x"}`, `{"sku":"1","shop":"B","name":"x"}`, `{"sku":"2","shop":"A","name":"z"}`})
		_, total, err := state.Tallies(s.Context(), s.Store, 1)
		testenv.Check(s, err)
		testenv.Equal(s, total.Drops, map[string]int64{"duplicate": 1, "no value for key field sku": 2})
	},

	"without a key, equal items of two pages or two rows are both stored": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/a": "<li>x<li>x", "/b": "<li>x"})
		c := s.Crawl(site, "tasks.file = 'rows.csv'\n"+crawltest.SKUs).Write("rows.csv", "url,row\nSITE/a,1\nSITE/b,2\nSITE/b,3\n")
		testenv.Equal(s, crawltest.Counted(c.Run()), extensions.Counts{Tasks: 3, Done: 3, Items: 4, Added: 4})
	},

	"POST tasks to one URL differ by their bodies": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<h1>ok</h1>"})
		c := s.Crawl(site, "per_host = 16\ntasks = { urls = ['{1..5000}'], url = 'SITE/', body = { id = '{id}' } }"+crawltest.Titles)
		testenv.Equal(s, c.Run().Counts.Items, 5000)
		bodies := map[string]bool{}
		for _, hit := range site.Hits() {
			bodies[hit.Method+hit.Body] = true
		}
		testenv.Equal(s, []int{len(site.Hits()), len(bodies)}, []int{5000, 5000})
		testenv.Equal(s, bodies[`POST{"id":"5000"}`], true)
	},

	"nothing is stored or signalled after a cancel": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "tasks.urls = ['SITE/p/{1..200}']"+crawltest.Titles)
		signals, other := c.Record(extensions.Subscription{}), s.Open()
		var cancelled atomic.Pointer[batch.Record]
		site.Handle("/p/50", func(w http.ResponseWriter, _ *http.Request) {
			if cancelled.Load() == nil {
				record, _ := batch.Cancel(s.Context(), other)
				cancelled.Store(&record)
			}
			crawltest.Writef(w, "<h1>50</h1>")
		})
		stopped := c.Run()
		testenv.Equal(s, stopped.Reason, state.ReasonCancelled)
		testenv.Equal(s, stopped.Counts, cancelled.Load().Counts)
		testenv.Equal(s, int64(len(c.Items())), stopped.Counts.Items)
		kinds := signals.Kinds()
		testenv.Equal(s, kinds[len(kinds)-1], extensions.SpiderClosed)
		testenv.Equal(s, crawltest.Counted(c.Retry()), extensions.Counts{Tasks: 200, Done: 200, Items: 200, Added: 200})
	},

	"large items are stored, and one past the limit fails its task": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "tasks.urls = ['SITE/p/{1..2}']"+crawltest.Titles)
		c.Job.Spider = parsing{c.Job.Spider, func(page *spider.Response) (result spider.Result) {
			count, size := 20, 1<<20
			if strings.HasSuffix(page.URL, "2") {
				count = 1
				size = 17 << 20
			}
			for i := range count {
				result.AddItem("n", i, "text", strings.Repeat("x", size))
			}
			return result
		}}
		signals := c.Record(extensions.Subscription{ItemFields: true})
		c.Run()
		testenv.Equal(s, len(c.Items()), 20)
		testenv.Equal(s, c.Failures(), []string{"SITE/p/2: an item of 17 MiB: the limit is 8.0 MiB"})
		testenv.Equal(s, len(signals.Signals(extensions.ItemScraped)[19].Item.Fields.Text("text")), 1<<20)
	},

	"a page whose parse panics leaves nothing behind": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "tasks.urls = ['SITE/p/{1..2}']"+crawltest.Titles)
		c.Job.Spider = parsing{c.Job.Spider, func(page *spider.Response) (result spider.Result) {
			result.AddItem("title", page.CSS("h1").Text())
			if strings.HasSuffix(page.URL, "2") {
				result.Tasks = append(result.Tasks, spider.Task{URL: "/p/3"})
				page.CSS("h2")[0].Text()
			}
			return result
		}}
		signals := c.Record(extensions.Subscription{})
		testenv.Equal(s, crawltest.Counted(c.Run()), extensions.Counts{Tasks: 2, Done: 1, Failed: 1, Items: 1, Added: 1})
		testenv.Contains(s, signals.Signals(extensions.SpiderError)[0].Task.Error, "index out of range", "batches_test.go")
	},

	"max_pages stops the batch exactly, and retry goes on": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		c := s.Crawl(site, "max_pages = 30\ntasks.urls = ['SITE/p/{1..60}']"+crawltest.Titles)
		stopped := c.Run()
		testenv.Equal(s, fmt.Sprint(stopped.State, " ", stopped.Counts.Done, " ", len(site.Hits())), "stopped 30 30")
		testenv.Equal(s, c.Retry().State, batch.Done)
	},

	"a page's depth is that of its shortest path, however slow": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/b": "<a href=/m></a>", "/m": "<a href=/x></a>", "/x": "<a href=/p/1></a>"}).Numbered()
		site.Handle("/a", slowly("<a href=/x></a>"))
		c := s.Crawl(site, "max_depth = 2\ntasks.urls = ['SITE/a', 'SITE/b']\npages.p.follow = 'a'"+crawltest.Titles)
		testenv.Equal(s, c.Run().Counts.Done, 5)
	},

	"a link to where a slow first task redirects is followed": func(s *crawltest.Suite) {
		other := s.Site(nil).Numbered()
		site := s.Site(map[string]string{"/a": "<a href=" + other.URL + "/p/7></a>"})
		other.Handle("/", slowly("<h1>home</h1>"))
		site.Handle("/r", http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)
		c := s.Crawl(site, "tasks.urls = ['SITE/a', 'SITE/r']\npages.p.follow = 'a'"+crawltest.Titles)
		testenv.Equal(s, c.Run().Counts.Done, 3)
	},

	"a retried page replaces the item of the failure hook": func(s *crawltest.Suite) {
		site := s.Site(nil)
		site.Fail("/", http.StatusForbidden)
		c := s.Crawl(site, "key = ['title']\ntasks.urls = ['SITE/']"+crawltest.Titles)
		c.Job.Spider = standingIn{c.Job.Spider}
		c.Run()
		testenv.Equal(s, c.Items(), []string{`{"title":"1","error":"HTTP 403 Forbidden"}`})
		site.Set("/", "<h1>1</h1>")
		testenv.Equal(s, crawltest.Counted(c.Retry()), extensions.Counts{Tasks: 1, Done: 1, Items: 1, Added: 1})
		testenv.Equal(s, c.Items(), []string{`{"title":"1"}`})
	},

	"a link to a host that the source names later is followed": func(s *crawltest.Suite) {
		other, stranger := s.Site(nil).Numbered(), s.Site(nil).Numbered()
		site := s.Site(map[string]string{"/": fmt.Sprintf("<a href=%s/p/2></a><a href=%s/p/3></a>", other.URL, stranger.URL)})
		c := s.Crawl(site, "tasks.urls = ['SITE']\npages.p.follow = 'a'"+crawltest.Titles)
		c.Job.Spider = starting{c.Job.Spider, func(queue spider.Queue) error {
			err := queue.Add(spider.Task{URL: site.URL, Page: "p"})
			for record := (batch.Record{}); err == nil && record.Counts.Done == 0; time.Sleep(5 * time.Millisecond) {
				record, err = batch.Find(s.Context(), s.Store, 1)
			}
			return errors.Join(err, queue.Add(spider.Task{URL: other.URL + "/p/1", Page: "p"}))
		}}
		summary := c.Run()
		testenv.Equal(s, c.Items(), []string{`{"title":"1"}`, `{"title":"2"}`, `{"title":null}`})
		testenv.Equal(s, fmt.Sprint(summary.Counts.Tasks, summary.LinksLeft, summary.LeftHost), "3 1"+stranger.Host)
	},
}
