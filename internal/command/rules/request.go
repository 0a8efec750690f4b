package rules

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// The content types that `form` and `body` are sent as.
const (
	formType = "application/x-www-form-urlencoded"
	jsonType = "application/json"
)

// A Request is the url, method, form, body and priority of a follow or of a
// task source.
type Request struct {
	URL *template.Template // nil if not set

	method   string
	form     []formValue
	body     jsonTemplate
	priority int
	ranked   *template.Template // gives the priority instead
	charset  encoding.Encoding
	names    []string
}

type formValue struct {
	name  string
	value *template.Template
}

type jsonTemplate func(template.Lookup) (spider.RawJSON, error)

// CompileRequest reads the request keys of a table.
func CompileRequest(t *strict.Table, charset encoding.Encoding) Request {
	r := Request{charset: charset}
	if url := t.Get("url"); url.Exists() {
		r.URL = r.template(url)
	}
	switch t.OneOf("form", "body") {
	case "form":
		r.form = []formValue{}
		for name, values := range t.Get("form").Table().Rest() {
			for _, value := range values.List() {
				r.form = append(r.form, formValue{name, r.template(value)})
			}
		}
	case "body":
		if body := t.Get("body"); !body.IsTable() && !body.IsList() {
			body.Errorf(`it must be a table, which is sent as JSON: body = { id = "{id}" }`)
		}
		r.body = r.jsonTemplate(t.Get("body"))
	}

	method := t.Get("method")
	if r.method = strings.ToUpper(method.Text("")); r.method == "" && r.hasBody() {
		r.method = "POST"
	}
	if methods := []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"}; r.method != "" && !slices.Contains(methods, r.method) {
		method.Errorf("%q is not known; %s", r.method, strict.Suggest(r.method, methods))
	}
	if priority := t.Get("priority"); priority.IsText() {
		r.ranked = r.template(priority)
	} else {
		r.priority = priority.Int(0, -math.MaxInt32, math.MaxInt32)
	}
	return r
}

func (r *Request) hasBody() bool { return r.form != nil || r.body != nil }

// Names lists the placeholders of all its templates.
func (r *Request) Names() []string { return r.names }

func (r *Request) template(value strict.Value) *template.Template {
	if !value.IsText() {
		return template.Constant(string(value.JSON()))
	}
	t := template.Parse(value.TemplateText(""))
	r.names = append(r.names, t.Names()...)
	return t
}

func (r *Request) jsonTemplate(value strict.Value) jsonTemplate {
	var keys []string
	var parts []jsonTemplate
	brackets := "[]"
	switch {
	case value.IsTable():
		brackets = "{}"
		for key, member := range value.Table().Rest() {
			keys, parts = append(keys, string(spider.AppendJSON(nil, key))+":"), append(parts, r.jsonTemplate(member))
		}
	case value.IsList():
		for _, element := range value.List() {
			keys, parts = append(keys, ""), append(parts, r.jsonTemplate(element))
		}
	default:
		return r.template(value).JSON
	}
	return func(lookup template.Lookup) (spider.RawJSON, error) {
		var members [][]byte
		for i, part := range parts {
			member, err := part(lookup)
			if err != nil {
				return "", err
			}
			members = append(members, []byte(keys[i]+string(member)))
		}
		return spider.RawJSON(brackets[:1] + string(bytes.Join(members, []byte(","))) + brackets[1:]), nil
	}
}

// Task fills the templates in. Its URL is url unless the request has its own.
func (r *Request) Task(lookup template.Lookup, url string) (task spider.Task, err error) {
	task = spider.Task{URL: url, Method: r.method, Priority: r.priority}
	if r.URL != nil {
		if task.URL, err = r.URL.URL(lookup, r.charset); err != nil {
			return task, err
		}
	}
	task.URL = spider.EncodeQuery(task.URL, r.charset)
	if r.ranked != nil {
		// A row without a priority has the default one.
		if text, _ := r.ranked.Text(lookup); strings.TrimSpace(text) != "" {
			priority, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
			if task.Priority = int(priority); err != nil {
				return task, fmt.Errorf("the priority %q is not a whole number", text)
			}
		}
	}

	if r.body != nil {
		body, err := r.body(lookup)
		task.Body, task.Header = string(body), map[string]string{"Content-Type": jsonType}
		return task, err
	}
	if r.form != nil {
		pairs := make([][2]string, len(r.form))
		for i, field := range r.form {
			if pairs[i][0] = field.name; err == nil {
				pairs[i][1], err = field.value.Text(lookup)
			}
		}
		submit(&task, pairs, func(text string) string { return spider.FormEscape(text, r.charset) })
	}
	return task, err
}

// submit puts a form in the task's body or, for a GET, in its query.
func submit(task *spider.Task, pairs [][2]string, escape func(string) string) {
	encoded := make([]string, len(pairs))
	for i, pair := range pairs {
		encoded[i] = escape(pair[0]) + "=" + escape(pair[1])
	}
	if form := strings.Join(encoded, "&"); task.Method == "GET" {
		task.URL = addQuery(task.URL, form)
	} else {
		task.Body, task.Header = form, map[string]string{"Content-Type": formType}
	}
}

func addQuery(url, query string) string {
	url, _, _ = strings.Cut(url, "#")
	if strings.Contains(url, "?") {
		return strings.TrimRight(url, "&") + "&" + query
	}
	return url + "?" + query
}
