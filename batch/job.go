package batch

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A Job is a spider and how to run it. Start from NewJob, and change nothing
// while it runs. Most fields are the spider keys of config.toml.
type Job struct {
	Spider spider.Spider

	// Source is a template for the label of items and tasks. The default is the
	// spider's name.
	Source string
	// Key names the fields that identify an item within its source.
	Key []string

	Concurrency int
	Limits                      // for each host
	Hosts       map[string]Host // by host name, with or without a port

	Timeout    time.Duration
	Retries    int
	RetryDelay time.Duration
	// GiveUpAfter bounds the wait for a host, a task source or a needed plugin.
	GiveUpAfter time.Duration
	// Patience bounds the last wait for a subscriber that makes no progress.
	Patience time.Duration

	Headers      map[string]string
	Proxies      []string
	Encoding     string
	IgnoreRobots bool
	MaxBody      int64
	// AllowHosts may be linked to, besides the hosts of the first tasks.
	AllowHosts []string
	// NamedHosts may be private addresses, as AllowHosts and Hosts may.
	NamedHosts []string
	// Secrets, by name, may appear in requests but are never stored.
	Secrets map[string]string
	// Credentials are secrets that no task holds, such as a header's. They are masked
	// where a site echoes them into an item.
	Credentials map[string]string

	// Zero means no limit. First tasks have depth 0.
	MaxDepth    int
	MaxPages    int64
	MaxDuration time.Duration

	Full        bool // a batch that this job opens reuses no page
	Incremental bool
	Checks      Checks
	Keep        int // batches; 0 keeps all

	// Zone is that of the stats. Workers that share a store must agree on it.
	Zone        *time.Location
	Schedule    *Schedule
	SkipOverlap bool
	CatchUp     bool

	Pipeline    []extensions.ItemProcessor
	Middleware  []extensions.RequestProcessor
	Subscribers map[string]extensions.Subscriber
	Browser     Browser

	Log zerolog.Logger
	// OnProgress is called with the record after each commit, one call at a
	// time. It must be quick.
	OnProgress func(Record)
}

// Limits bound the requests to one host. A zero Rate is no limit.
type Limits struct {
	PerHost int
	Rate    float64 // per second
	Burst   int
}

// Host holds settings for one host. Zero limits fall back to the job's.
type Host struct {
	Limits
	Headers map[string]string
}

// A Browser runs the scripts of a page.
type Browser interface {
	// Render replaces the page's Body, and its URL if a script navigated.
	Render(ctx context.Context, page *spider.Response, network Network) error
}

// Network is how a rendered page reaches the web.
type Network struct {
	// Transport follows no redirect.
	Transport http.RoundTripper
	Cookies   http.CookieJar
	UserAgent string
	// Timeout bounds the time that the page may take, apart from its requests.
	Timeout time.Duration
}

// NewJob returns a job with every default set.
func NewJob(s spider.Spider) *Job {
	return &Job{
		Spider:      s,
		Concurrency: 32,
		Limits:      Limits{PerHost: 4, Burst: 1},
		Timeout:     fetch.DefaultTimeout,
		Retries:     3,
		RetryDelay:  time.Second,
		GiveUpAfter: 15 * time.Minute,
		Patience:    10 * time.Second,
		MaxBody:     fetch.DefaultMaxBody,
		Checks:      Checks{MinItems: 1, MaxDrop: 0.5, MaxFillDrop: 0.5, MaxFailed: 0.1},
		CatchUp:     true,
		Zone:        time.Local,
		Log:         zerolog.Nop(),
	}
}

func (j *Job) validate() error {
	if j.Spider == nil || j.Zone == nil || j.Concurrency < 1 || j.PerHost < 1 || j.GiveUpAfter <= 0 {
		return errors.New("a job needs a Spider, and a Concurrency, PerHost and GiveUpAfter above 0: start from batch.NewJob")
	}
	if j.Encoding != "" {
		_, err := spider.LookupEncoding(j.Encoding)
		return err
	}
	return nil
}
