package fetch

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/recrawl/recrawl/internal/testenv"
)

// cookieCases give, for the Set-Cookie lines of /a/set, the Cookie header of /a/get.
var cookieCases = map[string]string{
	"user[id]=7":                           "user[id]=7",
	` a b = {"x": "\y", "z":1} ; HttpOnly`: `a b={"x": "\y", "z":1}`,
	`q="quoted"`:                           `q="quoted"`,
	"名=\xca\xe9":                           "名=\xca\xe9",
	"bare":                                 "bare",
	"empty=":                               "empty=",
	"=a=b":                                 "",
	"a=\x01":                               "",
	"a=" + strings.Repeat("x", 4096):       "",
	"a=1\na=2":                             "a=2",
	"a=1; Path=/\nb=2":                     "b=2; a=1",
	"a=1; Path=/b":                         "",
	"a=1; Secure":                          "",
	"a=1; Domain=.SHOP.example":            "a=1",
	"a=1; Domain=other.example":            "",
	"a=1; Domain=example":                  "",
	"a=1\na=; Max-Age=0":                   "",
	"a=1; Max-Age=soon":                    "a=1",
	"a=1; Max-Age=99999999999999999999":    "a=1",
	"a=1; expires=Thu, 01-Jan-70 0:0:1":    "",
	"a=1; expires=1999 april 2 10:00:00":   "",
	"a=1; expires=30 Feb 1999 10:00:00":    "a=1",
	"a=1; Max-Age=60; expires=1 Jan 1999 10:00:00": "a=1",
}

func cookieAfter(t *testing.T, lines string) string {
	client := newClient(t, Options{})
	set, _ := parseURL("http://www.shop.example/a/set")
	storeCookies(client.jar, set, http.Header{"Set-Cookie": strings.Split(lines, "\n")})
	next, _ := parseURL("http://www.shop.example/a/get")
	return client.header(&Request{}, next).Get("Cookie")
}

func TestCookiesAreKeptAsInABrowser(t *testing.T) {
	for lines, want := range cookieCases {
		if got := cookieAfter(t, lines); got != want {
			t.Errorf("%q gave %q, want %q", lines, got, want)
		}
	}
}

func TestASitesCookieReplacesAGivenOne(t *testing.T) {
	testenv.Equal(t, mergeCookies("user[id]=1; lang=zh", []*http.Cookie{{Name: "user[id]", Value: "7"}}), "lang=zh; user[id]=7")
}

func FuzzSetCookie(f *testing.F) {
	for lines := range cookieCases {
		f.Add(lines[:min(len(lines), 100)])
	}
	f.Fuzz(func(t *testing.T, line string) {
		cookie := parseSetCookie(line)
		if cookie == nil {
			return
		}
		sent := mergeCookies("", []*http.Cookie{cookie})
		if !httpguts.ValidHeaderFieldValue(sent) || strings.Contains(sent, ";") {
			t.Fatalf("%q would be sent as %q", line, sent)
		}
		name, value := splitCookiePair(sent)
		testenv.Equal(t, []string{name, value}, []string{cookie.Name, cookie.Value})
	})
}
