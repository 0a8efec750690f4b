// Package crawltest gives tests a loopback site to change, and short ways to
// crawl it with a config.
package crawltest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Site serves what a test sets, and 404 for the rest.
type Site struct {
	URL, Host string

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	hits     []Hit
}

// A Hit is a request that the site got. Those for robots.txt are left out.
type Hit struct {
	Method, URI, Body string
	Header            http.Header
	At                time.Time
}

// NewSite serves pages by their path until the test ends.
func NewSite(t testing.TB, pages map[string]string) *Site {
	s := &Site{handlers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	s.Host = strings.TrimPrefix(server.URL, "http://")
	for path, body := range pages {
		s.Set(path, body)
	}
	return s
}

// Handle serves a path, or with "*" every path that has no handler.
func (s *Site) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// Set serves a page, in which SITE stands for the site's URL.
func (s *Site) Set(path, body string) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		Writef(w, "%s", strings.ReplaceAll(body, "SITE", s.URL))
	})
}

// Fail answers a path with a status, and a body that would make an item.
func (s *Site) Fail(path string, status int) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		Writef(w, "<h1>A pretty error page</h1>")
	})
}

// Numbered serves <h1>N</h1> at every /p/N that has no handler.
func (s *Site) Numbered() *Site {
	s.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		if number, ok := strings.CutPrefix(r.URL.Path, "/p/"); ok {
			Writef(w, "<h1>%s</h1>", number)
		} else {
			http.NotFound(w, r)
		}
	})
	return s
}

// Writef writes to a client that may have gone.
func Writef(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	s.mu.Lock()
	handler := s.handlers[r.URL.Path]
	if r.URL.Path != "/robots.txt" {
		s.hits = append(s.hits, Hit{r.Method, r.RequestURI, string(body), r.Header, time.Now()})
		if handler == nil {
			handler = s.handlers["*"]
		}
	}
	s.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// Hits returns the requests so far.
func (s *Site) Hits() []Hit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hits[:len(s.hits):len(s.hits)]
}

// TakeURIs returns what was asked for, in order, and forgets it.
func (s *Site) TakeURIs() (uris []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, hit := range s.hits {
		uris = append(uris, hit.URI)
	}
	s.hits = nil
	return uris
}
