package dashboard

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

//go:embed templates
var templateFiles embed.FS

const (
	// shownRunes is how much of a value a cell shows.
	shownRunes = 300
	// viewTimeout lets a page say that the store is down, where a crawl would wait for it.
	viewTimeout = 20 * time.Second
)

func (s *server) parseTemplates() *template.Template {
	functions := template.FuncMap{
		"spiderURL":   spiderURL,
		"batchURL":    batchURL,
		"isWeb":       func(url string) bool { return strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://") },
		"when":        s.formatTime,
		"ago":         humanize.Time,
		"percent":     func(part, whole int64) int64 { return 100 * part / max(1, whole) },
		"short":       truncate,
		"cell":        func(fields spider.Fields, name string) string { return truncate(spider.TextOf(fields.Get(name))) },
		"itemURL":     itemURL,
		"changedPart": changedPart,
		"join":        strings.Join,
		"choices": func() map[string][]string {
			owners, tags := problem.Choices(s.Config)
			return map[string][]string{"Owners": owners, "Tags": tags}
		},
		"spiderNames": s.Config.SpiderNames,
		"options":     func(names []string, chosen string) any { return map[string]any{"Names": names, "Chosen": chosen} },
		"mask":        s.Config.Secrets.Mask,
	}
	shared := template.Must(assets.Templates().Parse(report.Template))
	return template.Must(shared.Funcs(functions).ParseFS(templateFiles, "templates/*.html"))
}

func spiderURL(name string) string { return "/spiders/" + url.PathEscape(name) }

func batchURL(name string, number int) string {
	return spiderURL(name) + "/batches/" + strconv.Itoa(number)
}

func itemURL(name, source, kind, key string) string {
	return spiderURL(name) + "/item?" + url.Values{"source": {source}, "kind": {kind}, "key": {key}}.Encode()
}

// changedPart cuts two long values down to where they differ, with some text around that.
func changedPart(change state.FieldChange) state.FieldChange {
	const context = 40
	before := []rune(change.Before)
	after := []rune(change.After)
	shortest := min(len(before), len(after))
	start := 0
	for start < shortest && before[start] == after[start] {
		start++
	}
	end := 0
	for end < shortest-start && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	cut := func(value []rune) string {
		from := max(0, start-context)
		to := len(value) - max(0, end-context)
		text := truncate(string(value[from:to]))
		if from > 0 {
			text = "…" + text
		}
		if to < len(value) {
			text = strings.TrimSuffix(text, "…") + "…"
		}
		return text
	}
	return state.FieldChange{Name: change.Name, Before: cut(before), After: cut(after)}
}

func (s *server) formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(s.Config.Zone).Format("2006-01-02 15:04 MST")
}

func truncate(text string) string {
	if runes := []rune(text); len(runes) > shownRunes {
		return string(runes[:shownRunes]) + "…"
	}
	return text
}

// page serves a view, through its template or as JSON.
func page[V any](s *server, name string, view func(*http.Request) (V, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			ctx, cancel := context.WithTimeout(r.Context(), viewTimeout)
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

// render writes a view as JSON for the API, or else through the named template.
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
