package rules

import (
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

	method           string
	form             []formTemplate
	body             jsonTemplate
	priority         int
	priorityTemplate *template.Template // gives the priority instead
	charset          encoding.Encoding
	names, needs     []string
}

// A formTemplate is one entry of `form`.
type formTemplate struct {
	name  string
	value *template.Template
}

// A jsonTemplate gives a `body`, or a part of one.
type jsonTemplate func(template.Lookup) (spider.RawJSON, error)

// CompileRequest reads the request keys of a table.
func CompileRequest(t *strict.Table, charset encoding.Encoding) Request {
	r := Request{charset: charset}
	if url := t.Get("url"); url.Exists() {
		r.URL = r.addTemplate(url)
	}
	switch t.OneOf("form", "body") {
	case "form":
		r.form = []formTemplate{}
		for name, values := range t.Get("form").Table().Rest() {
			for _, value := range values.List() {
				r.form = append(r.form, formTemplate{name, r.addTemplate(value)})
			}
		}
	case "body":
		if body := t.Get("body"); !body.IsTable() && !body.IsList() {
			body.Errorf(`it must be a table, which is sent as JSON: body = { id = "{id}" }`)
		}
		r.body = r.compileJSON(t.Get("body"))
	}

	r.method = readMethod(t.Get("method"))
	if r.method == "" && r.hasBody() {
		r.method = "POST"
	}
	if priority := t.Get("priority"); priority.IsText() {
		r.priorityTemplate = r.addTemplate(priority)
	} else {
		r.priority = priority.Int(0, -math.MaxInt32, math.MaxInt32)
	}
	return r
}

// readMethod returns a method in upper case, or "" if none is set.
func readMethod(value strict.Value) string {
	known := []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"}
	method := strings.ToUpper(value.Text(""))
	if method != "" && !slices.Contains(known, method) {
		value.Errorf("%q is not known; %s", method, strict.Suggest(method, known))
	}
	return method
}

func (r *Request) hasBody() bool { return r.form != nil || r.body != nil }

// sets reports whether `form` gives a value for an input.
func (r *Request) sets(name string) bool {
	return slices.ContainsFunc(r.form, func(v formTemplate) bool { return v.name == name })
}

// Names lists the placeholders of all its templates.
func (r *Request) Names() []string { return r.names }

// Needs lists those of Names that are no var or day.
func (r *Request) Needs() []string { return r.needs }

// addTemplate compiles a template and adds its placeholders to Names.
func (r *Request) addTemplate(value strict.Value) *template.Template {
	t := compileTemplate(value)
	r.names = append(r.names, t.Names()...)
	r.needs = append(r.needs, t.Needs()...)
	return t
}

// compileJSON reads a value of any shape, in which each string is a template.
func (r *Request) compileJSON(value strict.Value) jsonTemplate {
	var members []jsonMember
	switch {
	case value.IsTable():
		for key, member := range value.Table().Rest() {
			prefix := string(spider.AppendJSON(nil, key)) + ":"
			members = append(members, jsonMember{prefix: prefix, value: r.compileJSON(member)})
		}
		return joinMembers("{", members, "}")
	case value.IsList():
		for _, element := range value.List() {
			members = append(members, jsonMember{value: r.compileJSON(element)})
		}
		return joinMembers("[", members, "]")
	default:
		return r.addTemplate(value).JSON
	}
}

// A jsonMember is an element of an array or, with its "key": as prefix, of an object.
type jsonMember struct {
	prefix string
	value  jsonTemplate
}

func joinMembers(opening string, members []jsonMember, closing string) jsonTemplate {
	return func(lookup template.Lookup) (spider.RawJSON, error) {
		texts := make([]string, len(members))
		for i, member := range members {
			value, err := member.value(lookup)
			if err != nil {
				return "", err
			}
			texts[i] = member.prefix + string(value)
		}
		return spider.RawJSON(opening + strings.Join(texts, ",") + closing), nil
	}
}

// Task fills the templates in. Its URL is url unless the request has its own.
// With an error, it returns as much of the task as it could make.
func (r *Request) Task(lookup template.Lookup, url string) (task spider.Task, err error) {
	task = spider.Task{URL: url, Method: r.method, Priority: r.priority}
	if r.URL != nil {
		if task.URL, err = r.URL.URL(lookup, r.charset); err != nil {
			return task, err
		}
	}
	task.URL = spider.EncodeQuery(task.URL, r.charset)
	if task.Priority, err = r.fillPriority(lookup); err != nil {
		return task, err
	}

	switch {
	case r.body != nil:
		var body spider.RawJSON
		body, err = r.body(lookup)
		task.Body = string(body)
		task.Header = map[string]string{"Content-Type": jsonType}
	case r.form != nil:
		var form []spider.FormValue
		form, err = r.fillForm(lookup)
		setForm(&task, form, func(text string) string { return spider.FormEscape(text, r.charset) })
	}
	return task, err
}

func (r *Request) fillPriority(lookup template.Lookup) (int, error) {
	if r.priorityTemplate == nil {
		return r.priority, nil
	}
	// A row without a priority has the default one.
	text, _ := r.priorityTemplate.Text(lookup)
	if strings.TrimSpace(text) == "" {
		return r.priority, nil
	}
	priority, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return int(priority), fmt.Errorf("the priority %q is not a whole number", text)
	}
	return int(priority), nil
}

// fillForm returns every field of the form. From the first error on, their values are empty.
func (r *Request) fillForm(lookup template.Lookup) (form []spider.FormValue, err error) {
	form = make([]spider.FormValue, len(r.form))
	for i, field := range r.form {
		form[i].Name = field.name
		if err == nil {
			form[i].Value, err = field.value.Text(lookup)
		}
	}
	return form, err
}
