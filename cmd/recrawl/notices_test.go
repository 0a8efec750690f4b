//go:build unix

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A watchedShop notes its requests, and fails those for one path.
type watchedShop struct {
	*shop.Shop
	paths  testenv.Buffer
	broken atomic.Value
}

func (s *watchedShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	crawltest.Writef(&s.paths, "%s\n", r.URL.Path)
	if r.URL.Path == s.broken.Load() {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	s.Shop.ServeHTTP(w, r)
}

// during counts the requests whose path has a prefix, while something is done.
func (s *watchedShop) during(prefix string, do func()) int {
	before := len(s.paths.String())
	do()
	return strings.Count(s.paths.String()[before:], prefix)
}

func TestNoticesComeWithTheirFilesAndLeaveNoHole(t *testing.T) {
	onEachStore(t, func(t *testing.T, top, _ string) {
		site := &watchedShop{Shop: shop.New()}
		config := strings.Replace(example(t, "notices/config.toml"), "timezone", "# timezone", 1)
		p := newProject(t, serve(t, site), top+strings.Replace(config, "key =", "retries = 0\nchecks = false\nkey =", 1))
		run := func() { p.run(0, "run notices") }
		site.broken.Store("/attachment/7")
		testenv.Equal(t, site.during("/attachment/", run), shop.Notices+1)
		testenv.Contains(t, p.run(0, "failed notices"), "/notice/7", "/attachment/7: HTTP 500")
		testenv.Contains(t, p.run(0, "export notices"), `/attachment/7","name":null`)
		site.broken.Store("")
		p.run(0, "retry notices")
		item := gjson.Get(p.run(0, "export notices --format json"), `#(title%"*第7批*")`)
		testenv.Equal(t, item.Get("attachments.#.name").Raw, `["第7批书目.pdf","报价须知.pdf"]`)
		testenv.Contains(t, p.read("files/"+item.Get("attachments.0.path").Str), "% 第7批书目.pdf")
		testenv.Contains(t, item.Get("body").Str, "第7批图书", "报价。\n联系人：采购部\n具体")
		stored, _ := filepath.Glob(p.dir + "/files/??/*")
		testenv.Equal(t, len(stored), shop.Notices+1)

		site.SetWeek(2)
		testenv.Equal(t, site.during("/notices/", run), 2)
		// Of 25 new notices, the page with the oldest fails. By the next batch 50 more have pushed them far down.
		site.SetWeek(7)
		site.broken.Store("/notices/3")
		run()
		site.SetWeek(17)
		site.broken.Store("")
		run()
		testenv.Equal(t, len(p.rows("export notices", "url")), shop.Notices+16*shop.NoticesPerWeek)
		testenv.Equal(t, site.during("/notices/", run), 1)
	})
}

func TestTheWalkThroughRuns(t *testing.T) {
	t.Parallel()
	site := &watchedShop{Shop: shop.New()}
	p := newProject(t, serve(t, site), "")
	p.env = []string{"PATH=" + programs + ":/usr/bin:/bin"}
	script := strings.Join(blocks(manual(t)[root+"/docs/walkthrough.md"], "sh"), "")
	said := p.startCommand("sh", "-ec", strings.ReplaceAll(script, "http://127.0.0.1:8781", p.site)).wait(0)
	testenv.Contains(t, said, fmt.Sprint(shop.Notices, " stored"), "No problem in 1 spider", "All sources")
	testenv.Contains(t, p.run(0, "export site"), `"name":"报价须知.pdf"`, `"date":"2026-11-07T`)
	testenv.Equal(t, site.during("/notices/", func() { p.run(0, "run site") }), 1)
}

func TestOldRowsEndAListAndAFileIsNoPage(t *testing.T) {
	t.Parallel()
	row := func(date string) string {
		return "<li><a href=/a.pdf>" + date + "</a><img src=/blank.gif data-src=/real.jpg></li>"
	}
	site := crawltest.NewSite(t, map[string]string{
		"/1": row("2001-01-01") + row("1小时前") + "<a class=next href=/2>", "/2": row("2001-01-02") + "<a class=next href=/3>", "/a.pdf": "%PDF-1.4\n",
	})
	config := `[spiders.s]
tasks = { urls = 'SITE/1', page = 'list' }
pages.file.fields.title = 'h1'
pages.list.each = 'li'
pages.list.fields = { date = { css = 'a', type = 'time' }, image = { css = 'img', type = 'url' } }
pages.list.follow = [{ css = 'a', page = 'file' }, { css = 'a.next', from = 'page', page = 'list', until = { older_than = '7d', field = 'date' } }]
`
	p := newProject(t, site.URL, config)
	testenv.Contains(t, p.run(2, "check"), `it needs mode = "incremental"`)
	p.write("config.toml", config+"mode = 'incremental'")
	testenv.Contains(t, p.run(0, "run s"), "3 done", "3 stored", "not a page")
	testenv.Equal(t, p.rows("export s", "image"), []string{"/real.jpg", "/real.jpg", "/real.jpg"})
}

func TestAKillDuringDownloadsLeavesNoItemWithoutItsFile(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s3 := testenv.S3(t)
	client, err := minio.New(s3.Address, &minio.Options{Creds: credentials.NewStaticV4("key", "secret", "")})
	testenv.Check(t, err)
	testenv.Await(t, "the bucket", func() bool { return client.MakeBucket(t.Context(), "crawl", minio.MakeBucketOptions{}) == nil })
	broker := testenv.RabbitMQ(t)
	connection, err := amqp.Dial(broker.URI)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = connection.Close() })

	for queue, location := range map[string]string{"folder": "files", "s3": "s3://crawl/all"} {
		t.Run(queue, func(t *testing.T) {
			const count = 20
			site := crawltest.NewSite(t, nil)
			channel, err := connection.Channel()
			testenv.Check(t, err)
			_, err = channel.QueueDeclare(queue, true, false, false, false, nil)
			testenv.Check(t, err)
			var started atomic.Int64
			for id := range count {
				site.Set(fmt.Sprint("/p/", id), fmt.Sprintf("<a href=/f/%d>", id))
				site.Handle(fmt.Sprint("/f/", id), func(w http.ResponseWriter, r *http.Request) {
					half := bytes.Repeat([]byte{byte(id)}, 200_000)
					_, _ = w.Write(half)
					if started.Add(1)%8 == 0 && started.Load() < count {
						<-r.Context().Done()
					}
					_, _ = w.Write(half)
				})
				testenv.Check(t, channel.Publish("", queue, false, false, amqp.Publishing{Body: fmt.Appendf(nil, "%s/p/%d", site.URL, id)}))
			}
			p := newProject(t, site.URL, fmt.Sprintf("files = %q\n[spiders.s]\nallow_hosts = ['127.0.0.1']\nper_host = 1\npages.p.fields.file = { css = 'a', type = 'file' }\n"+
				"tasks.rabbitmq = { url = %q, queue = %q, wait = '1s' }", location, broker.URI, queue))
			p.env = []string{"AWS_ENDPOINT_URL=" + s3.URI, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret"}
			checkFiles := func() int {
				exported := p.start("export s --batch 1 --format json")
				exported.wait(0)
				files := gjson.Get(exported.stdout.String(), "#.file").Array()
				for _, file := range files {
					content := []byte(p.read("files/" + file.Get("path").Str))
					if queue == "s3" {
						object, err := client.GetObject(t.Context(), "crawl", "all/"+file.Get("path").Str, minio.GetObjectOptions{})
						testenv.Check(t, err)
						content, _ = io.ReadAll(object)
					}
					testenv.Equal(t, fmt.Sprintf("%d %x", len(content), sha256.Sum256(content)), "400000 "+file.Get("sha256").Str)
				}
				return len(files)
			}
			for _, hanging := range []int64{8, 16} {
				run := p.start("run s")
				testenv.Await(t, "a download to hang", func() bool { return started.Load() >= hanging || run.hasEnded() })
				run.kill()
				checkFiles()
			}
			p.run(0, "run s")
			testenv.Equal(t, checkFiles(), count)
			left, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
			testenv.Check(t, err)
			testenv.Equal(t, left.Messages, 0)
		})
	}
}
