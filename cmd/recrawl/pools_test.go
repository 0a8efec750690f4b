//go:build unix

package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// newProxy returns the address of a proxy to one site, to which it gives its name in Via.
func newProxy(t *testing.T, site, name string) string {
	address := serve(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Host = strings.TrimPrefix(site, "http://")
		r.Out.Header.Set("Via", name)
	}})
	return strings.TrimPrefix(address, "http://")
}

func TestBannedAndDeadProxiesCostNoTask(t *testing.T) {
	t.Parallel()
	site := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch via := r.Header.Get("Via"); {
		case via == "banned" || via == "" || r.URL.Path == "/p/1":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/robots.txt":
			crawltest.Writef(w, "User-agent: *\nDisallow: /p/2$")
		default:
			crawltest.Writef(w, "<h1>%s</h1>", r.URL.Path)
		}
	}))
	banned := newProxy(t, site, "banned")
	answers := []string{fmt.Sprintf(`{"data":[%q,"127.0.0.1:%s"]}`, banned, testenv.FreePort(t)), fmt.Sprintf(`{"data":[%q]}`, newProxy(t, site, "good"))}
	var calls atomic.Int64
	vendor := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		crawltest.Writef(w, "%s", answers[min(calls.Add(1)-1, 1)])
	}))
	p := newProject(t, site, titles+"retries = 0\ntasks.urls = 'SITE/p/{1..30}'\nproxies = { api = '"+vendor+"', each = 'data' }")
	said := p.run(0, "run s")
	testenv.Contains(t, said, "28 done, 1 skipped, 1 failed", `"proxy":"`+banned+`"`)
	testenv.Equal(t, []bool{strings.Contains(said, "host is down"), calls.Load() <= 6}, []bool{false, true})
}

func TestEachAccountKeepsItsCookiesAndProxy(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	logins := map[string]int{}
	proxies := map[string]map[string]bool{"ann": {}, "bo": {}}
	site := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		cookie, err := r.Cookie("user")
		switch user := r.PostFormValue("user"); {
		case user != "":
			logins[user]++
			if r.PostFormValue("password") == "secret-"+user && r.PostFormValue("shop") == "7" {
				http.SetCookie(w, &http.Cookie{Name: "user", Value: user})
				crawltest.Writef(w, "<a class=logout>")
			}
		case err == nil && strings.HasPrefix(r.URL.Path, "/p/"):
			proxies[cookie.Value][r.Header.Get("Via")] = true
			crawltest.Writef(w, "<h1>%s</h1>", r.URL.Path)
		}
	}))
	p := newProject(t, site, titles+fmt.Sprintf(`tasks.urls = 'SITE/p/{1..20}'
proxies = ['http://%s', 'http://%s', 'http://%s']
login = { url = 'SITE/login', expect = 'a.logout', form = { shop = '7' }, accounts = [
  { user = 'cy', password = 'wrong-one' }, { user = 'ann', password = 'secret-ann' }, { user = 'bo', password = 'secret-bo' },
] }`, newProxy(t, site, "1"), newProxy(t, site, "2"), newProxy(t, site, "3")))
	testenv.Contains(t, p.run(0, "run s"), "20 stored", `"account":"cy"`)
	testenv.Equal(t, []any{len(proxies["ann"]), len(proxies["bo"]), maps.Equal(proxies["ann"], proxies["bo"])}, []any{1, 1, false})
	p.run(0, "run s")
	testenv.Equal(t, logins, map[string]int{"ann": 2, "bo": 2, "cy": 1})
	testenv.Contains(t, p.problems(""), "account s/: The account cy is set aside")
	testenv.Equal(t, strings.Contains(p.run(0, "check --print"), "secret-ann"), false)
}
