//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// onEachStore runs a test with the top of a config for each store. The URI is of another database, for sinks.
func onEachStore(t *testing.T, test func(t *testing.T, top, uri string)) {
	t.Parallel()
	testenv.Long(t)
	_, uri := testenv.ReplicaSet(t, 1, "DB")
	stores := map[string]string{"folder": "", "MongoDB": fmt.Sprintf("store = %q\n", strings.Replace(uri, "DB", "store", 1))}
	for kind, store := range stores {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, quietZone()+store, strings.Replace(uri, "DB", kind, 1))
		})
	}
}

// headingSpider returns a spider whose items are the headings of a page.
func headingSpider(name, path string, settings ...string) string {
	return fmt.Sprintf("[spiders.%s]\nkey = ['title']\nretries = 0\npages.p = { each = 'h1', fields.title = 'h1' }\ntasks.urls = ['SITE%s']\n%s\n",
		name, path, strings.Join(settings, "\n"))
}

func TestARenamedSpiderKeepsItsHistoryStatsAndRows(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, uri string) {
		site := crawltest.NewSite(t, map[string]string{"/": headings("abc")})
		top += fmt.Sprintf("plugins.sql.dsn = 'sqlite:out.db'\nplugins.mongo = { uri = %q, collection = 'items' }\n", uri)
		p := newProject(t, site.URL, top+headingSpider("old", "/"))
		db := testenv.OpenSQL(t, filepath.Join(p.dir, "out.db"))
		documents := testenv.OpenMongo(t, uri).Collection("items")
		// expect checks all that names the spider. Item a has been removed, and the other three are live.
		expect := func(name, items string) {
			t.Helper()
			testenv.Equal(t, p.rows("report --spider "+name, "source", "items"), []string{"old " + items})
			testenv.Equal(t, p.rows("report", "source", "items"), []string{"old " + items})
			testenv.Equal(t, testenv.Column(t, db, "SELECT _spider || ' ' || count(*) || ' ' || sum(_removed) FROM old GROUP BY _spider"),
				[]string{name + " 4 1"})
			testenv.Equal(t, testenv.Column(t, db, "SELECT spider FROM _recrawl_sinks"), []string{name})
			for _, filter := range []bson.M{{}, {"_spider": name}} {
				count, err := documents.CountDocuments(t.Context(), filter)
				testenv.Check(t, err)
				testenv.Equal(t, count, 4)
			}
		}
		p.run(0, "run old")

		p.write("config.toml", top+headingSpider("new", "/", "renamed_from = 'old'"))
		testenv.Equal(t, p.rows("batches", "spider", "batch"), []string{"new 1"})
		testenv.Equal(t, p.rows("report --spider new", "items"), []string{"3"})
		testenv.Equal(t, strings.Contains(p.run(0, "check"), "warning"), false)
		links, _ := filepath.Glob(filepath.Join(p.dir, "data/spiders/new*"))
		testenv.Equal(t, len(links), 0)

		site.Set("/", headings("bcd"))
		testenv.Contains(t, p.run(0, "run new"), "Batch 2 of new is done")
		testenv.Equal(t, p.rows("diff new", "change", "key"), []string{"removed a", "added d"})
		expect("new", "6")
		testenv.Contains(t, p.run(2, "export old"), "renamed to new")

		p.write("config.toml", top+headingSpider("old", "/"))
		testenv.Contains(t, p.run(2, "run old"), "renamed to new")
		testenv.Contains(t, p.run(2, "check"), "renamed to new")

		p.write("config.toml", top+headingSpider("third", "/", "renamed_from = 'old'"))
		testenv.Contains(t, p.run(2, "run third"), `renamed_from = "new"`)
		p.write("config.toml", top+headingSpider("third", "/", "renamed_from = 'new'"))
		p.run(0, "run third")
		p.write("config.toml", top+headingSpider("third", "/"))
		p.run(0, "run third")
		expect("third", "12")

		p.write("config.toml", top+headingSpider("old", "/", "renamed_from = 'third'"))
		testenv.Contains(t, p.run(0, "run old"), "Batch 5 of old is done")
		expect("old", "15")
	})
}

func TestAnOpenBatchGoesOnUnderTheNewNameOnceTheOldHasStopped(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := crawltest.NewSite(t, nil)
	asked := make(chan struct{})
	site.Handle("/", func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	})
	p := newProject(t, site.URL, quietZone()+headingSpider("old", "/"))
	running := p.start("run old")
	<-asked
	p.write("config.toml", quietZone()+headingSpider("new", "/", "renamed_from = 'old'"))
	testenv.Contains(t, p.run(1, "run new"), "is locked")
	running.signal(syscall.SIGKILL)
	<-running.ended

	site.Set("/", headings("ab"))
	testenv.Contains(t, p.run(0, "run new"), "Batch 1 of new is done")

	testenv.Contains(t, p.run(0, "backup copy"), "Copied 1 spider ")
	testenv.Check(t, os.RemoveAll(filepath.Join(p.dir, "data")))
	p.write("config.toml", quietZone()+"store = 'copy'\n"+headingSpider("new", "/"))
	testenv.Contains(t, p.run(0, "run new"), "Batch 2 of new is done")
	testenv.Equal(t, p.rows("report --spider new", "items"), []string{"4"})

	_, uri := testenv.ReplicaSet(t, 1, "store")
	p.run(0, "copy-store "+uri)
	p.write("config.toml", quietZone()+fmt.Sprintf("store = %q\n", uri)+headingSpider("new", "/"))
	testenv.Contains(t, p.run(0, "run new"), "Batch 3 of new is done")
	testenv.Equal(t, p.rows("report --spider new", "source", "items"), []string{"old 6"})
}

func TestServeTakesARenameAtAReload(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, _ string) {
		site := crawltest.NewSite(t, nil)
		site.Fail("/", http.StatusForbidden)
		top += fmt.Sprintf("listen = '127.0.0.1:%s'\n", testenv.FreePort(t))
		p := newProject(t, site.URL, top+headingSpider("old", "/"))
		p.run(3, "run old")
		serving := p.start("serve")
		serving.awaitLog("serving")
		p.write("config.toml", top+headingSpider("new", "/", "renamed_from = 'old'"))
		serving.signal(syscall.SIGHUP)
		testenv.Await(t, "the rename", func() bool {
			r := p.start("batches old")
			<-r.ended
			return strings.Contains(r.stderr.String(), "renamed to new")
		})

		site.Set("/", headings("ab"))
		p.run(0, "retry new")
		p.awaitRows("report --spider new", "items", "2")
		serving.signal(syscall.SIGTERM)
		serving.wait(0)
	})
}

func TestASpiderThatLeftTheConfigCanStillBeRead(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, _ string) {
		site := crawltest.NewSite(t, map[string]string{"/": headings("ab")})
		p := newProject(t, site.URL, top+headingSpider("left", "/")+headingSpider("stays", "/"))
		p.run(0, "run --all")
		p.write("config.toml", top+headingSpider("left", "/")+headingSpider("stays", "/", "renamed_from = 'left'"))
		testenv.Contains(t, p.run(2, "check"), "still a spider of the config")
		p.write("config.toml", top+headingSpider("stays", "/", "renamed_from = 'left'"))
		testenv.Contains(t, p.run(2, "run stays"), "both it and left have batches", "remove renamed_from")

		p.write("config.toml", top+headingSpider("stays", "/"))
		testenv.Contains(t, p.run(0, "check"), "spider left has batches, but is not in the config")
		testenv.Equal(t, len(p.rows("batches", "spider")), 2)
		testenv.Equal(t, p.rows("export left", "title"), []string{"a", "b"})
		testenv.Equal(t, p.rows("diff left", "change"), []string{"added", "added"})
		testenv.Equal(t, len(p.rows("failed left", "url")), 0)
		testenv.Equal(t, p.rows("report --spider left", "items"), []string{"2"})
		testenv.Contains(t, p.run(2, "run left"), "has no spider")
		testenv.Contains(t, p.run(2, "export never"), "has no spider")
	})
}
