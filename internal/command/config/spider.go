package config

import (
	"crypto/tls"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/spider"
)

const (
	maxConcurrency = 10_000
	maxBodyLimit   = 512 << 20
	maxRetries     = 1000
	// The bounds of rate, in requests a second. The least is about one a day.
	minRate = 0.00001
	maxRate = 1_000_000
)

// A Spider is one table under [spiders].
type Spider struct {
	Name  string
	Owner string
	Tags  []string
	// RenamedFrom is the name under which the spider's earlier batches may be stored.
	RenamedFrom string
	// Job has every setting, but neither its Spider nor its extensions.
	Job *batch.Job

	Rules  *rules.Rules // without pages if Plugin is set
	Plugin string
	Tasks  *source.Tasks // nil if the plugin gives them
	Login  *rules.Login

	// Vars are the values of `vars`, with those of WithVars.
	Vars spider.Fields
	// Settings is the spider's table with all that it inherits. Each value in it knows its Origin.
	// Read it through Unread.
	Settings strict.Value

	charset    encoding.Encoding
	isLearning bool
	// secrets are those of its settings, by name.
	secrets map[string]string
	// placeholders are the names that its templates read and only a task's fields can give.
	placeholders []strict.Placeholder
}

// readSpider reads a spider's table, with all that it inherits, into s.
func (c *Config) readSpider(s *Spider, t *strict.Table) {
	t.Check(sqlite.CheckName(s.Name))
	s.Owner = t.Get("owner").Text("")
	s.Tags = t.Get("tags").Texts()
	s.RenamedFrom = t.Get("renamed_from").Text("")
	job := s.Job
	job.Source = t.Get("source").Template().String()
	job.Vars = s.Vars
	job.Key = t.Get("key").Texts()
	c.readCalendar(job, t)
	c.readFetching(job, t)
	s.readEncoding(t.Get("encoding"))
	readChecks(&job.Checks, t.Get("checks"))
	job.MaxDepth = t.Get("max_depth").Int(0, 1, math.MaxInt32)
	job.MaxPages = int64(t.Get("max_pages").Int(0, 1, math.MaxInt))
	job.MaxDuration = t.Get("max_duration").Duration(0, time.Millisecond)
	job.Incremental = t.Get("mode").Choice("full", "full", "incremental") == "incremental"
	job.Keep = t.Get("keep").Int(0, 1, math.MaxInt32)
	job.DiscardPages = !t.Get("keep_pages").Bool(true) || c.KeepPages == 0

	c.readPagesOrPlugin(s, t)
	if tasks := t.Get("tasks"); tasks.Exists() {
		s.Tasks = source.Compile(tasks, s.charset)
		s.Tasks.Page = s.firstRule(tasks.Table().Get("page"))
		job.NamedHosts = slices.Clone(s.Tasks.Named)
		job.SourceID = fmt.Sprintf("%x", xxh3.HashString(string(tasks.Unread().JSON())+string(s.Vars)+s.Tasks.Page))
		job.LocalSource = s.Tasks.IsLocal()
		job.FromQueue = s.Tasks.IsQueue
		job.MarksDone = s.Tasks.Hooks.MarksDone()
	} else if !t.Get("plugin").Exists() {
		t.Errorf(`it needs its first tasks, as urls = ["https://…"] under [%s.tasks]`, t.Path)
	}
	if login := t.Get("login"); login.Exists() {
		s.Login = s.Rules.CompileLogin(login, job.AllowHosts)
		job.NamedHosts = append(job.NamedHosts, spider.Host(s.Login.URL))
		job.Accounts = s.Login.Accounts
	}
}

// readPagesOrPlugin reads what parses the spider's pages.
func (c *Config) readPagesOrPlugin(s *Spider, t *strict.Table) {
	pages := t.Get("pages")
	if s.isLearning {
		pages = pages.Unread()
	}
	s.Rules = rules.Compile(pages, c.Zone, s.charset)
	if t.OneOf("pages", "plugin") == "plugin" {
		s.Plugin = t.Get("plugin").Text("")
		if c.Plugin(s.Plugin) == nil || s.Plugin == StatsPlugin {
			afterStats := c.PluginNames()[1:]
			s.Plugin = t.Get("plugin").Choice("", afterStats...)
		}
		return
	}
	s.Job.Checks.NullsKept = true
	s.Rules.CheckUntil(s.Job.Incremental)
	switch {
	case s.isLearning:
	case len(s.Rules.Names()) == 0:
		t.Errorf("it needs page rules, as [%s.pages.NAME.fields], or a plugin; `recrawl learn` writes a rule", t.Path)
	case c.itemsComeFromRules(s):
		s.Rules.CheckKeys(t.Get("key"), pages)
	}
}

// firstRule reads the name of the rule for the first tasks. While learning, that rule may not exist yet.
func (s *Spider) firstRule(value strict.Value) string {
	if s.isLearning && value.Exists() {
		return value.Text("")
	}
	if s.isLearning {
		value = value.Unread()
	}
	return s.Rules.Page(value)
}

func (s *Spider) readEncoding(value strict.Value) {
	s.Job.Encoding = value.Text("")
	if s.Job.Encoding != "" {
		var err error
		s.charset, err = spider.LookupEncoding(s.Job.Encoding)
		value.Check(err)
	}
}

func (c *Config) readCalendar(job *batch.Job, t *strict.Table) {
	if schedule := t.Get("schedule"); schedule.Exists() {
		var err error
		job.Schedule, err = batch.ParseSchedule(schedule.Text("@weekly"), c.Zone)
		schedule.Check(err)
	}
	job.Zone = c.Zone
	job.SkipOverlap = t.Get("overlap").Choice("queue", "queue", "skip") == "skip"
	job.CatchUp = t.Get("catch_up").Bool(job.CatchUp)
}

// readFetching reads the settings that say how requests are made.
func (c *Config) readFetching(job *batch.Job, t *strict.Table) {
	job.Concurrency = t.Get("concurrency").Int(job.Concurrency, 1, maxConcurrency)
	job.StrictConcurrency = t.Get("concurrency").Exists()
	readLimits(&job.Limits, t)
	job.Timeout = t.Get("timeout").Duration(job.Timeout, time.Millisecond)
	job.Retries = t.Get("retries").Int(job.Retries, 0, maxRetries)
	job.RetryDelay = t.Get("retry_delay").Duration(job.RetryDelay, 0)
	job.GiveUpAfter = t.Get("give_up_after").Duration(job.GiveUpAfter, time.Millisecond)
	job.MaxBody = int64(t.Get("max_body").Size(int(job.MaxBody), maxBodyLimit))
	job.IgnoreRobots = !t.Get("robots").Bool(true)
	job.Headers = readHeaders(t.Get("headers"))
	job.TLS = c.readTLS(t.Get("tls").Table())
	readProxies(job, t.Get("proxies"))
	for _, value := range t.Get("retry_statuses").List() {
		job.RetryStatuses = append(job.RetryStatuses, value.Int(0, 400, 999))
	}
	job.Files = c.FileStorage
	job.MaxFile = int64(t.Get("max_file").Size(engine.DefaultMaxFile, 1<<40))
	for _, value := range t.Get("allow_hosts").List() {
		host, err := fetch.NormalizeHost(value.Filled("*"))
		value.Check(err)
		job.AllowHosts = append(job.AllowHosts, host)
	}
	job.Hosts = c.readHosts(t.Get("hosts").Table())
}

// readProxies takes a list, or a table that names a vendor's API.
func readProxies(job *batch.Job, value strict.Value) {
	if !value.IsTable() {
		for _, proxy := range value.List() {
			job.Proxies = append(job.Proxies, proxy.Filled(""))
			proxy.Check(fetch.CheckProxy(proxy.Filled("")))
		}
		return
	}
	t := value.Table()
	job.ProxyVendor = fetch.Vendor{
		URL: t.Require("api").Filled(""), Each: t.Get("each").Text(""), TTL: t.Get("ttl").Duration(5*time.Minute, time.Second),
		Scheme: t.Get("scheme").Choice("http", "http", "https", "socks5", "socks5h"),
		User:   t.Get("user").Filled(""), Password: t.Get("password").Filled(""),
	}
	if _, err := spider.NormalizeURL(job.ProxyVendor.URL); err != nil && t.Get("api").Exists() {
		t.Get("api").Errorf("it must be an http or https URL")
	}
}

// readHosts reads the headers, TLS settings and limits of single hosts.
func (c *Config) readHosts(t *strict.Table) map[string]batch.Host {
	hosts := map[string]batch.Host{}
	for name, value := range t.Rest() {
		host, err := fetch.NormalizeHost(value.Scope().FillVars(name))
		value.Check(err)
		if err == nil && strings.Contains(host, "*") {
			value.Errorf("it must be one host, without *")
		}
		own := batch.Host{Headers: readHeaders(value.Table().Get("headers"))}
		own.TLS = c.readTLS(value.Table().Get("tls").Table())
		readLimits(&own.Limits, value.Table())
		hosts[host] = own
	}
	return hosts
}

var tlsVersions = map[string]uint16{"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

func (c *Config) readTLS(t *strict.Table) (settings batch.TLS) {
	settings.MinVersion = tlsVersions[t.Get("min_version").Choice("", slices.Sorted(maps.Keys(tlsVersions))...)]
	if ca := t.Get("ca"); ca.Exists() {
		settings.CAFile = ca.Absolute(ca.Filled(""))
		ca.Check(settings.Check())
	}
	return settings
}

func readLimits(limits *batch.Limits, t *strict.Table) {
	limits.PerHost = t.Get("per_host").Int(limits.PerHost, 1, maxConcurrency)
	limits.Rate = t.Get("rate").Float(limits.Rate, minRate, maxRate)
	limits.Burst = t.Get("burst").Int(limits.Burst, 1, maxConcurrency)
}

func readHeaders(value strict.Value) map[string]string {
	headers := map[string]string{}
	for name, value := range value.Table().Rest() {
		headers[name] = strings.TrimSpace(value.Filled(""))
		if !httpguts.ValidHeaderFieldName(name) {
			value.Errorf("it is not the name of a header")
		} else if !httpguts.ValidHeaderFieldValue(headers[name]) {
			value.Errorf("a header cannot hold a line break or control character")
		}
	}
	return headers
}

// readChecks takes a table of thresholds, or false for thresholds that every batch passes.
func readChecks(checks *batch.Checks, value strict.Value) {
	if value.Exists() && !value.IsTable() {
		if !value.Bool(true) {
			*checks = batch.Checks{MaxDrop: 1, MaxFillDrop: 1, MaxFailed: 1}
		}
		return
	}
	t := value.Table()
	checks.MinItems = int64(t.Get("min_items").Int(int(checks.MinItems), 0, math.MaxInt))
	checks.MaxDrop = t.Get("max_drop").Float(checks.MaxDrop, 0, 1)
	checks.MaxFillDrop = t.Get("max_fill_drop").Float(checks.MaxFillDrop, 0, 1)
	checks.MaxFailed = t.Get("max_failed").Float(checks.MaxFailed, 0, 1)
}

// upstream names the spider whose items are this one's tasks, or is empty.
func (s *Spider) upstream() string {
	if s.Tasks == nil {
		return ""
	}
	return s.Tasks.Upstream
}
