package dashboard

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/recrawl/recrawl/internal/command/config"
)

const (
	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxRequestBytes = 1 << 20
)

// guard refuses cross-origin requests, and those without the token. On loopback it
// also refuses any Host but loopback's own names, which stops DNS rebinding.
func (s *server) guard(next http.Handler, address net.Addr) http.Handler {
	hostOf := func(address string) string { return (&url.URL{Host: address}).Hostname() }
	onLoopback := config.IsLoopback(hostOf(address.String()))
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxRequestBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case r.URL.Path == "/healthz":
			_, _ = w.Write([]byte("ok\n"))
		case onLoopback && !config.IsLoopback(hostOf(r.Host)):
			http.Error(w, "Ask for this page as localhost or 127.0.0.1.", http.StatusForbidden)
		case !s.hasToken(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="recrawl", charset="UTF-8"`)
			http.Error(w, "Give the config's token: as the password, under any user name, or as a Bearer token.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// hasToken reports whether a request gives the config's token, as a Basic password or a
// Bearer token. Every request passes if the config has none.
func (s *server) hasToken(r *http.Request) bool {
	_, given, isBasic := r.BasicAuth()
	if !isBasic {
		_, given, _ = strings.Cut(r.Header.Get("Authorization"), " ")
	}
	return s.Config.Token == "" || subtle.ConstantTimeCompare([]byte(given), []byte(s.Config.Token)) == 1
}
