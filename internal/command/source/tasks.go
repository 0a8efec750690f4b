// Package source reads a spider's first tasks from where its config says.
package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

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

	// Columns names the fields of every task. It is nil if only reading the source can tell.
	Columns []string

	// Upstream names the spider whose items are the rows. See From.
	Upstream string
	// IsQueue says that reading a task takes it out of the source.
	IsQueue bool
	// Hooks, if set, must subscribe to the spider's signals.
	Hooks *Hooks

	read    reader
	local   bool // it needs no server
	remote  bool // its URLs come from a site, so only those of Named hosts are trusted
	charset encoding.Encoding
	request rules.Request
	stamp   *template.Template
	match   *regexp.Regexp
}

// IsLocal reports whether the source is read without a server.
func (t *Tasks) IsLocal() bool { return t.local }

// Kinds are the keys that name a source. A `tasks` table has one of them.
var Kinds = []string{"urls", "file", "sitemap", "sql", "mongo", "api", "redis", "rabbitmq", "spider"}

// A reader adds every row to the sink. It returns nil only at the true end.
type reader func(ctx context.Context, to *sink) error

// Compile reads a spider's `tasks` table, but for its page. Charset is that of queries and forms.
func Compile(value strict.Value, charset encoding.Encoding) *Tasks {
	table := value.Table()
	t := &Tasks{charset: charset, request: rules.CompileRequest(table, charset)}
	switch kind := table.OneOf(Kinds...); kind {
	case "urls":
		t.read = t.compileURLs(table.Get(kind))
		t.local = true
		t.Columns = t.bareColumns()
	case "file":
		t.read = compileFile(table)
		t.local = true
	case "sitemap":
		t.read = t.compileSitemap(table.Get(kind))
		t.Columns = []string{"lastmod"}
		t.remote = true
	case "sql":
		t.read = t.compileSQL(table)
	case "mongo":
		t.read = compileMongo(table.Get(kind).Table())
	case "api":
		t.read = t.compileAPI(table.Get(kind).Table())
		t.remote = true
	case "redis":
		t.read = compileRedis(table.Get(kind).Table())
		t.IsQueue = true
	case "rabbitmq":
		t.read = compileRabbitMQ(table.Get(kind).Table())
		t.IsQueue = true
	case "spider":
		t.Upstream = table.Get(kind).Filled("")
		t.remote = true
		if t.Upstream == "" {
			table.Get(kind).Errorf("it must name a spider")
		}
	default:
		table.Errorf("it needs one of %s", strings.Join(Kinds, ", "))
	}
	if t.request.URL != nil {
		t.nameHostOf(table.Get("url"), t.request.URL)
	}
	if stamp := table.Get("stamp"); stamp.Exists() {
		t.stamp = stamp.Template()
		if len(t.stamp.Names()) == 0 {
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

// name adds the host of a URL to Named, and refuses a password in it. Unless
// complete is set, start is only the part of the URL before a placeholder, and its
// host counts only if a path or query follows.
func (t *Tasks) name(at strict.Value, start string, complete bool) {
	_, rest, _ := strings.Cut(start, "://")
	authority, _, hostEnded := strings.Cut(strings.ReplaceAll(rest, "?", "/"), "/")
	if strings.Contains(authority, "@") {
		at.Errorf(`a URL may not hold a password; send it as headers = { Authorization = "Basic ${TOKEN}" }`)
	}
	if !hostEnded && !complete {
		return
	}
	if url, err := spider.NormalizeURL(start); err == nil && !slices.Contains(t.Named, spider.Host(url)) {
		t.Named = append(t.Named, spider.Host(url))
	}
}

// nameHostOf is name for a template, whose host may come from a var.
func (t *Tasks) nameHostOf(at strict.Value, url *template.Template) {
	start, complete := url.Prefix()
	t.name(at, start, complete)
}

// neededColumns lists the columns without which no request can be made.
func (t *Tasks) neededColumns() []string {
	names := slices.Clone(t.request.Needs())
	// A request that reads no column would be the same for every row. So its one name is a column, whatever else could give it.
	if all := slices.Compact(slices.Clone(t.request.Names())); len(names) == 0 && len(all) == 1 && t.request.URL != nil {
		names = all
	}
	if t.request.URL == nil {
		names = append(names, "url")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// bareColumns returns the column that a row of one value fills, if any.
func (t *Tasks) bareColumns() []string {
	if needed := t.neededColumns(); len(needed) == 1 {
		return needed
	}
	return []string{}
}

// Start reads the whole source into the queue, as spider.Spider asks.
func (t *Tasks) Start(ctx context.Context, queue spider.Queue) error {
	s := &sink{Tasks: t, queue: queue, needed: t.neededColumns(), incidental: []string{"url", "lastmod"}, spelling: map[string]string{}}
	s.opened = template.Opened(ctx)
	if t.stamp != nil {
		s.incidental = append(s.incidental, t.stamp.Names()...)
	}
	for _, name := range slices.Concat(t.Mentioned, s.needed) {
		s.spelling[columnKey(name)] = name
	}
	return t.read(ctx, s)
}

// fatal returns an error that stops the batch, since reading again would not help.
func fatal(format string, args ...any) error {
	return fmt.Errorf("%w: %s", spider.ErrFatal, fmt.Sprintf(format, args...))
}

// isNamedHost reports whether the config names the host of a URL.
func (t *Tasks) isNamedHost(url string) bool {
	normalized, _ := spider.NormalizeURL(url) // a bad one fails in the queue
	return slices.ContainsFunc(t.Named, func(host string) bool { return fetch.SameSite(host, spider.Host(normalized)) })
}
