package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const countingSpider = `import os, recrawl

class Shop:
    version = "1"

    def start_tasks(self):
        yield from ("SITE/p/%d" % n for n in range(1, 21))

    def process_response(self, request, response):
        if response.status == 404:
            response.accept()
        if response.status == 403:
            recrawl.count("bans")
            raise recrawl.Retry("banned")

    def process_error(self, request, error):
        raise recrawl.IgnoreRequest("hung up")

    def parse(self, response):
        recrawl.count("shop.pages", 2)
        yield {"title": response.css("h1::text").get(), "pid": os.getpid()}

    def process_item(self, item):
        recrawl.count("价格")

    def spider_closed(self, signal):
        print("closed", signal.day, signal.time.utcoffset(), sorted(signal.status.counters.items()))

recrawl.serve(Shop)
`

func TestAPythonPluginCountsAndRulesOnAnswers(t *testing.T) {
	t.Parallel()
	for _, stats := range []string{"folder", "MongoDB"} {
		t.Run(stats, func(t *testing.T) {
			zone := strings.Split(quietZone(), "'")[1]
			config := "timezone = '" + zone + "'\n[plugins.shop]\ncommand = ['" + testenv.Python(t) + "', 'shop.py']\nprocesses = 2\n" +
				"[spiders.s]\nplugin = 'shop'\nretries = 1\nretry_delay = '1ms'\nchecks = false\n"
			if stats == "MongoDB" {
				testenv.Long(t)
				config += "[plugins.stats]\nmongo = 'mongodb://" + testenv.MongoDB(t).Address + "/stats'\n"
			}
			site := crawltest.NewSite(t, nil).Numbered()
			site.Fail("/p/1", http.StatusNotFound)
			site.Fail("/p/2", http.StatusForbidden)
			site.Handle("/p/3", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			p := newProject(t, site.URL, config)
			p.write("shop.py", countingSpider)
			location, err := time.LoadLocation(zone)
			testenv.Check(t, err)
			today := time.Now().In(location).Format(time.DateOnly)
			for range 2 {
				testenv.Contains(t, p.run(0, "run s"), "closed "+today, "[('bans', 2), ('shop.pages', 36), ('价格', 18)]")
			}
			testenv.Equal(t, p.rows("batches s", "items", "failed", "skipped", "unchanged_pages")[1], "18 1 1 18")
			testenv.Equal(t, p.rows("report", "day", "counters"), []string{today + " map[bans:4 shop.pages:72 价格:36]"})
			testenv.Contains(t, p.run(0, "report"), "Counters", "shop.pages")
			testenv.Contains(t, p.run(0, "report --format html"), "<td>价格<td class=\"n\">36")
			testenv.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(p.rows("export s", "pid"))))), 2)
		})
	}
}

func TestABreakpointStopsOnlyUnderTry(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, "[plugins.a]\ncommand = ['"+testenv.Python(t)+"', 'a.py']\n[spiders.s]\nplugin = 'a'\ntasks.urls = 'SITE/p/7'")
	p.write("a.py", `import recrawl
class A:
    def parse(self, response):
        title = response.css("h1::text").get()
        breakpoint()
        yield {"title": title}
recrawl.serve(A)`)
	try := exec.Command(filepath.Join(programs, "recrawl"), "try", "s")
	try.Dir = p.dir
	try.Stdin = strings.NewReader("p 'title is ' + title\nc\n")
	said, err := try.CombinedOutput()
	testenv.Check(t, err)
	testenv.Contains(t, string(said), "(Pdb) ", "'title is 7'")
	testenv.Contains(t, p.run(0, "run s"), "breakpoint() stops only under", "1 stored")
}

func TestThePythonSDKInstallsAndTestsItsStarters(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	python := testenv.PythonWith(t, "pytest, grpc, pip, setuptools")
	p := newProject(t, "", "")
	for _, role := range []string{"spider", "signals", "items", "requests"} {
		p.run(0, "plugins new my_"+role+" --lang python --role "+role)
		testenv.Contains(t, p.startCommand(python, "-m", "pytest", "my_"+role).wait(0), " passed")
	}
	testenv.Check(t, os.CopyFS(filepath.Join(p.dir, "sdk"), os.DirFS(root+"/extensions/python")))
	p.startCommand(python, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "./sdk").wait(0)
	listing := p.startCommand(python, "-m", "zipfile", "-l", "recrawl-1-py3-none-any.whl").wait(0)
	testenv.Contains(t, listing, "recrawl/py.typed", "recrawl/extension_pb2.pyi", "recrawl/testing.py", "recrawl/scrapy/__main__.py")
}

const listPythonNames = `from recrawl import Signal, roles, extension_pb2 as pb
signal = Signal(pb.Signal(), "", "")
for owner in (signal, signal.item, signal.task, signal.response, signal.status):
    print(*(name for name in dir(owner) if not name.startswith("_")))
print(*pb.Counts.DESCRIPTOR.fields_by_name, *roles._METHODS)`

func TestTheDocsListEveryAttributeAndHook(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", "")
	sdk, err := filepath.Abs(root + "/extensions/python")
	testenv.Check(t, err)
	p.env = []string{"PYTHONPATH=" + sdk, "PYTHONDONTWRITEBYTECODE=1"}
	names := strings.Fields(p.startCommand(testenv.Python(t), "-c", listPythonNames).wait(0))
	payloads := []any{extensions.Signal{}, extensions.Status{}, extensions.Counts{}, extensions.Item{}, extensions.Task{}, extensions.Response{}}
	for _, payload := range append(payloads, extensions.Ruling{}) {
		for field := range reflect.TypeOf(payload).Fields() {
			names = append(names, field.Name)
		}
	}
	hooks := reflect.TypeFor[interface {
		extensions.Subscriber
		extensions.Selective
		extensions.ItemProcessor
		extensions.RequestProcessor
		extensions.ResponseProcessor
		extensions.ErrorProcessor
	}]()
	for method := range hooks.Methods() {
		names = append(names, method.Name)
	}
	docs := example(t, "../docs/plugins.md") + example(t, "../docs/signals.md")
	for _, name := range names {
		if !strings.Contains(docs, "`"+name+"`") && !strings.Contains(docs, "`"+name+"(") {
			t.Errorf("the docs lack %s", name)
		}
	}
}
