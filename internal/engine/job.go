// Package engine runs one worker on the batches of one spider. It wires the
// packages below it together, and decides who leads.
package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/files"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

const defaultConcurrency = 32

// A Job is a spider and how to run it. Start from NewJob, and change nothing
// while it runs. Most fields are the spider keys of config.toml.
type Job struct {
	Spider spider.Spider

	// RenamedFrom lets the job run on a store that was last run under that name.
	RenamedFrom string

	// Source is a template for the label of items and tasks. The default is the
	// spider's first name.
	Source string
	// Vars are what Source reads after the fields of the item and its task.
	Vars spider.Fields
	// Key names the fields that identify an item within its source.
	Key []string

	Concurrency int
	// StrictConcurrency keeps requests to slow hosts within the default Concurrency, as they are within any other.
	StrictConcurrency bool

	download.Limits                 // for each host
	Hosts           map[string]Host // by host name, with or without a port

	Timeout    time.Duration
	Retries    int
	RetryDelay time.Duration
	// GiveUpAfter bounds the wait for a host, a task source or a needed plugin.
	GiveUpAfter time.Duration
	// Patience bounds the last wait for a subscriber that makes no progress.
	Patience time.Duration

	Headers     map[string]string
	TLS         fetch.TLS
	Proxies     []string
	ProxyVendor fetch.Vendor
	// RetryStatuses are those by which the site refuses a request that may pass later, or by another proxy or account.
	RetryStatuses []int
	// Accounts, if there are any, log in in place of the Spider.
	Accounts []download.Account
	// Files takes what spider.File asks for, of up to MaxFile bytes each. Without it nothing is downloaded.
	Files        files.Storage
	MaxFile      int64
	Encoding     string
	IgnoreRobots bool
	MaxBody      int64
	// AllowHosts may be linked to, besides the hosts of the first tasks.
	AllowHosts []string
	// NamedHosts may be private addresses, as AllowHosts and Hosts may.
	NamedHosts []string
	// OnlyHost, if set, is the one host that may be asked, even after a redirect.
	OnlyHost string
	// Secrets, by name, may appear in requests but are never stored.
	Secrets map[string]string
	// Credentials are secrets that no task holds, such as a header's. They are masked
	// where a site echoes them into an item.
	Credentials map[string]string

	// Zero means no limit. First tasks have depth 0.
	MaxDepth    int
	MaxPages    int64
	MaxDuration time.Duration

	Full        bool // a batch that this job opens reuses no cached page
	Incremental bool
	// FromQueue says that Start gives each task once only, and MarksDone that it gives a task
	// until a subscriber has marked it done. As with Incremental, what a batch does not
	// publish then passes on to the next.
	FromQueue, MarksDone bool

	// Keeper gives where pages are kept for a reparse. Without it none are. DiscardPages keeps
	// none either, and deletes those that the spider has.
	Keeper       func(context.Context) (*kept.Keeper, error)
	DiscardPages bool
	// A reparse takes the last batch's first tasks, unless SourceID has changed since, or
	// LocalSource says that Start needs no server.
	SourceID    string
	LocalSource bool

	Checks state.Checks
	Keep   int // batches; 0 keeps all

	// Zone is that of the stats. Workers that share a store must agree on it.
	Zone        *time.Location
	Schedule    *schedule.Schedule
	SkipOverlap bool
	CatchUp     bool

	Pipeline    []extensions.ItemProcessor
	Middleware  []extensions.RequestProcessor
	Subscribers map[string]extensions.Subscriber
	Browser     download.Browser

	Log zerolog.Logger
	// OnProgress is called with the record after each commit, one call at a
	// time. It must be quick.
	OnProgress func(state.Record)
}

// Host holds settings for one host. Zero limits and TLS settings fall back to the job's.
type Host struct {
	download.Limits
	Headers map[string]string
	TLS     fetch.TLS
}

// NewJob returns a job with every default set.
func NewJob(s spider.Spider) *Job {
	return &Job{
		Spider:      s,
		Concurrency: defaultConcurrency,
		Limits:      download.Limits{PerHost: 4, Burst: 1},
		Timeout:     fetch.DefaultTimeout,
		Retries:     3,
		RetryDelay:  time.Second,
		GiveUpAfter: 15 * time.Minute,
		Patience:    10 * time.Second,
		MaxBody:     fetch.DefaultMaxBody,
		Checks:      state.Checks{MinItems: 1, MaxDrop: 0.5, MaxFillDrop: 0.5, MaxFailed: 0.1},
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
