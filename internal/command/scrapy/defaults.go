package scrapy

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch"
)

// Defaults are those of a spider's Scrapy settings that have a counterpart. Times are in seconds.
type Defaults struct {
	// Zero stands for a setting that the project leaves alone.
	Concurrency int     `json:"concurrency"`
	PerHost     int     `json:"per_host"`
	Delay       float64 `json:"delay"`
	Timeout     float64 `json:"timeout"`
	MaxBody     int64   `json:"max_body"`
	MaxPages    int64   `json:"max_pages"`
	MaxDuration float64 `json:"max_duration"`

	Retries       int               `json:"retries"`
	RetryStatuses []int             `json:"retry_statuses"`
	Robots        bool              `json:"robots"`
	Headers       map[string]string `json:"headers"`
	Domains       []string          `json:"domains"`
}

// Apply gives a job the defaults for the keys that its config does not set.
func (d *Defaults) Apply(job *batch.Job, isSet func(key string) bool) {
	takes := func(key string, value float64) bool { return value > 0 && !isSet(key) }
	if takes("concurrency", float64(d.Concurrency)) {
		job.Concurrency = d.Concurrency
		job.StrictConcurrency = true
	}
	if takes("per_host", float64(d.PerHost)) {
		job.PerHost = d.PerHost
	}
	if takes("rate", d.Delay) {
		job.Rate = 1 / d.Delay
	}
	if takes("timeout", d.Timeout) {
		job.Timeout = seconds(d.Timeout)
	}
	if takes("max_body", float64(d.MaxBody)) {
		job.MaxBody = d.MaxBody
	}
	if takes("max_pages", float64(d.MaxPages)) {
		job.MaxPages = d.MaxPages
	}
	if takes("max_duration", d.MaxDuration) {
		job.MaxDuration = seconds(d.MaxDuration)
	}
	if !isSet("retries") {
		job.Retries = d.Retries
	}
	if !isSet("retry_statuses") {
		job.RetryStatuses = d.RetryStatuses
	}
	if !isSet("robots") {
		job.IgnoreRobots = !d.Robots
	}
	if !isSet("allow_hosts") {
		// Scrapy's own middleware keeps to allowed_domains. Naming them lets them be private addresses.
		job.AllowHosts = []string{"*"}
		job.NamedHosts = slices.Clip(job.NamedHosts)
		for _, domain := range d.Domains {
			job.NamedHosts = append(job.NamedHosts, "*."+domain)
		}
	}
	headers := map[string]string{}
	for _, given := range []map[string]string{d.Headers, job.Headers} {
		for _, name := range slices.Sorted(maps.Keys(given)) {
			headers[http.CanonicalHeaderKey(name)] = given[name]
		}
	}
	job.Headers = headers
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
