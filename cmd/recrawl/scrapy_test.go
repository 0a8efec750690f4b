package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// scrapySite has three lists of ten products each, and the odd pages that the projects in testdata ask for.
func scrapySite(t *testing.T) *crawltest.Site {
	site := crawltest.NewSite(t, map[string]string{
		"/search": `<form action="/echo" method="post"><input type="hidden" name="token" value="t1"><input name="q"><button>Find</button></form>`,
		"/gbk":    "<meta charset=gbk><title>\xb2\xe8</title>",
	})
	var sitemap strings.Builder
	for list := 1; list <= 3; list++ {
		page := fmt.Sprintf(`<a class="next" href="/list/%d">next</a><a class="ad" href="http://localhost:1/">ad</a>`, list%3+1)
		for id := list*10 - 9; id <= list*10; id++ {
			page += fmt.Sprintf(`<a class="product" href="/p/%d">%[1]d</a>`, id)
			site.Set(fmt.Sprint("/p/", id), fmt.Sprintf(`<meta charset=utf-8><h1>茶 %d</h1><p class="price">%[1]d</p>`, id))
			fmt.Fprintf(&sitemap, "<url><loc>SITE/p/%d</loc></url>", id)
		}
		site.Set(fmt.Sprint("/list/", list), page+`<a class="product" href="/old">old</a><a class="product" href="/missing">gone</a>`)
	}
	site.Set("/sitemap.xml", `<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`+sitemap.String()+"</urlset>")
	site.Fail("/broken", http.StatusInternalServerError)
	site.Handle("/old", http.RedirectHandler("/p/1", http.StatusMovedPermanently).ServeHTTP)
	site.Handle("/hangup", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	site.Handle("/captcha", func(w http.ResponseWriter, r *http.Request) {
		crawltest.Writef(w, "<html><h1>%s</h1>", map[string]string{"0": "captcha", "1": "passed"}[r.Header.Get("X-Try")])
	})
	site.Handle("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		echo := map[string]string{"method": r.Method, "body": string(body), "type": r.Header.Get("Content-Type"), "agent": r.UserAgent()}
		if r.Header.Get("Content-Type") != "application/json" {
			echo["cookie"] = r.Header.Get("Cookie")
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(echo)
	})
	return site
}

// scrapyProject copies one from testdata, and has init write its config.
func scrapyProject(t *testing.T, site *crawltest.Site, name string) (p *project, python string) {
	python = testenv.PythonWith(t, "scrapy, grpc")
	p = newProject(t, site.URL, "")
	testenv.Check(t, os.CopyFS(p.dir, os.DirFS(filepath.Join("testdata", "scrapy", name))))
	p.run(0, "init --scrapy . --python "+python)
	p.write("config.toml", p.read("config.toml")+"\n[defaults]\nvars.site = 'SITE'\nretry_delay = '1ms'\nchecks = false\n")
	return p, python
}

// sortedItems makes JSON lines comparable.
func sortedItems(t *testing.T, lines string) (items []string) {
	for line := range strings.Lines(lines) {
		var item map[string]any
		testenv.Check(t, json.Unmarshal([]byte(line), &item))
		maps.DeleteFunc(item, func(name string, _ any) bool { return strings.HasPrefix(name, "_") })
		items = append(items, fmt.Sprint(item))
	}
	slices.Sort(items)
	return items
}

func (p *project) exported(spider string) []string {
	export := p.start("export " + spider + " --format jsonl")
	export.wait(0)
	return sortedItems(p.T, export.stdout.String())
}

var comparedStats = regexp.MustCompile(`^(item_|response_received|finish_reason|spider_exceptions|httperror|offsite/filtered|` +
	`retry/count|downloader/(request_count|request_method|response_count|response_status|exception_count)|prices|products|by_class|captchas)`)

// takeStats reads and removes what the project's extension has written at spider_closed.
func (p *project) takeStats() map[string]any {
	var stats map[string]any
	testenv.Check(p, json.Unmarshal([]byte(p.read("stats.json")), &stats))
	testenv.Check(p, os.Remove(filepath.Join(p.dir, "stats.json")))
	testenv.Contains(p, fmt.Sprint(stats), "start_time:2", "finish_time:2", "elapsed_time_seconds:")
	maps.DeleteFunc(stats, func(key string, _ any) bool { return !comparedStats.MatchString(key) })
	return stats
}

func TestScrapyProjectsGiveWhatTheyGiveUnderScrapy(t *testing.T) {
	t.Parallel()
	projects := map[string]string{"catalogue": "shop", "rules": "shop", "mapped": "shop", "forms": "shop", "guarded": "guarded"}
	for spider, name := range projects {
		t.Run(spider, func(t *testing.T) {
			if spider != "catalogue" {
				testenv.Long(t)
			}
			t.Parallel()
			site := scrapySite(t)
			p, python := scrapyProject(t, site, name)
			p.startCommand(python, "-m", "scrapy", "crawl", spider, "-a", "site="+site.URL, "-O", "items.jsonl").wait(0)
			items, stats := sortedItems(t, p.read("items.jsonl")), p.takeStats()
			testenv.Equal(t, len(items) > 5, true)

			t.Log(p.run(0, "run "+spider))
			testenv.Equal(t, p.exported(spider), items)
			testenv.Equal(t, p.takeStats(), stats)
		})
	}
}

func TestAScrapySpiderCountsExactlyAfterAKillAndOnReplayedPages(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := scrapySite(t)
	p, _ := scrapyProject(t, site, "shop")
	p.write("config.toml", strings.Replace(p.read("config.toml"), "# version", "processes = 2\nversion", 1))
	p.run(0, "run catalogue")
	items, stats := p.exported("catalogue"), p.takeStats()
	testenv.Equal(t, stats["products.seen"], any(30.0))

	p.run(0, "run catalogue")
	testenv.Equal(t, p.rows("batches catalogue", "unchanged_pages"), []string{"0", "33"})
	testenv.Equal(t, p.takeStats(), stats)
	testenv.Equal(t, strings.Count(p.read("lines.txt"), "item"), len(items))

	var isStuck atomic.Bool
	site.Handle("/p/25", func(w http.ResponseWriter, r *http.Request) {
		if !isStuck.Swap(true) {
			<-r.Context().Done()
		}
		crawltest.Writef(w, `<meta charset=utf-8><h1>茶 25</h1><p class="price">25</p>`)
	})
	killed := p.start("run catalogue --full")
	testenv.Await(t, "the stuck page", isStuck.Load)
	killed.kill()
	p.run(0, "run catalogue")
	testenv.Equal(t, p.exported("catalogue"), items)
	testenv.Equal(t, p.takeStats(), stats)
	testenv.Contains(t, p.rows("report", "counters"), "products.seen:90")
}

func TestCheckNamesWhatAScrapyProjectCannotHave(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	p, _ := scrapyProject(t, scrapySite(t), "guarded")
	testenv.Contains(t, p.run(0, "check"), "spider guarded: AUTOTHROTTLE_ENABLED has no effect", "spider closing: its code has CloseSpider")
	testenv.Contains(t, p.run(0, "try guarded "+p.site+"/p/3"), "茶 3", "stamped")
	testenv.Equal(t, p.read("stats.json"), "")

	p.start("run closing").wait(3)
	testenv.Equal(t, p.rows("batches closing", "state", "reason", "items"), []string{"stopped enough 1"})
	testenv.Equal(t, p.takeStats()["finish_reason"], any("enough"))

	p.write("guarded.py", p.read("guarded.py")+"\nITEM_PIPELINES = {'scrapy.pipelines.files.FilesPipeline': 1}\n")
	p.write("config.toml", p.read("config.toml")+"[spiders.garded]\nplugin = 'scrapy'\n")
	testenv.Contains(t, p.run(2, "check"), "FilesPipeline downloads by Scrapy's engine", `no spider of that name; did you mean`)
}
