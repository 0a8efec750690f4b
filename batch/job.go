package batch

import (
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

type (
	// A Job is a spider and how to run it. Start from NewJob, and change nothing while
	// it runs. Most of its fields are the spider keys of config.toml.
	Job = engine.Job
	// Limits bound the requests to one host.
	Limits = download.Limits
	// Host holds the limits, headers and TLS settings of one host.
	Host = engine.Host
	// TLS allows a private authority or an old version.
	TLS = fetch.TLS
	// Checks decide whether a finished batch is done or held.
	Checks = state.Checks
	// A Schedule gives the slots for which Serve opens batches.
	Schedule = schedule.Schedule
	// A Browser runs the scripts of a page. Package chromium has one.
	Browser = download.Browser
	// Network is how a Browser's page reaches the web.
	Network = download.Network
)

// NewJob returns a job with every default set.
func NewJob(s spider.Spider) *Job { return engine.NewJob(s) }

// ParseSchedule reads five cron fields (six with seconds first), a descriptor
// such as "@weekly", or "@every 7d".
func ParseSchedule(spec string, zone *time.Location) (*Schedule, error) {
	return schedule.Parse(spec, zone)
}
