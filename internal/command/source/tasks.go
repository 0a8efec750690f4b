// Package source reads a spider's first tasks from where its config says.
package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// Tasks turn the rows of one source into tasks.
type Tasks struct {
	// Page is the rule or callback of every task.
	Page string
	// Named lists the hosts that the config itself spells out.
	Named []string
	// Mentioned lists the field names that the spider's config uses. A column
	// that differs from one only in case or spacing takes its spelling.
	Mentioned []string

	// Upstream names the spider whose items are the rows. See From.
	Upstream string
	// Hooks, if set, must subscribe to the spider's signals.
	Hooks *Hooks

	read    reader
	local   bool // it needs no server
	remote  bool // its URLs are a site's word, not the user's
	request rules.Request
	stamp   *template.Template
	match   *regexp.Regexp
}

// A reader adds every row to the sink. It returns nil only at the true end.
type reader func(ctx context.Context, to *sink) error

// A row has fields, or a bare URL, or an error that makes it fail alone.
type row struct {
	where  string
	url    string
	fields spider.Fields
	err    error
}

// Compile reads a spider's `tasks` table, but for its page. Relative paths start
// at dir, and charset is that of queries and forms.
func Compile(value strict.Value, dir string, charset encoding.Encoding) *Tasks {
	table := value.Table()
	t := &Tasks{request: rules.CompileRequest(table, charset)}
	kinds := []string{"urls", "file", "sitemap", "sql", "mongo", "api", "redis", "spider"}
	switch kind := table.OneOf(kinds...); kind {
	case "urls":
		t.read, t.local = t.compileURLs(table.Get(kind)), true
	case "file":
		t.read, t.local = compileFile(table, dir), true
	case "sitemap":
		t.read, t.remote = t.compileSitemap(table.Get(kind)), true
	case "sql":
		t.read = t.compileSQL(table, dir)
	case "mongo":
		t.read = compileMongo(table.Get(kind).Table())
	case "api":
		t.read, t.remote = t.compileAPI(table.Get(kind).Table()), true
	case "redis":
		t.read = compileRedis(table.Get(kind).Table())
	case "spider":
		if t.Upstream, t.remote = table.Get(kind).Text(""), true; t.Upstream == "" {
			table.Get(kind).Errorf("it must name a spider")
		}
	default:
		table.Errorf("it needs one of %s", strings.Join(kinds, ", "))
	}
	if t.request.URL != nil {
		t.name(table.Get("url"), t.request.URL.Prefix(), len(t.request.URL.Names()) == 0)
	}
	if stamp := table.Get("stamp"); stamp.Exists() {
		if t.stamp = template.Parse(stamp.TemplateText("")); len(t.stamp.Names()) == 0 {
			stamp.Errorf(`it must read a column, as "{updated_at}" does`)
		}
	}
	if match := table.Get("match"); match.Exists() {
		var err error
		t.match, err = regexp.Compile(match.Text(""))
		match.Check(err)
	}
	return t
}

// name adds the host of a URL, or of its start if that has the whole host.
func (t *Tasks) name(at strict.Value, start string, complete bool) {
	_, rest, _ := strings.Cut(start, "://")
	authority, _, ended := strings.Cut(strings.ReplaceAll(rest, "?", "/"), "/")
	if strings.Contains(authority, "@") {
		at.Errorf(`a URL may not hold a password; send it as headers = { Authorization = "Basic ${TOKEN}" }`)
	}
	if url, err := spider.NormalizeURL(start); err == nil && (ended || complete) && !slices.Contains(t.Named, spider.Host(url)) {
		t.Named = append(t.Named, spider.Host(url))
	}
}

// needs lists the columns without which no request can be made.
func (t *Tasks) needs() []string {
	names := slices.Clone(t.request.Names())
	if t.request.URL == nil {
		names = append(names, "url")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Start is that of spider.Spider.
func (t *Tasks) Start(ctx context.Context, queue spider.Queue) error {
	s := &sink{Tasks: t, queue: queue, needed: t.needs(), incidental: []string{"url", "lastmod"}, spelling: map[string]string{}}
	if t.stamp != nil {
		s.incidental = append(s.incidental, t.stamp.Names()...)
	}
	for _, name := range slices.Concat(t.Mentioned, s.needed) {
		s.spelling[fold(name)] = name
	}
	return t.read(ctx, s)
}

// A sink takes the rows of one reading of a source.
type sink struct {
	*Tasks
	queue              spider.Queue
	needed, incidental []string
	spelling           map[string]string // by folded name
}

// fold makes "Product ID", "product-id" and "product_id" the same name.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n_-\u00a0\u3000\u200b\ufeff", r)
	}), "_")
}

// spell returns the config's spelling of a column, or else the column.
func (s *sink) spell(column string) string {
	if name, ok := s.spelling[fold(column)]; ok {
		return name
	}
	return column
}

// require refuses a source whose columns cannot fill the request in.
func (s *sink) require(columns []string, names []string) error {
	for _, name := range names {
		if !slices.Contains(columns, name) {
			return fatal("there is no column %q (the columns are %s); rename one, or set url to a template that reads one, such as \"{%s}\"",
				name, strings.Join(columns, ", "), append(columns, "link")[0])
		}
	}
	return nil
}

func fatal(format string, args ...any) error {
	return fmt.Errorf("%w: %s", spider.ErrFatal, fmt.Sprintf(format, args...))
}

// addJSON takes an object as a row, and any other value as the one column that
// the request needs.
func (s *sink) addJSON(where string, value gjson.Result) error {
	if !value.IsObject() {
		return s.addValue(where, value)
	}
	var fields spider.Builder
	for name, member := range spider.Fields(value.Raw).All() {
		if spelled := s.spell(name); spelled != name && !spider.Fields(value.Raw).Get(spelled).Exists() {
			name = spelled
		}
		fields.Add(name, member)
	}
	return s.add(row{where: where, fields: fields.Fields()})
}

func (s *sink) addValue(where string, value gjson.Result) error {
	if len(s.needed) == 1 && s.needed[0] != "url" {
		return s.add(row{where: where, fields: spider.NewFields(s.needed[0], value)})
	}
	return s.add(row{where: where, url: spider.TextOf(value)})
}

func (s *sink) addBare(where, text string) error {
	return s.addValue(where, template.Value(text))
}

// addLine takes a line that is a JSON object or a bare value.
func (s *sink) addLine(where, line string) error {
	if !strings.HasPrefix(line, "{") && !strings.HasPrefix(line, `"`) {
		return s.addBare(where, line)
	}
	if !json.Valid([]byte(line)) {
		return s.add(row{where: where, url: line, err: errors.New("it is not valid JSON")})
	}
	return s.addJSON(where, gjson.Parse(line))
}

func (s *sink) add(r row) error {
	known := template.In("", r.fields)
	lookup := func(name string) gjson.Result {
		value := known(name)
		if name == "url" && !value.Exists() && r.url != "" {
			return template.Value(r.url)
		}
		if value.Raw == `""` && s.request.URL != nil && slices.Contains(s.request.URL.Names(), name) {
			return gjson.Result{}
		}
		return value
	}
	url := r.url
	if url == "" || !r.fields.Empty() {
		url = spider.TextOf(lookup("url"))
	}
	task, err := s.request.Task(lookup, url)
	if err == nil && strings.TrimSpace(task.URL) == "" {
		err = &template.MissingError{Name: "url"}
	}
	task.Page, task.Fields, task.Row, task.Incidental = s.Page, r.fields, r.where, s.incidental
	if err = cmp.Or(r.err, err); err != nil {
		task.Invalid = err.Error()
	} else if s.match != nil && !s.match.MatchString(task.URL) {
		return nil
	}
	if s.stamp != nil {
		task.Stamp, _ = s.stamp.Text(lookup) // a row without one is always fetched
	}
	task.Untrusted = s.remote && !s.names(task.URL)
	return s.queue.Add(task)
}

// names reports whether the config names the host of a URL.
func (t *Tasks) names(url string) bool {
	normalized, _ := spider.NormalizeURL(url) // a bad one fails in the queue
	return slices.ContainsFunc(t.Named, func(host string) bool { return fetch.SameSite(host, spider.Host(normalized)) })
}
