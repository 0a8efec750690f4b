package fetch

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

const (
	statusOK    = "HTTP/1.1 200 OK\r\n"
	plainBody   = "Content-Length: 4\r\n\r\nbody"
	chunkedBody = "\r\n4\r\nbody\r\n0\r\n\r\n"
)

var sloppyAnswers = map[string]string{
	"no colon":            statusOK + "oops\r\n more\r\n" + plainBody,
	"a bad name":          statusOK + "名: x\r\n: y\r\n" + plainBody,
	"a control character": statusOK + "X: a\x01b\r\n" + plainBody,
	"an indented start":   statusOK + " X: a\r\n" + plainBody,
	"a blank start":       "\r\n" + statusOK + plainBody,
	"an interim answer":   "HTTP/1.1 103 Early Hints\r\noops\r\n\r\n" + statusOK + plainBody,
	"chunked twice":       statusOK + "Transfer-Encoding: chunked\r\nTransfer-Encoding: Chunked\r\n" + chunkedBody,
	"chunked in a list":   statusOK + "Transfer-Encoding: chunked, chunked\r\n" + chunkedBody,
	"identity":            statusOK + "Transfer-Encoding: identity\r\n" + plainBody,
}

func answerRaw(answer string, hits *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, answer)
		_ = conn.Close()
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestSloppyHeadsAreRead(t *testing.T) {
	root := newAuthority(t, nil, "")
	for name, answer := range sloppyAnswers {
		t.Run(name, func(t *testing.T) {
			var hits atomic.Int64
			handler := answerRaw(answer, &hits)
			client := newClient(t, Options{TLS: TLS{CAFile: root.file(t)}})
			for _, site := range []string{serve(t, handler), serveTLS(t, root.issue(t, ""), handler)} {
				hits.Store(0)
				for range 2 {
					body, err := get(t, client, site+"/", Own)
					testenv.Check(t, err)
					testenv.Equal(t, body, "body")
				}
				testenv.Equal(t, hits.Load(), 3) // Only the first request is repeated.
			}
		})
	}
}

func TestAPostIsNotRepeatedForItsSloppyAnswer(t *testing.T) {
	var hits atomic.Int64
	request := &Request{Method: http.MethodPost, URL: serve(t, answerRaw(sloppyAnswers["no colon"], &hits)) + "/", Trust: Own}
	client := newClient(t, Options{})
	_, err := client.Do(t.Context(), request)
	testenv.Contains(t, err, "not valid HTTP")
	testenv.Equal(t, IsPermanent(err) || IsUnreachable(err), false)
	testenv.Equal(t, hits.Load(), 1)
	_, err = client.Do(t.Context(), request)
	testenv.Check(t, err)
}

func TestAnUnreadableAnswerFailsAtOnceWithItsCause(t *testing.T) {
	for answer, cause := range map[string]string{
		statusOK + "Content-Length: 3\r\n" + plainBody:                  "multiple Content-Length",
		statusOK + "Content-Length: many\r\n\r\nbody":                   "bad Content-Length",
		statusOK + "Transfer-Encoding: gzip, chunked\r\n" + chunkedBody: "transfer encoding",
		"<h1>no head</h1>\n": "malformed HTTP",
	} {
		_, err := get(t, newClient(t, Options{}), serve(t, answerRaw(answer, new(atomic.Int64)))+"/", Own)
		testenv.Contains(t, err, "not valid HTTP", cause)
		testenv.Equal(t, IsPermanent(err) && !IsUnreachable(err), true)
	}
}

func FuzzMendedHead(f *testing.F) {
	for _, answer := range sloppyAnswers {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		head, err := readMendedHead(bufio.NewReader(strings.NewReader(answer)))
		if err != nil {
			return
		}
		_, headers, _ := strings.Cut(head, "\n")
		_, err = textproto.NewReader(bufio.NewReader(strings.NewReader(headers))).ReadMIMEHeader()
		testenv.Check(t, err)
	})
}
