package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/extensions/plugin/plugintest"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/plugins/notify"
)

func start(t *testing.T, site *crawltest.Site, folder, keys string) *plugintest.Harness {
	return plugintest.New(t, &notify.Plugin{}, fmt.Sprintf(`{"folder": %q, %s}`, folder, strings.ReplaceAll(keys, "SITE", site.URL)))
}

func stopped(reason string) extensions.Signal {
	return extensions.Signal{Kind: extensions.SpiderClosed, Time: time.Now(), Status: &extensions.Status{State: extensions.Stopped, Reason: reason}}
}

func mac(key, message string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}

func TestEachServiceGetsItsOwnFormSignedAndSized(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/feishu": `{"code":0}`, "/dingtalk": `{"errcode":0}`, "/wecom": `{"errcode":0}`, "/slack": "ok", "/webhook": ""})
	start(t, site, t.TempDir(), `"feishu": {"url": "SITE/feishu", "secret": "F"}, "dingtalk": {"url": "SITE/dingtalk?access_token=T", "secret": "D"},
		"wecom": {"url": "SITE/wecom"}, "slack": {"url": "SITE/slack"}, "webhook": {"url": "SITE/webhook", "secret": "W"}`).
		Deliver(stopped(`<at user_id="all"> <!channel> ` + strings.Repeat("长", 3000)))

	texts := map[string]string{}
	for _, hit := range site.Hits() {
		address, _ := url.Parse(hit.URI)
		body := gjson.Parse(hit.Body)
		query := address.Query()
		text := body.Get("text.content").Str
		size := len(hit.Body)
		limit := 20_000
		switch address.Path {
		case "/feishu":
			text = body.Get("content.text").Str
			testenv.Equal(t, body.Get("sign").Str, base64.StdEncoding.EncodeToString(mac(body.Get("timestamp").Str+"\nF", "")))
			testenv.Equal(t, len(body.Get("timestamp").Str), 10)
		case "/dingtalk":
			testenv.Equal(t, query.Get("sign"), base64.StdEncoding.EncodeToString(mac("D", query.Get("timestamp")+"\nD")))
			testenv.Equal(t, []any{len(query.Get("timestamp")), query.Get("access_token")}, []any{13, "T"})
		case "/wecom":
			size = len(text)
			limit = 2048
		case "/slack":
			text = body.Get("text").Str
			size = utf8.RuneCountInString(text)
			limit = 4000
		default:
			testenv.Equal(t, hit.Header.Get("X-Recrawl-Signature"), fmt.Sprintf("sha256=%x", mac("W", hit.Body)))
			testenv.Equal(t, body.Get("alerts.0.kind").Str, "stopped")
			continue
		}
		testenv.Equal(t, []bool{size <= limit, strings.ContainsAny(text, "<\uFFFD")}, []bool{true, false})
		texts[address.Path] += text
	}
	for _, path := range []string{"/feishu", "/dingtalk", "/wecom", "/slack"} {
		testenv.Equal(t, strings.Count(texts[path], "长"), 3000)
	}
}

func TestAnErrorInside200IsRetriedOnThatChannelAlone(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/secret-hook": `{"errcode":310000,"errmsg":"sign not match"}`, "/slack": "ok"})
	const keys = `"dingtalk": {"url": "SITE/secret-hook"}, "slack": {"url": "SITE/slack"}`
	folder := t.TempDir()
	signal := stopped("x")
	_, err := start(t, site, folder, keys).TryDeliver(signal)
	testenv.Contains(t, err, "dingtalk", "sign not match")
	testenv.Equal(t, strings.Contains(err.Error(), "secret-hook"), false)
	site.TakeURIs()
	site.Set("/secret-hook", `{"errcode":0}`)
	for range 2 {
		start(t, site, folder, keys).Deliver(signal)
	}
	testenv.Equal(t, site.TakeURIs(), []string{"/secret-hook"})
}

func TestEachTroubleIsToldOnce(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/": ""})
	h := start(t, site, t.TempDir(), `"webhook": {"url": "SITE/"}`)
	progress := func(minutes time.Duration, done, failed int64, finishIn time.Duration) extensions.Signal {
		return extensions.Signal{Kind: extensions.Progress, Elapsed: minutes * time.Minute, Status: &extensions.Status{
			Counts: extensions.Counts{Tasks: 999, Done: done, Failed: failed}, NextSlot: time.Now().Add(time.Hour), EstimatedFinish: time.Now().Add(finishIn),
		}}
	}
	for _, signal := range []extensions.Signal{
		progress(0, 1, 0, 9*time.Hour), progress(9, 1, 0, 0), progress(10, 1, 0, 0), progress(30, 1, 0, 0),
		progress(31, 2, 10, 0), progress(32, 2, 11, 0), progress(33, 2, 50, 2*time.Hour), progress(34, 3, 50, 2*time.Hour),
		{Kind: extensions.SlotMissed, Status: &extensions.Status{Reason: "recrawl was not running"}},
		{Kind: extensions.SpiderClosed, Status: &extensions.Status{State: extensions.Held, FailedChecks: []string{"max_drop: 1 items after 9"}}},
		{Kind: extensions.SpiderClosed, Status: &extensions.Status{State: extensions.Done}},
	} {
		h.Deliver(signal)
	}
	var kinds []string
	for _, hit := range site.Hits() {
		kinds = append(kinds, gjson.Get(hit.Body, "alerts.#.kind").Raw)
	}
	testenv.Equal(t, strings.Join(kinds, ""), `["stalled"]["failing"]["overrun"]["slot_missed"]["held"]`)
	testenv.Contains(t, site.Hits()[4].Body, "max_drop: 1 items after 9")
}

func TestTheReportHasYesterdaysSources(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/": ""})
	folder := t.TempDir()
	signals := []extensions.Signal{plugintest.Scraped("a", "1", ""), plugintest.Scraped("京东", "1", ""), plugintest.Scraped("京东", "2", "")}
	signals = append(signals, extensions.Signal{Kind: extensions.SpiderClosed, Status: &extensions.Status{State: extensions.Done}})
	for i := range signals {
		signals[i].Time = time.Now().Add(-24 * time.Hour)
	}
	today := plugintest.Scraped("today", "1", "")
	today.Batch = 2
	start(t, site, folder, `"webhook": {"url": "SITE/"}, "report": "@yearly"`).Deliver(append(signals, today)...)
	start(t, site, folder, `"webhook": {"url": "SITE/"}, "report": "* * * * * *"`)
	testenv.Await(t, "the report", func() bool { return len(site.Hits()) > 0 })
	testenv.Equal(t, strings.Split(gjson.Get(site.Hits()[0].Body, "text").Str, "\n"), []string{
		"recrawl, " + signals[0].Time.UTC().Format(time.DateOnly) + ": 3 items (3 added, 0 changed), 0 pages, 0 failed",
		"京东: 2 items (2 added, 0 changed), 0 pages, 0 failed", "a: 1 items (1 added, 0 changed), 0 pages, 0 failed",
	})
}

// serveSMTP accepts one session, and copies all that the client says to a transcript.
func serveSMTP(listener net.Listener, transcript io.Writer) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	session := textproto.NewConn(conn)
	defer func() { _ = session.Close() }()
	reply := "220 ready"
	for {
		if err := session.PrintfLine("%s", reply); err != nil {
			return
		}
		line, _ := session.ReadLine()
		crawltest.Writef(transcript, "%s\n", line)
		reply = "250 ok"
		switch line {
		case "DATA":
			_ = session.PrintfLine("354 go on")
			message, _ := session.ReadDotBytes()
			crawltest.Writef(transcript, "%s", message)
		case "QUIT":
			reply = "221 bye"
		}
	}
}

func TestEmail(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	defer func() { _ = listener.Close() }()
	var said testenv.Buffer
	go serveSMTP(listener, &said)
	start(t, &crawltest.Site{}, t.TempDir(), `"email": {"smtp": "smtp://`+listener.Addr().String()+`", "from": "bot@a.example", "to": ["ops@a.example"]}`).
		Deliver(stopped("x\r\nBcc: other@b.example"))
	testenv.Contains(t, said.String(), "RCPT TO:<ops@a.example>", "Subject: recrawl: batch 1 of test was stopped")
	headers, _, _ := strings.Cut(said.String(), "\n\n")
	testenv.Equal(t, strings.Contains(headers, "other@b.example"), false)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`{}`: "needs one of", `{"slack": {"url": "hooks"}}`: "http or https", `{"wecom": {"url": "http://a", "secret": "x"}}`: "takes no secret",
		`{"slak": {}}`: `unknown key "slak"`, `{"slack": {"url": "http://a"}, "report": "daily"}`: "report: ", `{"slack": "http://a"}`: "slack must be a table",
	} {
		testenv.Contains(t, new(notify.Plugin).Configure(t.Context(), plugin.Settings{Zone: time.UTC, JSON: []byte(keys)}), want)
	}
}
