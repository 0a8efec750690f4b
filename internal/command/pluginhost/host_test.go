//go:build unix

package pluginhost_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// The test binary plays the plugin.
func TestMain(m *testing.M) {
	if os.Getenv("RECRAWL_PLUGIN") != "" {
		fmt.Println("junk before the handshake")
		sockets, _ := os.Stat(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"))
		plugin.Serve(&actor{socketsMode: sockets.Mode().Perm()})
		return
	}
	goleak.VerifyTestMain(m)
}

// An actor plays every role, and does what an item's title or its settings say.
type actor struct {
	Site string `json:"site"`
	// Once is done on the first delivery only.
	Once        string `json:"once"`
	socketsMode os.FileMode
}

func (a *actor) Configure(_ context.Context, settings plugin.Settings) error {
	if _, err := os.Stat("broken"); err == nil {
		os.Exit(3)
	}
	if err := settings.Decode(a); err != nil {
		return err
	}
	return os.WriteFile("pid", []byte(strconv.Itoa(os.Getpid())), 0o600)
}

func (a *actor) Close(context.Context) error { return os.WriteFile("flushed", nil, 0o600) }

func (a *actor) act(ctx context.Context, what string) error {
	switch what {
	case "crash":
		os.Exit(7)
	case "hang":
		select {}
	case "freeze":
		return syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	case "panic":
		panic("on purpose")
	case "junk":
		fmt.Fprintln(os.Stderr, `{"@message":"x","@level":30}`)
		fmt.Println(strings.Repeat("long", 1<<20))
		zerolog.Ctx(ctx).Error().Int("own", 1).Msg("logged")
	case "grandchild":
		sleeper := exec.Command("sleep", "600")
		sleeper.Stderr = os.Stderr
		if err := sleeper.Start(); err != nil {
			return err
		}
		return os.WriteFile("grandchild", []byte(strconv.Itoa(sleeper.Process.Pid)), 0o600)
	}
	return nil
}

func (a *actor) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	// The folder outlives a restart, so only the first delivery can make it.
	if err := os.Mkdir("acted", 0o700); err == nil {
		if err := a.act(ctx, a.Once); err != nil {
			return err
		}
	}
	file, err := os.OpenFile("signals", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	for _, s := range delivery.Signals {
		crawltest.Writef(file, "%d\n", s.Number)
	}
	return errors.Join(err, file.Close())
}

func (a *actor) ProcessItem(ctx context.Context, _ extensions.Origin, item *spider.Item) error {
	item.Fields = item.Fields.With("seen", true)
	if item.Fields.Text("title") == "environment" {
		item.Fields = spider.NewFields("secret", os.Getenv("OTHER_TOKEN"), "mode", a.socketsMode, "sockets", os.Getenv("PLUGIN_UNIX_SOCKET_DIR"))
	}
	return a.act(ctx, item.Fields.Text("title"))
}

func (a *actor) ProcessRequest(_ context.Context, _ extensions.Origin, request *extensions.Request) error {
	request.URL += fmt.Sprint("?attempt=", request.Attempt)
	if strings.Contains(request.URL, "/p/3") {
		request.Skip = "not that one"
	}
	return nil
}

func (a *actor) Start(_ context.Context, queue spider.Queue) error {
	for n := range 2500 {
		if err := queue.Add(spider.Task{URL: fmt.Sprint(a.Site, "/p/", n%4), Page: "first", Fields: `{"id":9007199254740993}`}); err != nil {
			return err
		}
	}
	return queue.Flush()
}

func (a *actor) Version(string) string { return "1" }

func (a *actor) Parse(_ context.Context, page *spider.Response) (result spider.Result, err error) {
	switch title := page.CSS("h1").Text(); {
	case title == "0":
		return result, spider.ErrGone
	case page.Task.Page == "first":
		result.Tasks = []spider.Task{{URL: "/p/10" + title, Page: "second", Fields: page.Task.Fields.With("from", title)}}
	default:
		result.Items = []spider.Item{{Fields: page.Task.Fields.With("title", title)}}
	}
	return result, nil
}

func (a *actor) Failed(_ context.Context, task spider.Task, cause string) (result spider.Result, err error) {
	result.AddItem("failed", task.Page, "cause", cause)
	return result, nil
}

type started struct {
	*pluginhost.Plugin
	dir string
	log testenv.Buffer
}

func start(t *testing.T, settings string) *started {
	s := &started{dir: t.TempDir()}
	self, err := os.Executable()
	testenv.Check(t, err)
	spec := pluginhost.Spec{Name: "actor", Command: []string{self}, Dir: s.dir, Settings: []byte(settings), CallTimeout: 3 * time.Second}
	s.Plugin, err = pluginhost.Start(t.Context(), spec, zerolog.New(&s.log))
	testenv.Check(t, err)
	t.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

func (s *started) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(content)
}

func (s *started) item(t *testing.T, fields ...any) spider.Fields {
	item := spider.Item{Fields: spider.NewFields(fields...)}
	testenv.Check(t, s.ProcessItem(t.Context(), extensions.Origin{}, &item))
	return item.Fields
}

func TestEveryRoleWorksFromAnotherProcess(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	site.Fail("/p/102", http.StatusInternalServerError)
	p := start(t, `{"site": "`+site.URL+`"}`)
	c := crawltest.New(t, site, "retries = 1\ntasks.urls = ['SITE']"+crawltest.Titles)
	c.Job.Spider = p
	c.Job.Pipeline = []extensions.ItemProcessor{p}
	c.Job.Middleware = []extensions.RequestProcessor{p}
	counts := c.Run().Counts
	testenv.Equal(t, []int64{counts.Tasks, counts.Gone, counts.Skipped, counts.Failed}, []int64{6, 1, 1, 1})
	testenv.Equal(t, c.Items(), []string{
		`{"failed":"second","cause":"HTTP 500 Internal Server Error","seen":true}`, `{"id":9007199254740993,"from":"1","title":"101","seen":true}`,
	})
	testenv.Contains(t, site.TakeURIs(), "/p/102?attempt=2")
	testenv.Equal(t, c.Failures(), []string{"SITE/p/102: HTTP 500 Internal Server Error"})
	testenv.Equal(t, c.Run().Counts.UnchangedPages, 3)
}

func TestASubscriberThatMisbehavesIsNamedAndMissesNothing(t *testing.T) {
	for once, want := range map[string]string{
		"crash": "plugin actor: its process was lost: it crashed (exit status 7)", "hang": "it hung", "freeze": "it hung", "panic": "on purpose",
		"junk": `{"level":"error","plugin":"actor","own":1,"message":"logged"}`,
	} {
		t.Run(once, func(t *testing.T) {
			t.Parallel()
			p := start(t, `{"once": "`+once+`"}`)
			c := crawltest.New(t, crawltest.NewSite(t, nil).Numbered(), "tasks.urls = ['SITE/p/{1..20}']"+crawltest.Titles)
			c.Job.Subscribers["actor"] = p
			c.Job.Log = zerolog.New(&p.log)
			summary := c.Run()
			testenv.Check(t, p.Close(t.Context()))
			testenv.Contains(t, p.log.String(), want, `"plugin":"actor","message":"junk before the handshake"`)
			testenv.Equal(t, int64(len(slices.Compact(strings.Fields(p.read("signals"))))), summary.LastSignal)
		})
	}
}

func TestAPageThatKeepsCrashingItsPluginFailsAlone(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/p/7": "<h1>crash</h1>", "/p/8": "<h1>panic</h1>"}).Numbered()
	c := crawltest.New(t, site, "per_host = 16\ntasks.urls = ['SITE/p/{1..100}']"+crawltest.Titles)
	c.Job.Pipeline = []extensions.ItemProcessor{start(t, "{}")}
	c.Run()
	testenv.Equal(t, strings.Count(strings.Join(c.Items(), ""), `"seen":true`), 98)
	testenv.Contains(t, c.Failures(), "/p/7: plugin actor: its process was lost: it crashed (exit status 7), 3 times", "/p/8: plugin actor: panic: on purpose", "host_test.go")
}

func TestAPipelineThatStaysDownStopsTheBatchAndNoItemSkipsIt(t *testing.T) {
	t.Parallel()
	p := start(t, "{}")
	c := crawltest.New(t, crawltest.NewSite(t, nil).Numbered(), "give_up_after = '300ms'\ntasks.urls = ['SITE/p/{1..5}']"+crawltest.Titles)
	c.Job.Pipeline = []extensions.ItemProcessor{p}
	testenv.Check(t, os.WriteFile(filepath.Join(p.dir, "broken"), nil, 0o600))
	testenv.Check(t, exec.Command("kill", "-9", p.read("pid")).Run())
	stopped := c.Run()
	testenv.Equal(t, []any{stopped.State, stopped.Counts.Finished()}, []any{batch.Stopped, int64(0)})
	testenv.Contains(t, stopped.Reason, "plugin actor")
	testenv.Check(t, os.Remove(filepath.Join(p.dir, "broken")))
	c.Job.GiveUpAfter = time.Minute
	testenv.Equal(t, c.Retry().Counts.Items, 5)
}

func TestAPluginGetsNoSecretAndLeavesNoSocket(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	testenv.Check(t, os.Mkdir(long, 0o700))
	t.Setenv("TMPDIR", long)
	t.Setenv("OTHER_TOKEN", "not yours")
	seen := start(t, "{}").item(t, "title", "environment")
	testenv.Equal(t, []any{seen.Text("secret"), seen.Get("mode").Int()}, []any{"", int64(0o700)})
	_, err := os.Stat(seen.Text("sockets"))
	testenv.Equal(t, errors.Is(err, os.ErrNotExist), true)
}

func TestLargeMessagesCross(t *testing.T) {
	t.Parallel()
	testenv.Equal(t, len(start(t, "{}").item(t, "text", strings.Repeat("x", 6<<20)).Text("text")), 6<<20)
}

func TestCloseFlushesAndEndsAllThatThePluginStarted(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		t.Run(fmt.Sprint("frozen ", frozen), func(t *testing.T) {
			t.Parallel()
			p := start(t, "{}")
			p.item(t, "title", "grandchild")
			if frozen {
				testenv.Check(t, exec.Command("kill", "-STOP", p.read("pid")).Run())
				testenv.Await(t, "it to stop", func() bool {
					state, _ := exec.Command("ps", "-o", "stat=", "-p", p.read("pid")).Output()
					return strings.Contains(string(state), "T")
				})
			}
			closeErr := p.Close(t.Context())
			_, notFlushed := os.Stat(filepath.Join(p.dir, "flushed"))
			testenv.Equal(t, []bool{closeErr != nil, notFlushed != nil}, []bool{frozen, frozen})
			testenv.Await(t, "both to end", func() bool { return !testenv.Alive(p.read("pid")) && !testenv.Alive(p.read("grandchild")) })
		})
	}
}

func TestAPluginThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	self, _ := os.Executable()
	for want, command := range map[string][]string{
		"executable file not found":                                       {"no-such-program"},
		"speaks protocol version 2, and this recrawl speaks 1":            {"sh", "-c", "echo '1|2|unix|none|grpc'; sleep 600"},
		"ended (exit status 4) before it called the SDK's serve function": {"sh", "-c", "echo hello; exit 4"},
		"No module named grpc":                                            {"sh", "-c", "echo No module named grpc >&2"},
		`unknown key "stie"`:                                              {self},
	} {
		_, err := pluginhost.Start(t.Context(), pluginhost.Spec{Name: "x", Command: command, Dir: t.TempDir(), Settings: []byte(`{"stie": 1}`)}, zerolog.Nop())
		testenv.Contains(t, err, "plugin x: ", want)
	}
}
