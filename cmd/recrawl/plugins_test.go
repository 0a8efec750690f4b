//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// children returns the ids of a process's plugins.
func (r *process) children() []string {
	ids, _ := exec.Command("pgrep", "-P", strconv.Itoa(r.command.Process.Pid)).Output()
	return strings.Fields(string(ids))
}

func TestThePluginExamples(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	python := testenv.Python(t)
	site := shop.New()
	config := strings.NewReplacer(`"python3"`, strconv.Quote(python), `"go", "run", ".`, `"`+programs).Replace(example(t, "plugins/config.toml"))
	p := newProject(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("ts") == "" || len(r.Header.Get("X-Signature")) != 64 {
			w.WriteHeader(http.StatusForbidden)
		}
		site.ServeHTTP(w, r)
	})), config)
	for _, name := range []string{"books.py", "count_by_source.py"} {
		p.write(name, example(t, "plugins/"+name))
	}
	testenv.Contains(t, p.run(0, "run books"), "120 stored", `"plugin":"count"`, "东方书局: 40")
	testenv.Equal(t, p.rows("export books", "sku", "name", "price", "currency", "_url")[0], "B0001 茶经: 图解 1 26.31 CNY /book/1")
	testenv.Contains(t, p.run(0, "run books"), "126 unchanged")
	testenv.Contains(t, p.run(0, "try books "+p.site+"/book/2 --page parse_book --field name=x"), `"currency":"CNY"`)
	testenv.Equal(t, p.rows("plugins", "plugin", "roles", "state"), []string{"stats signals ok", "books spider ok", "signer requests ok", "pipeline items ok", "count signals ok"})
}

func TestStartersRunAsTheyAre(t *testing.T) {
	for _, language := range []string{"python", "go"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			if language == "python" {
				testenv.Python(t)
			} else {
				testenv.Long(t)
			}
			site := crawltest.NewSite(t, map[string]string{"/": "<title>首页</title>"})
			p := newProject(t, site.URL, "")
			var config string
			for _, role := range []string{"spider", "signals", "items", "requests"} {
				made := p.start(fmt.Sprintf("plugins new my_%s --lang %s --role %[1]s", role, language))
				made.wait(0)
				config += made.stdout.String()
				if language == "go" {
					p.startCommand("go", "test", "-C", "my_"+role, "./...").wait(0)
				}
			}
			p.write("config.toml", strings.ReplaceAll(config, "https://example.com", "SITE"))
			testenv.Contains(t, p.run(0, "run my_spider"), "batch 1 of my_spider is done: 1 items")
			testenv.Equal(t, p.rows("export my_spider", "title", "checked"), []string{"首页 true"})
			testenv.Equal(t, site.Hits()[0].Header.Get("X-Attempt"), "1")
		})
	}
}

const pythonSpider = `import logging, os, subprocess, recrawl
print("at import", end="")

class Everything:
    def start_tasks(self):
        yield from ("SITE/p/%d" % n for n in range(1, 7))
        yield recrawl.Task("SITE/api", "api", json={"id": 2**63 - 1})

    def process_request(self, request):
        if request.url.endswith("/p/6"):
            raise recrawl.IgnoreRequest()

    def parse(self, response):
        title = response.css("h1::text").get()
        if title == "2":
            raise recrawl.Gone()
        if title == "3":
            yield {"lost": True}
            {}["missing"]
        yield {"title": title}

    def api(self, response):
        return response.json()

    def on_failure(self, task, error):
        logging.getLogger("mine").warning("gave up on %s", task.url)

    def process_item(self, item, spider):
        if item.get("title") == "4":
            raise recrawl.DropItem("too early")
        return item

    def spider_opened(self, signal):
        print("child", subprocess.Popen(["sleep", "600"]).pid)

    def item_scrapped(self, signal):
        pass

    def close(self):
        print("closed")

recrawl.serve(Everything)
`

func pythonProject(t *testing.T, site *crawltest.Site) *project {
	p := newProject(t, site.URL, fmt.Sprintf("plugins.py.command = [%q, 'my.py']\nspiders.s.plugin = 'py'", testenv.Python(t)))
	p.write("my.py", pythonSpider)
	return p
}

func TestThePythonSDK(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{
		"/p/5": "<meta charset=gbk><h1>\xca\xe9</h1>", "/api": `{"id": 9007199254740993, "price": 1.10, "exact": 0.1234567890123456789012}`,
	}).Numbered()
	p := pythonProject(t, site)
	testenv.Contains(t, p.run(0, "run s"), "4 done, 1 gone, 1 skipped, 1 failed", "1 × too early", `"plugin":"py"`, `"message":"at import"`, `"message":"closed"`,
		`{"level":"warn","plugin":"py"`, "gave up on", "did you mean item_scraped?", "KeyError: 'missing'", `my.py\", line 19`)
	testenv.Contains(t, p.run(0, "export s"), `{"id":9007199254740993,"price":1.10,"exact":0.1234567890123456789012,`, `"title":"书"`)
	testenv.Equal(t, len(p.rows("export s")), 3)
	testenv.Contains(t, site.Hits(), `{"id":9223372036854775807}`)
}

func TestAKilledHostLeavesNoProcessAndNoSocket(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	hold(site, "/p/1")
	p := pythonProject(t, site)
	sockets, err := os.MkdirTemp("/tmp", "s")
	testenv.Check(t, err)
	defer func() { testenv.Check(t, os.Remove(sockets)) }() // which needs it to be empty
	p.env = []string{"TMPDIR=" + sockets}
	run := p.start("run s")
	run.awaitLog(`"message":"child `)
	_, after, _ := strings.Cut(run.stderr.String(), `"message":"child `)
	left := append(run.children(), after[:strings.IndexByte(after, '"')])
	testenv.Equal(t, len(left), 3)
	// Ctrl-C goes to the terminal's group, which must not hold the plugins.
	for _, id := range left[:2] {
		pid, _ := strconv.Atoi(id)
		group, _ := syscall.Getpgid(pid)
		testenv.Equal(t, group, pid)
	}
	run.kill()
	for _, id := range left {
		testenv.Await(t, "process "+id+" to end", func() bool { return !testenv.Alive(id) })
	}
}

func TestAPluginThatCannotStartIsAnErrorBeforeTheBatchOpens(t *testing.T) {
	t.Parallel()
	p := newProject(t, "http://127.0.0.1:1", "plugins.audit.command = ['./missing']\n"+titles+"tasks.urls = ['SITE']")
	testenv.Contains(t, p.run(1, "run s"), "plugin audit", "./missing")
	testenv.Equal(t, p.rows("batches"), nil)
	testenv.Equal(t, p.rows("plugins", "state"), []string{"ok", "cannot start"})
	p.write("config.toml", "\n[plugins.out]\nuse = 'sql'\ndns = 'x'\n"+titles+"tasks.urls = ['SITE']")
	testenv.Contains(t, p.run(2, "check"), `config.toml:2: plugin out: unknown key "dns"`)
}

func TestAHeldBatchNeverReachesProduction(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/": "<h1>a</h1><h1>b</h1><h1>c</h1>", "/hook": ""})
	p := newProject(t, site.URL, `plugins.out = { use = 'sql', dsn = 'sqlite:out.db' }
plugins.live = { use = 'sql', dsn = 'sqlite:live.db', when = 'live' }
plugins.notify.webhook.url = 'SITE/hook'
`+titles+"pages.p.each = 'h1'\ntasks.urls = ['SITE/']")
	present := func(file string) []string {
		return testenv.Column(t, testenv.OpenSQL(t, filepath.Join(p.dir, file)), "SELECT title FROM s WHERE NOT _removed ORDER BY 1")
	}
	p.run(0, "run s")
	site.Set("/", "<h1>d</h1>")
	p.run(3, "run s")
	testenv.Equal(t, [][]string{present("out.db"), present("live.db")}, [][]string{{"a", "b", "c"}, {"a", "b", "c", "d"}})
	testenv.Contains(t, site.Hits(), "s: Batch 2 is held")
	p.run(0, "accept s")
	testenv.Equal(t, [][]string{present("out.db"), present("live.db")}, [][]string{{"d"}, {"d"}})

	testenv.Check(t, os.Remove(filepath.Join(p.dir, "out.db")))
	p.run(0, "plugins replay out")
	testenv.Equal(t, present("out.db"), []string{"d"})
}

func TestAStuckPluginIsShownAndCanSkip(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, fmt.Sprintf("plugins.out.command = [%q, 'out.py']\n", testenv.Python(t))+titles+"tasks.urls = ['SITE/p/{1..4}']")
	p.write("out.py", `import recrawl
class Out:
    when_done = True
    def item_scraped(self, signal):
        title = signal.item.fields["title"]
        assert title != "3"
        open(title + ".txt", "w").close()
recrawl.serve(Out)
`)
	testenv.Contains(t, p.run(1, "plugins skip out"), "not stuck")
	testenv.Contains(t, p.run(0, "run s"), "out is behind", "will catch up next time", "(s 3)")
	testenv.Equal(t, p.rows("plugins", "plugin", "state"), []string{"stats ok", "out stuck"})
	testenv.Contains(t, p.run(0, "plugins skip out"), "without item_scraped")
	written, err := fs.Glob(os.DirFS(p.dir), "*.txt")
	testenv.Check(t, err)
	testenv.Equal(t, written, []string{"1.txt", "2.txt", "4.txt"})
	testenv.Equal(t, p.rows("plugins", "lag"), []string{"0", "0"})
}

func TestStatsAreExactOnceMongoDBIsBack(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := testenv.MongoDB(t)
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, quietZone()+"plugins.stats.mongo = '"+server.URI+"'\n"+titles+"tasks.urls = ['SITE/p/{1..5}']")
	server.Kill()
	testenv.Contains(t, p.run(0, "run s"), "is done", "stats is behind", "MongoDB at mongodb://"+server.Address, "connection refused")
	server.Start()
	p.run(0, "run s")
	testenv.Equal(t, p.rows("report", "items"), []string{"10"})

	testenv.Check(t, testenv.OpenMongo(t, server.URI).Drop(t.Context()))
	p.run(0, "run s")
	testenv.Equal(t, p.rows("report", "items"), []string{"15"})

	testenv.Check(t, os.RemoveAll(filepath.Join(p.dir, "data")))
	p.run(0, "run s")
	testenv.Equal(t, p.rows("report", "items"), []string{"20"})
}

func TestKillsOfThePluginTheHostAndMongoDBChangeNoCount(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := testenv.MongoDB(t)
	site := treeSite(t, 12_000)
	unbroken := newProject(t, site.URL, quietZone()+treeSpider+"per_host = 16")
	unbroken.run(0, "run s")
	p := newProject(t, site.URL, quietZone()+"plugins.stats.mongo = '"+server.URI+"'\n"+treeSpider+"rate = 1000")
	random := rand.New(rand.NewPCG(5, 5))
	run := p.start("run s")
	for kill := range 12 {
		awaitHits(site, run, 100+random.IntN(500))
		switch kill % 4 {
		case 0, 1:
			for _, id := range run.children() {
				_ = exec.Command("kill", "-9", id).Run() // it may be restarting
			}
		case 2:
			run.kill()
			run = p.start("run s")
		default:
			server.Kill()
			run.signal(syscall.SIGSTOP) // so that the batch outlasts the restart
			server.Start()
			run.signal(syscall.SIGCONT)
		}
	}
	run.wait(0)
	testenv.Equal(t, p.outcome(), unbroken.outcome())
}
