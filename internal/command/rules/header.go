package rules

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/recrawl/recrawl/internal/base/linkheader"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// compileHeader reads a selector's `header` and `rel`.
func (q *query) compileHeader(t *strict.Table) {
	q.header = headerName(t.Get("header").Text(""), t.Get("header"))
	q.fromPage = true
	q.text = fmt.Sprintf("header '%s'", q.header)
	if rel := t.Get("rel"); rel.Exists() {
		if q.header != "Link" {
			rel.Errorf(`it needs header = "Link" beside it`)
		}
		q.setRel(rel.Text(""))
	}
}

// setRel makes a query of the Link header give the URLs that have this relation.
func (q *query) setRel(rel string) {
	q.rel = rel
	q.text += fmt.Sprintf(" with rel '%s'", rel)
}

func headerName(name string, at strict.Value) string {
	if !httpguts.ValidHeaderFieldName(name) {
		at.Errorf("%q is not the name of a header", name)
	}
	return http.CanonicalHeaderKey(name)
}

// headerSelector matches each line of the query's header, or with rel each such link.
func (q *query) headerSelector(p *pageParser) spider.Selector {
	p.readsHeader = true
	p.lacksCookie = p.lacksCookie || q.header == "Set-Cookie" && !p.page.KeptAt.IsZero()
	values := p.page.Header.Values(q.header)
	if q.rel != "" {
		values = linkheader.Targets(values, q.rel)
	}
	return func(from spider.Node, yield func(spider.Node) bool) {
		for _, value := range values {
			if !yield(from.HoldingJSON(spider.RawJSON(spider.AppendJSON(nil, value)))) {
				return
			}
		}
	}
}

// whyNoHeader explains a query of a header that had no match.
func (q *query) whyNoHeader(p *pageParser) string {
	lines := p.page.Header.Values(q.header)
	if len(lines) == 0 {
		return fmt.Sprintf("the answer has no header '%s'", q.header)
	}
	// The value of a header such as Set-Cookie must not reach a summary.
	if secret.Sensitive(q.header) {
		return q.text + " matched nothing"
	}
	return fmt.Sprintf("%s matched nothing in %q", q.text, excerpt(strings.Join(lines, ", ")))
}

// headerTemplates are the `headers` of a follow, by name.
type headerTemplates map[string]*template.Template

func compileHeaderTemplates(value strict.Value) headerTemplates {
	headers := headerTemplates{}
	for name, text := range value.Table().Rest() {
		filled := compileTemplate(text)
		// A task is stored with its headers, and may go to any host that a page names.
		if secret.Sensitive(name) && len(filled.Needs()) == 0 {
			text.Errorf("a credential would be stored with each link; put it in the spider's headers")
		}
		headers[headerName(name, text)] = filled
	}
	return headers
}

// addTo fills the headers in. A control character becomes a space, so no value can start another header.
func (headers headerTemplates) addTo(task *spider.Task, lookup template.Lookup) error {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		text, err := headers[name].Text(lookup)
		if err != nil {
			return err
		}
		if task.Header == nil {
			task.Header = map[string]string{}
		}
		task.Header[name] = strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	}
	return nil
}
