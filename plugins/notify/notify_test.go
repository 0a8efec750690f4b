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

func signalOf(news notify.News) extensions.Signal { return news.Delivery().Signals[0] }

func stopped(reason string) extensions.Signal {
	return signalOf(notify.News{Troubles: []notify.Trouble{{Key: "k", Kind: "stopped", Spider: "test", Text: "Batch 1 was stopped: " + reason}}})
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
	start(t, site, folder, keys).Deliver(signal)
	site.TakeURIs()
	site.Set("/secret-hook", `{"errcode":0}`)
	for range 2 {
		start(t, site, folder, keys).Deliver(signal)
	}
	testenv.Equal(t, site.TakeURIs(), []string{"/secret-hook"})
}

func TestATroubleIsToldToItsOwnerWhenItStartsAndEnds(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/all": "", "/shops": ""})
	h := start(t, site, t.TempDir(), `"webhook": {"url": "SITE/all"}, "owners": {"shops": {"webhook": {"url": "SITE/shops"}}}`)
	held := notify.Trouble{Key: "held a", Occasion: "2", Kind: "held", Spider: "a", Owner: "shops", Text: "Held."}
	heldAgain := held
	heldAgain.Occasion = "3"
	sink := func(spider string) notify.Trouble {
		return notify.Trouble{Key: "sink " + spider, Kind: "plugin", Spider: spider, Owner: "news", Subject: "sink", Text: "It fails."}
	}
	for _, news := range []notify.News{
		{IsWhole: true, Troubles: []notify.Trouble{held, sink("b"), sink("c"), {Key: "new", IsTentative: true}}},
		{IsWhole: true, Troubles: []notify.Trouble{held, sink("b"), sink("c")}},
		{Spiders: []string{"a"}, Troubles: []notify.Trouble{heldAgain}},
		{IsWhole: true, IsPartial: true},
		{IsWhole: true},
		{IsWhole: true, Troubles: []notify.Trouble{heldAgain}},
	} {
		h.Deliver(signalOf(news))
	}
	var got []string
	for _, hit := range site.Hits() {
		got = append(got, hit.URI+" "+gjson.Get(hit.Body, "text").Str)
	}
	testenv.Equal(t, got, []string{
		"/all recrawl: b and 1 more: It fails.", "/shops recrawl: a: Held.", "/shops recrawl: a: Held.",
		"/all recrawl: b and 1 more: Resolved. It was: It fails.", "/shops recrawl: a: Resolved. It was: Held.", "/shops recrawl: a: Held.",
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
	testenv.Contains(t, said.String(), "RCPT TO:<ops@a.example>", "Subject: recrawl: test: Batch 1 was stopped")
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
