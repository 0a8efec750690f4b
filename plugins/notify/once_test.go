package notify_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/plugins/notify"
)

// answerLikeQQ takes mail for all but gone@ and busy@, and errs on every command that is not needed for that.
func answerLikeQQ(conn net.Conn, mailboxes io.Writer) {
	session := textproto.NewConn(conn)
	defer func() { _ = session.Close() }()
	var recipients []string
	reply := "220 ready"
	for {
		_ = session.PrintfLine("%s", reply)
		line, err := session.ReadLine()
		reply = "250 ok"
		switch {
		case err != nil:
			return
		case strings.Contains(line, "gone@"):
			reply = "550 no such user"
		case strings.Contains(line, "busy@"):
			reply = "451 try later"
		case strings.HasPrefix(line, "RCPT TO:"):
			recipients = append(recipients, strings.TrimPrefix(line, "RCPT TO:"))
		case line == "DATA":
			_ = session.PrintfLine("354 go on")
			_, _ = session.ReadDotBytes()
			crawltest.Writef(mailboxes, "%s", recipients)
		case line == "QUIT" || line == "RSET" || line == "NOOP":
			reply = "\x00\x00\x00\x1a"
		}
	}
}

func TestAMailGoesOnceToAllWhoAreAccepted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	defer func() { _ = listener.Close() }()
	var mailboxes, log testenv.Buffer
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			answerLikeQQ(conn, &mailboxes)
		}
	}()
	ctx := zerolog.New(&log).WithContext(t.Context())
	settings := fmt.Sprintf(`{"folder": %q, "email": {"smtp": "smtp://%s", "from": "bot@a.example",
		"to": ["a@a.example", "gone@a.example", "busy@a.example", "B <b@a.example>"]}}`, t.TempDir(), listener.Addr())
	delivery := &extensions.Delivery{Signals: []extensions.Signal{stopped("x")}}
	for range 2 {
		p := &notify.Plugin{}
		testenv.Check(t, p.Configure(ctx, plugin.Settings{Zone: time.UTC, JSON: []byte(settings)}))
		testenv.Check(t, p.Receive(ctx, delivery))
		testenv.Check(t, p.Close(ctx))
	}
	testenv.Equal(t, mailboxes.String(), "[<a@a.example> <b@a.example>]")
	testenv.Contains(t, log.String(), "gone@a.example", "no such user", "busy@a.example", "try later")
}

func TestEachPartHasTheKeywordAndIsSentOnce(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	site.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
		code := 0
		if len(site.Hits()) == 2 {
			code = 1
		}
		crawltest.Writef(w, `{"errcode":%d}`, code)
	})
	const keys = `"wecom": {"url": "SITE/", "keyword": "告警"}`
	folder := t.TempDir()
	signal := stopped(strings.Repeat("长", 2000))
	for range 3 {
		start(t, site, folder, keys).Deliver(signal)
	}
	accepted := 0
	for i, hit := range site.Hits() {
		text := gjson.Get(hit.Body, "text.content").Str
		testenv.Equal(t, []bool{strings.HasPrefix(text, "告警 recrawl"), len(text) <= 2048}, []bool{true, true})
		if i != 1 {
			accepted += strings.Count(text, "长")
		}
	}
	testenv.Equal(t, accepted, 2000)
}

func kindsSent(site *crawltest.Site) (kinds []string) {
	for _, hit := range site.Hits() {
		for _, kind := range gjson.Get(hit.Body, "alerts.#.kind").Array() {
			kinds = append(kinds, kind.Str)
		}
	}
	return kinds
}

func TestAFleetSendsEachAlertAndReportOnce(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/": ""})
	uri := testenv.MongoDB(t).URI
	keys := fmt.Sprintf(`"webhook": {"url": "SITE/"}, "mongo": %q`, uri)
	signals := []extensions.Signal{stopped("x"), signalOf(notify.News{Reports: []notify.Report{{Day: "2027-01-02", Text: "Fine."}}})}
	var machines sync.WaitGroup
	for range 3 {
		h := start(t, site, t.TempDir(), keys)
		machines.Go(func() {
			if _, err := h.TryDeliver(signals...); err != nil {
				t.Error(err)
			}
		})
	}
	machines.Wait()
	start(t, site, t.TempDir(), keys).Deliver(signals...)
	counts := map[string]int{}
	for _, kind := range kindsSent(site) {
		counts[kind]++
	}
	testenv.Equal(t, counts, map[string]int{"stopped": 1, "report": 1})
}
