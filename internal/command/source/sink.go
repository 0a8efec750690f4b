package source

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

var errNotJSON = errors.New("it is not valid JSON")

// A row has fields, or a bare URL, or an error that makes it fail alone.
type row struct {
	where  string // for messages: "ids.csv row 7"
	url    string
	fields spider.Fields
	err    error
}

// A sink makes a task of each row that a reader gives it, and queues that.
type sink struct {
	*Tasks
	queue      spider.Queue
	opened     time.Time         // of the batch
	needed     []string          // the columns that the request reads
	incidental []string          // the columns that do not identify a task
	spelling   map[string]string // the config's names, by columnKey
}

// needsOnlyURL reports whether a bare URL is enough for a task.
func (s *sink) needsOnlyURL() bool { return slices.Equal(s.needed, []string{"url"}) }

// columnKey makes "Product ID", "product-id" and "product_id" the same name.
func columnKey(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n_-\u00a0\u3000\u200b\ufeff", r)
	}), "_")
}

// configSpelling returns the config's spelling of a column, or else the column.
func (s *sink) configSpelling(column string) string {
	if name, ok := s.spelling[columnKey(column)]; ok {
		return name
	}
	return column
}

// requireColumns refuses a source whose columns cannot fill the request in.
func (s *sink) requireColumns(columns, names []string) error {
	for _, name := range names {
		if !slices.Contains(columns, name) {
			return fatal("there is no column %q (the columns are %s); rename one, or set url to a template that reads one, such as \"{%s}\"",
				name, strings.Join(columns, ", "), append(columns, "link")[0])
		}
	}
	return nil
}

// addJSON takes an object as a row, and any other value as the one column that
// the request needs.
func (s *sink) addJSON(where string, value gjson.Result) error {
	if !value.IsObject() {
		return s.addValue(where, value)
	}
	return s.add(row{where: where, fields: s.fieldsOfJSON(value)})
}

// fieldsOfJSON returns the members of an object, with their names as the config spells them.
func (s *sink) fieldsOfJSON(value gjson.Result) spider.Fields {
	var fields spider.Builder
	for name, member := range spider.Fields(value.Raw).All() {
		if spelled := s.configSpelling(name); spelled != name && !spider.Fields(value.Raw).Get(spelled).Exists() {
			name = spelled
		}
		fields.Add(name, member)
	}
	return fields.Fields()
}

// addValue adds a row that is one value. It fills the request's only placeholder,
// or else is the URL.
func (s *sink) addValue(where string, value gjson.Result) error {
	if len(s.needed) == 1 && s.needed[0] != "url" {
		return s.add(row{where: where, fields: spider.NewFields(s.needed[0], value)})
	}
	return s.add(row{where: where, url: spider.TextOf(value)})
}

// addText is addValue for a string.
func (s *sink) addText(where, text string) error {
	return s.addValue(where, template.Value(text))
}

// addLine takes a line that is a JSON object or a bare value.
func (s *sink) addLine(where, line string) error {
	if !strings.HasPrefix(line, "{") && !strings.HasPrefix(line, `"`) {
		return s.addText(where, line)
	}
	if !json.Valid([]byte(line)) {
		return s.add(row{where: where, url: line, err: errNotJSON})
	}
	return s.addJSON(where, gjson.Parse(line))
}

// add queues the task of a row, unless `match` leaves it out. A bad row becomes
// an invalid task, which fails alone.
func (s *sink) add(r row) error {
	inRow := template.Lookup(func(name string) gjson.Result { return s.valueIn(r, name) })
	lookup := inRow.On(func() time.Time { return s.opened })
	url := r.url
	if url == "" || !r.fields.Empty() {
		url = spider.TextOf(lookup("url"))
	}
	task, err := s.request.Task(lookup, url)
	task.Page = s.Page
	task.Fields = r.fields
	task.Row = r.where
	task.Incidental = s.incidental
	switch {
	case r.err != nil:
		task.Invalid = r.err.Error()
	case err != nil:
		task.Invalid = err.Error()
	case strings.TrimSpace(task.URL) == "":
		task.Invalid = (&template.MissingError{Name: "url"}).Error()
	case s.match != nil && !s.match.MatchString(task.URL):
		return nil
	}
	if s.stamp != nil {
		task.Stamp, _ = s.stamp.Text(lookup) // a row without one is always fetched
	}
	task.Untrusted = s.remote && !s.isNamedHost(task.URL)
	return s.queue.Add(task)
}

// valueIn gives templates a row's fields, and its bare URL as {url}. An empty
// cell counts as missing if the URL's template reads it.
func (s *sink) valueIn(r row, name string) gjson.Result {
	value := template.In("", r.fields)(name)
	if name == "url" && !value.Exists() && r.url != "" {
		return template.Value(r.url)
	}
	isInURL := s.request.URL != nil && slices.Contains(s.request.URL.Names(), name)
	if isInURL && value.Raw == `""` {
		return gjson.Result{}
	}
	return value
}
