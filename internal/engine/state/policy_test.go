package state_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

type failing struct{}

func (failing) Receive(context.Context, *extensions.Delivery) error { return errors.New("down") }

func kept(s *crawltest.Suite) (numbers []int) {
	records, err := state.List(s.Context(), s.Store)
	testenv.Check(s, err)
	for _, record := range records {
		numbers = append(numbers, record.Number)
	}
	return numbers
}

func TestWhatFollowsACrawl(t *testing.T) { crawltest.OnEachStore(t, afterwards) }

var afterwards = map[string]func(*crawltest.Suite){
	"a redesign that empties a field holds the batch until it is accepted": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1 class=9>a<li id=2 class=8>b"})
		c := s.Crawl(site, "key = ['sku']\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		c.Run()
		site.Set("/", "<li id=1>a<li id=2>b")
		held := c.Run()
		testenv.Equal(s, held.FailedChecks, []string{`max_fill_drop: field "shop" has a value in 0% of the items, after 100% (limit: a drop of 50%)`})
		done, err := batch.NewestDone(s.Context(), s.Store)
		testenv.Check(s, err)
		testenv.Equal(s, done.Number, 1)
		testenv.Equal(s, c.Run().Baseline, 1)
		_, err = batch.Accept(s.Context(), s.Store)
		testenv.Check(s, err)
		next := c.Run()
		testenv.Equal(s, fmt.Sprint(next.State, " ", next.Baseline), "done 3")
		_, err = batch.Accept(s.Context(), s.Store)
		testenv.Contains(s, err, "batch 4 of s is done")
	},

	"one supplier of five that gives nothing holds the batch": func(s *crawltest.Suite) {
		site := s.Site(nil)
		stock := func(suppliers string) {
			page := ""
			for _, supplier := range suppliers {
				for sku := range 20 {
					page += fmt.Sprintf("<li id=%d class=%c>x", sku, supplier)
				}
			}
			site.Set("/", page)
		}
		c := s.Crawl(site, "key = ['sku']\nsource = '{shop}'\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		stock("ABCDE")
		c.Run()
		signals := c.Record(extensions.Subscription{})
		stock("ABDE")
		testenv.Equal(s, c.Run().FailedChecks, []string{`max_drop in source "C": 0 items after 20, a drop of 100% (limit 50%)`})
		testenv.Equal(s, signals.Signals(extensions.SpiderClosed)[0].Status.EmptySources, []string{"C"})
	},

	"too many failures hold the batch, and a retry mends it": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		for i := range 11 {
			site.Fail(fmt.Sprint("/p/", i+1), http.StatusForbidden)
		}
		c := s.Crawl(site, "tasks.urls = ['SITE/p/{1..30}']"+crawltest.Titles)
		testenv.Equal(s, c.Run().FailedChecks, []string{"max_failed: 11 of 30 tasks failed, 36.7% (limit 10%)"})
		site.Set("/p/1", "<h1>1</h1>")
		site.TakeURIs()
		mended := c.Retry()
		testenv.Equal(s, crawltest.Counted(mended), extensions.Counts{Tasks: 30, Done: 20, Failed: 10, Items: 20, Added: 20})
		testenv.Equal(s, fmt.Sprint(mended.State, " ", len(site.TakeURIs())), "done 11")
	},

	"what lies behind a failed page is unknown until it is seen or found removed": func(s *crawltest.Suite) {
		const second = "<a class=b href=/p/3></a><a class=l href=/3></a>"
		site := s.Site(map[string]string{
			"/": "<a class=b href=/p/1></a><a class=b href=/p/2></a><a class=l href=/2></a>", "/2": second, "/3": "<a class=b href=/p/4></a><a class=b href=/p/5></a>",
		}).Numbered()
		c := s.Crawl(site, "keep = 1\nchecks = false\n"+crawltest.ListAndBooks+"pages.list.follow = [{ css = '.b', page = 'book' }, { css = '.l', page = 'list' }]")
		c.Run()
		site.Fail("/2", http.StatusInternalServerError)
		site.Fail("/p/2", http.StatusNotFound)
		testenv.Equal(s, c.Run().Unknown, 3)
		testenv.Equal(s, c.Diff(), []string{"removed 2", "unknown 3", "unknown 4", "unknown 5"})
		testenv.Equal(s, c.Items(), []string{`{"title":"1"}`})
		c.Run()
		c.Run()
		testenv.Equal(s, c.Diff(), []string{"unknown 3", "unknown 4", "unknown 5"})
		site.Set("/2", second)
		site.Set("/3", "<a class=b href=/p/4></a>")
		testenv.Equal(s, c.Retry().Counts.Added, 0)
		testenv.Equal(s, c.Diff(), []string{"removed 5"})
	},

	"neither a held batch nor a moved cursor makes unknown items removed": func(s *crawltest.Suite) {
		pages := map[string]string{"/": "<a class=b href=/p/1></a><a class=l href=/2></a>", "/2": "<a class=b href=/p/2></a>"}
		site := s.Site(pages).Numbered()
		c := s.Crawl(site, crawltest.ListAndBooks+"pages.list.follow = [{ css = '.b', page = 'book' }, { css = '.l', page = 'list' }]")
		c.Run()
		site.Set("/", "<a class=l href=/2></a>")
		site.Set("/2", "down for maintenance")
		testenv.Equal(s, c.Run().State, batch.Held)
		site.Set("/", pages["/"])
		site.Fail("/2", http.StatusInternalServerError)
		c.Run()
		testenv.Equal(s, c.Diff(), []string{"unknown 2"})
		site.Set("/", strings.Replace(pages["/"], "/2", "/moved", 1))
		site.Fail("/moved", http.StatusInternalServerError)
		c.Run()
		testenv.Equal(s, c.Diff(), []string{"unknown 2"})
	},

	"a done batch stays done when its retry is cancelled": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		site.Fail("/p/2", http.StatusForbidden)
		c := s.Crawl(site, "mode = 'incremental'\ntasks.urls = ['SITE/p/{1..2}']"+crawltest.Titles)
		c.Run()
		_, err := batch.Retry(s.Context(), s.Store)
		testenv.Check(s, err)
		cancelled, err := batch.Cancel(s.Context(), s.Store)
		testenv.Check(s, err)
		testenv.Equal(s, cancelled.State, batch.Done)
		site.Set("/p/2", "<h1>2</h1>")
		c.Retry()
		testenv.Equal(s, len(c.ItemsOf(state.Cumulative)), 2)
	},

	"a copy has the history, and goes on where the original stopped": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		site.Fail("/p/2", http.StatusForbidden)
		const rules = "key = ['title']\nconcurrency = 1\ntasks.urls = ['SITE/p/{1..6}']" + crawltest.Titles
		original := crawltest.New(s, site, rules)
		original.Run()
		site.Set("/p/1", "<h1>new</h1>")
		original.Configure("max_pages = 3\n" + rules).Run()
		for range 2 {
			testenv.Check(s, state.Copy(s.Context(), original.Store, s.Store))
		}
		c := s.Crawl(site, rules)
		history := func(c *crawltest.Crawl) []any {
			signals, _, err := state.NewJournal(c.Store).Signals(s.Context(), 0, &extensions.Subscription{ItemFields: true})
			testenv.Check(s, err)
			return []any{signals, c.ItemsOf(1), c.Items(), c.Diff(), c.Failures()}
		}
		testenv.Equal(s, history(c), history(original))
		testenv.Equal(s, crawltest.Counted(c.Retry()), extensions.Counts{Tasks: 6, Done: 5, Failed: 1, Items: 5, Added: 1, UnchangedPages: 4})
	},

	"a stopped batch knows only of the pages that it read": func(s *crawltest.Suite) {
		site := s.Site(nil).Numbered()
		rules := "key = ['title']\nconcurrency = 1\ntasks.urls = ['SITE/p/{1..3}']" + crawltest.Titles
		c := s.Crawl(site, rules)
		c.Run()
		site.Fail("/p/1", http.StatusGone)
		c.Configure("max_pages = 2\n" + rules).Run()
		testenv.Equal(s, c.Diff(), []string{"removed 1", "unknown 3"})
	},

	"keep spares the newest done batch and what a subscriber has not read": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<h1>v1</h1>"})
		c := s.Crawl(site, "keep = 1\nkey = ['title']\ntasks.urls = ['SITE/']"+crawltest.Titles)
		signals := c.Record(extensions.Subscription{})
		c.Run()
		first := signals.Signals(extensions.ItemScraped)[0].Item
		site.Set("/", "<p>redesigned</p>")
		c.Run()
		c.Run()
		testenv.Equal(s, kept(s), []int{1, 3})
		testenv.Equal(s, c.ItemsOf(1), []string{`{"title":"v1"}`})

		c.Job.Subscribers["late"] = failing{}
		c.Job.Patience = 0
		site.Set("/", "<h1>v2</h1>")
		for range 3 {
			c.Run()
		}
		testenv.Equal(s, kept(s), []int{1, 4, 5, 6})
		delete(c.Job.Subscribers, "late")
		c.Job.Patience = batch.NewJob(nil).Patience
		testenv.Equal(s, c.Run().Counts.UnchangedPages, 1)
		testenv.Equal(s, kept(s), []int{6, 7})
		fields, err := store.Read(s.Context(), s.Store, func(r store.Reader) ([]spider.Fields, error) {
			return r.Versions([]store.VersionRef{{ID: store.NewItemID(first.Source, "", first.Key), Version: first.Version}})
		})
		testenv.Check(s, err)
		testenv.Equal(s, fields, []spider.Fields{""})
		testenv.Equal(s, strings.Join(c.Items(), ""), `{"title":"v2"}`)
	},
}
