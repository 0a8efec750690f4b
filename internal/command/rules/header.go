package rules

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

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
	values := p.page.Header.Values(q.header)
	if q.rel != "" {
		values = linksWithRel(strings.Join(values, ","), q.rel)
	}
	return func(from spider.Node, yield func(spider.Node) bool) {
		for _, value := range values {
			if !yield(from.HoldingJSON(spider.RawJSON(spider.AppendJSON(nil, value)))) {
				return
			}
		}
	}
}

// The grammar of the Link header is that of RFC 8288.
var (
	linkValue     = regexp.MustCompile(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",<])*)`)
	linkParameter = regexp.MustCompile(`;\s*([^\s=;]+)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;]*))?`)
)

// linksWithRel returns the targets in a Link header that have a relation type.
func linksWithRel(header, rel string) (targets []string) {
	for _, link := range linkValue.FindAllStringSubmatch(header, -1) {
		for _, parameter := range linkParameter.FindAllStringSubmatch(link[2], -1) {
			if !strings.EqualFold(parameter[1], "rel") {
				continue
			}
			types := strings.Fields(strings.Trim(parameter[2], `"' `))
			if slices.ContainsFunc(types, func(name string) bool { return strings.EqualFold(name, rel) }) {
				targets = append(targets, link[1])
			}
			break // only the first rel counts
		}
	}
	return targets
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
