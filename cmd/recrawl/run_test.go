//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// states gives "name state" for each row of the table that a run of several spiders prints.
func states(said string) (rows []string) {
	table, _, _ := strings.Cut(said, "\n\n")
	for _, row := range regexp.MustCompile(`(?m)^([a-z]\w*) +\d* +(not started|\w+)`).FindAllStringSubmatch(table, -1) {
		rows = append(rows, row[1]+" "+row[2])
	}
	return rows
}

func TestOneSpidersTroubleStopsNoOtherInARun(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": headings("ab"), "/empty": "<p>"})
	p := newProject(t, site.URL, "max_running = 1\nplugins.broken = { command = './missing', spiders = ['unplugged'] }\n"+
		"[spiders.after]\ntags = ['good']\ntasks.spider = 'first'\npages.p.fields.title = 'h1'\n"+
		headingSpider("first", "/", "tags = ['good']")+headingSpider("empty", "/empty")+headingSpider("unplugged", "/")+
		headingSpider("damaged", "/")+headingSpider("typo", "/", "rate = 'fast'"))
	testenv.Check(t, os.MkdirAll(filepath.Join(p.dir, "data/spiders"), 0o700))
	p.write("data/spiders/damaged.db", strings.Repeat("not a database ", 1000))

	said := p.run(2, "run --all")
	testenv.Equal(t, states(said), []string{"after done", "first done", "empty held", "unplugged error", "damaged damaged", "typo faulty"})
	testenv.Contains(t, said, "recrawl try empty", "typo: config.toml:", "6 spiders: 2 done, 1 held")
	testenv.Equal(t, states(p.run(0, "run --tag good")), []string{"after done", "first done"})
	p.run(3, "run first empty")
	testenv.Contains(t, p.run(2, "run --tag god"), "good")
	testenv.Contains(t, p.run(2, "run first frist"), "has no spider")
}

func TestAnInterruptedRunOfSeveralIsResumed(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil)
	var asked atomic.Int64
	site.Handle("/", func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		<-r.Context().Done()
	})
	p := newProject(t, site.URL, "max_running = 2\n"+headingSpider("a", "/")+headingSpider("b", "/")+headingSpider("c", "/"))
	running := p.start("run --all")
	testenv.Await(t, "two requests", func() bool { return asked.Load() == 2 })
	testenv.Equal(t, states(p.run(1, "run a b")), []string{"a locked", "b locked"})
	running.signal(syscall.SIGINT)
	testenv.Equal(t, states(running.wait(130)), []string{"a interrupted", "b interrupted", "c not started"})

	site.Set("/", headings("x"))
	p.run(0, "run --all")
	testenv.Equal(t, p.rows("batches", "batch", "state"), []string{"1 done", "1 done", "1 done"})
}

// listSite has ten lists. Each links to the next, and then to two products, of which the second has no price.
func listSite(t *testing.T) *crawltest.Site {
	pages := map[string]string{}
	for i := range 10 {
		pages[fmt.Sprint("/list/", i)] = fmt.Sprintf(`<a class=next href=/list/%d></a><a class=p href=/p/%[2]d0></a><a class=p href=/p/%[2]d1></a>`, i+1, i)
		pages[fmt.Sprintf("/p/%d0", i)] = fmt.Sprintf("<h1>%d0</h1><b>5</b>", i)
		pages[fmt.Sprintf("/p/%d1", i)] = fmt.Sprintf("<h1>%d1</h1>", i)
	}
	return crawltest.NewSite(t, pages)
}

const listRules = `pages.list.follow = [{ css = 'a.next', page = 'list' }, { css = 'a.p', page = 'product' }]
pages.product.fields = { title = 'h1', price = 'b' }
`

// trial runs a trial, and returns the titles of its items and its summary.
func (p *project) trial(args string) (titles []string, summary string) {
	p.Helper()
	r := p.start("run " + args)
	r.wait(0)
	for line := range strings.Lines(r.stdout.String()) {
		var item struct{ Title string }
		testenv.Check(p, json.Unmarshal([]byte(line), &item))
		titles = append(titles, item.Title)
	}
	return titles, r.stderr.String()
}

func TestATrialGoesDeepFirstAndLeavesNoTrace(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, uri string) {
		site := listSite(t)
		queue := redis.NewClient(&redis.Options{Addr: testenv.Redis(t).Address})
		t.Cleanup(func() { testenv.Check(t, queue.Close()) })
		testenv.Check(t, queue.RPush(t.Context(), "todo", site.URL+"/list/4", site.URL+"/list/5").Err())
		p := newProject(t, site.URL, top+"plugins.sql.dsn = 'sqlite:out.db'\n"+
			"[spiders.s]\nvars.first = '0'\ntasks = { urls = ['SITE/list/{first}', 'SITE/list/8'], page = 'list' }\n"+listRules+
			fmt.Sprintf("[spiders.queued]\ntasks = { redis = { url = 'redis://%s', list = 'todo' }, page = 'list' }\n", queue.Options().Addr)+listRules+
			"[spiders.after]\ntasks.spider = 's'\npages.p.fields.title = 'h1'\n")

		titles, summary := p.trial("s --trial 5")
		testenv.Equal(t, titles, []string{"00", "01", "10"})
		testenv.Contains(t, summary, "5 done", "product.price: empty in 1 of 3 items")
		titles, _ = p.trial("s --trial 2 --set first=3")
		testenv.Equal(t, titles, []string{"30"})
		titles, _ = p.trial("queued --trial 3")
		testenv.Equal(t, titles, []string{"40", "41"})
		testenv.Contains(t, p.run(1, "run after --trial 1"), "run it first")

		testenv.Equal(t, queue.LLen(t.Context(), "todo").Val(), 2)
		files, err := os.ReadDir(p.dir)
		testenv.Check(t, err)
		testenv.Equal(t, len(files), 1)
		collections, err := testenv.OpenMongo(t, uri).Client().Database("store").ListCollectionNames(t.Context(), bson.M{})
		testenv.Check(t, err)
		if strings.Contains(top, "store") {
			testenv.Equal(t, len(collections), 0)
		}

		p.run(0, "run s")
		titles, _ = p.trial("after --trial 2")
		testenv.Equal(t, len(titles), 2)
		testenv.Equal(t, p.rows("batches", "spider"), []string{"s"})
	})
}
