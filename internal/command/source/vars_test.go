package source_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

// openLongAgo opens a batch at the start of synctest's clock: on 1 January 2000 in the tests' zone.
func openLongAgo(t *testing.T, c *crawltest.Crawl) {
	synctest.Test(t, func(t *testing.T) {
		_, err := state.Open(t.Context(), c.Store, engine.Plan(c.Job))
		testenv.Check(t, err)
	})
}

func sortedURIs(site *crawltest.Site) []string { return slices.Sorted(slices.Values(site.TakeURIs())) }

func TestDaysAreThoseOfTheBatchsOpening(t *testing.T) {
	site := crawltest.NewSite(t, nil).Numbered()
	c := crawltest.New(t, site, `robots = false
source = '{shop}-{today:%Y}'
vars = { base = 'SITE', shop = 'a', keyword = '茶 壶', pages = 2 }
tasks = { urls = ['{base}/p/{1..{pages}}?q={keyword}&day={yesterday}&raw=$${x}'], page = 'list' }
pages.list.follow = { url = '/p/9', page = 'book', headers.X-Day = '{today}' }
pages.book = { include = 'shop', fields.day.value = '{today:%Y%m%d}' }`)
	openLongAgo(t, c)
	testenv.Equal(t, c.Run().Number, 1)
	const query = "?q=%E8%8C%B6+%E5%A3%B6&day=1999-12-31&raw=${x}"
	testenv.Equal(t, sortedURIs(site), []string{"/p/1" + query, "/p/2" + query, "/p/9"})
	testenv.Equal(t, c.Items(), []string{`{"shop":"a","day":"20000101"}`})
	for item, err := range batch.Items(t.Context(), c.Store, 1, "") {
		testenv.Check(t, err)
		testenv.Equal(t, item.Source, "a-2000")
	}
}

func TestARuleThatReadsADayIsNotReplayed(t *testing.T) {
	c := crawltest.New(t, crawltest.NewSite(t, nil).Numbered(), `tasks.urls = 'SITE/p/1'
pages.p = { fresh_for = '99999d', fields = { title = 'h1', day.value = '{today}' } }`)
	openLongAgo(t, c)
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"title":"1","day":"2000-01-01"}`})
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"title":"1","day":"` + c.Newest().StartedAt.In(c.Job.Zone).Format(time.DateOnly) + `"}`})
}

func TestEachSourceReadsVarsAndDays(t *testing.T) {
	dsn := "sqlite:" + filepath.Join(t.TempDir(), "tasks.db")
	db, err := sqldb.Open(dsn, "", true)
	testenv.Check(t, err)
	_, err = db.ExecContext(t.Context(), `CREATE TABLE t AS SELECT 1 id, 'o''k' shop, '2000-01-01' day UNION SELECT 2, 'b', '2000-01-01'`)
	testenv.Check(t, errors.Join(err, db.Close()))
	for tasks, want := range map[string][]string{
		`file = 'ids-{today}.csv', url = 'SITE/p/{id}?s={shop}'`: {"/p/1?s=own", "/p/2?s=o%27k"},
		`sitemap = 'SITE/{today:%Y}.txt'`:                        {"/2000.txt", "/p/3"},
		`api.url = 'SITE/{yesterday:%Y}', url = 'SITE/p/{id}'`:   {"/1999", "/p/4"},
		`urls = ['{shop}'], url = 'SITE/p/5?s={word}'`:           {"/p/5?s=o%27k"},
		`sql = { dsn = '` + dsn + `', query = "SELECT id FROM t WHERE shop = {shop} AND day = '{today}'" }, url = 'SITE/p/{id}'`: {"/p/1"},
	} {
		site := crawltest.NewSite(t, map[string]string{"/2000.txt": "SITE/p/3", "/1999": "[4]"}).Numbered()
		c := crawltest.New(t, site, "robots = false\nvars.shop = \"o'k\"\ntasks = { "+tasks+" }"+crawltest.Titles)
		c.Write("ids-2000-01-01.csv", "id,shop\n1,own\n2,\n")
		openLongAgo(t, c)
		c.Run()
		testenv.Equal(t, sortedURIs(site), want)
	}
}
