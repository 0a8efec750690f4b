package dashboard

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/spider"
)

//go:embed templates
var templateFiles embed.FS

const (
	// shownRunes is how much of a value a cell shows.
	shownRunes = 300
	// viewPatience lets a page say that the store is down, where a crawl would wait for it.
	viewPatience = 8 * time.Second
)

func (s *server) parseTemplates() *template.Template {
	return template.Must(template.Must(assets.Templates().Parse(report.Template)).Funcs(template.FuncMap{
		"spiderURL": spiderURL,
		"batchURL":  batchURL,
		"isWeb":     func(url string) bool { return strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://") },
		"when":      s.when,
		"ago":       humanize.Time,
		"percent":   func(part, whole int64) int64 { return 100 * part / max(1, whole) },
		"short":     s.short,
		"cell":      func(fields spider.Fields, name string) string { return s.short(spider.TextOf(fields.Get(name))) },
		"mask":      s.Config.Secrets.Mask,
	}).ParseFS(templateFiles, "templates/*.html"))
}

func spiderURL(name string) string { return "/spiders/" + url.PathEscape(name) }

func batchURL(name string, number int) string {
	return spiderURL(name) + "/batches/" + strconv.Itoa(number)
}

func (s *server) when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(s.Config.Zone).Format("2006-01-02 15:04")
}

func (s *server) short(text string) string {
	if runes := []rune(text); len(runes) > shownRunes {
		return string(runes[:shownRunes]) + "…"
	}
	return text
}

// A refusal is the asker's fault.
type refusal struct {
	error
	status int
}

// page serves a view, through its template or as JSON.
func page[V any](s *server, name string, view func(*http.Request) (V, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			ctx, cancel := context.WithTimeout(r.Context(), viewPatience)
			defer cancel()
			r = r.WithContext(ctx)
		}
		if v, err := view(r); err != nil {
			s.fail(w, r, err)
		} else {
			s.render(w, r, http.StatusOK, name, v)
		}
	}
}

func (s *server) render(w http.ResponseWriter, r *http.Request, status int, name string, view any) {
	var body bytes.Buffer
	var err error
	if isAPI(r) {
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(&body).Encode(view)
	} else {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		err = s.templates.ExecuteTemplate(&body, name, view)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the reader may have gone
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case isRefusal:
		status = refused.status
	case errors.Is(err, context.DeadlineExceeded):
		status, err = http.StatusServiceUnavailable, fmt.Errorf("the database did not answer within %s", viewPatience)
	case errors.Is(err, batch.ErrNoBatch):
		status = http.StatusNotFound
	case errors.As(err, new(*batch.StateError)):
		status = http.StatusConflict
	case errors.As(err, new(report.QueryError)):
		status = http.StatusBadRequest
	}
	s.render(w, r, status, "error", map[string]string{"error": s.Config.Secrets.Mask(err.Error())})
}
