// Package shop is a small made-up bookshop, for the demo, the examples and tests.
package shop

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html/template"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	perPage  = 20
	lastWeek = 100
	// RedesignWeek is when the books' pages get other markup.
	RedesignWeek = 3

	// The one account of the shop.
	user     = "reader"
	password = "open-sesame"
)

//go:embed pages.html
var pagesSource string

var pages = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pagesSource)) })

// A Shop is an http.Handler.
type Shop struct {
	*http.ServeMux
	week     atomic.Int64
	apiCalls atomic.Int64
	// token is the login form's hidden input, and session the cookie that it earns.
	token, session string
}

// New returns a shop in its first week.
func New() *Shop {
	s := &Shop{ServeMux: http.NewServeMux(), token: rand.Text(), session: rand.Text()}
	s.SetWeek(1)
	s.Handle("GET /{$}", http.RedirectHandler("/list/1", http.StatusFound))
	s.HandleFunc("GET /robots.txt", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "User-agent: *\nDisallow: /cart\nSitemap: http://%s/sitemap.xml\n", r.Host)
	})
	s.HandleFunc("GET /sitemap.xml", s.sitemap)
	s.HandleFunc("GET /list/{n}", s.list)
	s.HandleFunc("GET /book/{n}", s.bookPage("book"))
	s.HandleFunc("GET /book/{n}/reviews", s.bookPage("reviews"))
	s.HandleFunc("POST /api/search", s.search)
	s.HandleFunc("GET /api/new", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, s.page(1)) })
	s.HandleFunc("GET /app", func(w http.ResponseWriter, r *http.Request) { render(w, r, "app", nil) })
	s.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { render(w, r, "login", s.token) })
	s.HandleFunc("POST /session", s.logIn)
	s.HandleFunc("GET /members", s.members)
	s.HandleFunc("GET /notices/{n}", s.noticeList)
	s.HandleFunc("GET /notice/{n}", s.noticePage)
	s.HandleFunc("GET /attachment/{n}", attachment)
	s.HandleFunc("POST /week/{n}", func(_ http.ResponseWriter, r *http.Request) { s.SetWeek(min(max(pathNumber(r), 1), lastWeek)) })
	return s
}

// SetWeek changes what is on sale. Weeks count from 1.
func (s *Shop) SetWeek(week int) { s.week.Store(int64(week)) }

// pathNumber returns the {n} of a request's path, or 0, which no page or book has.
func pathNumber(r *http.Request) int {
	n, _ := strconv.Atoi(r.PathValue("n"))
	return n
}

// page returns the books on one page of the list, counted from 1.
func (s *Shop) page(n int) []Book {
	books := catalogue(int(s.week.Load()))
	if n < 1 || n > len(books) {
		return []Book{}
	}
	start := min((n-1)*perPage, len(books))
	end := min(start+perPage, len(books))
	return books[start:end]
}

// render answers with an ETag, and 304 where that matches.
func render(w http.ResponseWriter, r *http.Request, name string, data any) {
	var page bytes.Buffer
	if err := pages().ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(page.Bytes())))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(page.Bytes()))
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client may have gone
}

func (s *Shop) list(w http.ResponseWriter, r *http.Request) {
	number := pathNumber(r)
	books := s.page(number)
	if len(books) == 0 {
		http.NotFound(w, r)
		return
	}
	next := 0
	if len(s.page(number+1)) > 0 {
		next = number + 1
	}
	render(w, r, "list", map[string]any{"Books": books, "Next": next})
}

func (s *Shop) bookPage(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		week := int(s.week.Load())
		b, ok := book(pathNumber(r), week)
		switch {
		case !ok:
			http.NotFound(w, r)
		case name == "book" && week >= RedesignWeek:
			render(w, r, "new book", offerOf(b, week))
		default:
			render(w, r, name, b)
		}
	}
}

func (s *Shop) sitemap(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/xml")
	_, _ = fmt.Fprint(w, `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`)
	for _, b := range catalogue(int(s.week.Load())) {
		_, _ = fmt.Fprintf(w, "<url><loc>http://%s/book/%d</loc></url>", template.HTMLEscapeString(r.Host), b.ID)
	}
	_, _ = fmt.Fprint(w, "</urlset>")
}

// search refuses every third call inside a 200, as many APIs do.
func (s *Shop) search(w http.ResponseWriter, r *http.Request) {
	var query struct{ Page int }
	if err := json.NewDecoder(r.Body).Decode(&query); err != nil {
		writeJSON(w, map[string]any{"code": 400, "message": "send JSON"})
		return
	}
	calls := s.apiCalls.Add(1)
	if calls%3 == 0 {
		writeJSON(w, map[string]any{"code": 429, "message": "请求过于频繁"})
		return
	}
	writeJSON(w, map[string]any{"code": 0, "data": map[string]any{"books": s.page(query.Page)}})
}

func (s *Shop) logIn(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("token") != s.token || r.PostFormValue("user") != user || r.PostFormValue("password") != password {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: "session", Value: s.session, Path: "/", HttpOnly: true})
	http.Redirect(w, r, "/members", http.StatusSeeOther)
}

func (s *Shop) members(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie("session"); err != nil || cookie.Value != s.session {
		http.Redirect(w, r, "/login", http.StatusFound)
		return
	}
	render(w, r, "members", s.page(1))
}
