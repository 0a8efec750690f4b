package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// This file hands each package of the engine its own part of a Job.

// Plan returns what a batch takes from the job when it opens and begins.
func Plan(job *Job) state.Plan {
	return state.Plan{
		Full: job.Full, Incremental: job.Incremental, Rules: job.itemRules(), Keyless: len(job.Key) == 0,
		FromQueue: job.FromQueue, MarksDone: job.MarksDone, Limited: job.MaxPages > 0 || job.MaxDuration > 0,
		KeepsPages: job.keepsPages(), SourceID: job.SourceID, LocalSource: job.LocalSource,
	}
}

// A shaped spider tells the changes that shape its items from those that only its Version covers.
type shaped interface{ Shape() string }

// itemRules covers all that shapes the job's items.
func (j *Job) itemRules() string {
	var shape string
	switch s := j.Spider.(type) {
	case shaped:
		shape = s.Shape()
	case spider.Versioned:
		shape = s.Version("")
	}
	source := template.Scope{Vars: j.Vars}.FillVars(j.Source)
	rules := fmt.Sprintf("%d %q %q %q %q %d", extract.Version, shape, j.Key, source, j.Encoding, len(j.Pipeline))
	return fmt.Sprintf("%x", xxh3.HashString(rules))
}

// NewKeeper returns the keeper of the job's calendar.
func NewKeeper(s store.Store, job *Job, servingSince time.Time) *schedule.Keeper {
	return &schedule.Keeper{
		Store: s, Plan: Plan(job), ServingSince: servingSince, Log: job.Log,
		Policy: schedule.Policy{Schedule: job.Schedule, SkipOverlap: job.SkipOverlap, CatchUp: job.CatchUp},
	}
}

func (j *Job) subscriberNames() []string { return slices.Collect(maps.Keys(j.Subscribers)) }

func (j *Job) subscribersInZone() map[string]extensions.Subscriber {
	subscribers := map[string]extensions.Subscriber{}
	for name, subscriber := range j.Subscribers {
		subscribers[name] = delivery.InZone(subscriber, j.Zone)
	}
	return subscribers
}

func (j *Job) hostHeaders() map[string]map[string]string {
	headers := map[string]map[string]string{}
	for name, host := range j.Hosts {
		headers[name] = host.Headers
	}
	return headers
}

func (j *Job) hostTLS() map[string]fetch.TLS {
	settings := map[string]fetch.TLS{}
	for name, host := range j.Hosts {
		settings[name] = host.TLS
	}
	return settings
}

func (j *Job) hostLimits() map[string]download.Limits {
	limits := map[string]download.Limits{}
	for name, host := range j.Hosts {
		limits[name] = host.Limits
	}
	return limits
}

// isElastic reports whether requests to bad hosts may run beyond Concurrency. A number that the user chose is never passed.
func (j *Job) isElastic() bool { return j.Concurrency == defaultConcurrency && !j.StrictConcurrency }

// downloadOptions takes the spider's name and the batch's number, which is 0 for a trial.
func (j *Job) downloadOptions(name string, batch int) download.Options {
	authenticator, _ := j.Spider.(spider.Authenticator)
	return download.Options{
		Client: fetch.Options{
			Timeout: j.Timeout, MaxBody: j.MaxBody, Headers: j.Headers, HostHeaders: j.hostHeaders(),
			TLS: j.TLS, HostTLS: j.hostTLS(), Proxies: j.Proxies, Vendor: j.ProxyVendor, Secrets: secret.NewSet(j.Secrets),
			Named: slices.Concat(j.NamedHosts, j.AllowHosts, slices.Collect(maps.Keys(j.Hosts))),
		},
		Encoding: j.Encoding, Limits: j.Limits, HostLimits: j.hostLimits(),
		IgnoreRobots: j.IgnoreRobots, OnlyHost: j.OnlyHost, RobotsAtOnce: j.Concurrency, Elastic: j.isElastic(),
		Retries: j.Retries, RetryDelay: j.RetryDelay, GiveUpAfter: j.GiveUpAfter,
		Spider: name, Batch: batch, Middleware: j.Middleware, Browser: j.Browser, Authenticator: authenticator,
		Accounts: j.Accounts, RetryStatuses: j.RetryStatuses, Log: j.Log,
	}
}

func (j *Job) extractOptions(name string, batch int) extract.Options {
	headers := j.hostHeaders()
	headers[""] = j.Headers
	return extract.Options{
		Spider: j.Spider, Name: name, Batch: batch, Source: j.Source, Key: j.Key, Incremental: j.Incremental, Pipeline: j.Pipeline,
		Secrets: secret.NewSet(j.Secrets), ItemSecrets: secret.NewSet(secret.Distinctive(j.Secrets, j.Credentials)),
		GiveUpAfter: j.GiveUpAfter, Encoding: j.Encoding, Headers: headers,
		Scope: template.Scope{Vars: j.Vars, Zone: j.Zone}, Opened: time.Now(),
	}
}

// fleetRules covers all that the workers of one spider must agree on.
func (j *Job) fleetRules() string {
	version := ""
	if versioned, ok := j.Spider.(spider.Versioned); ok {
		version = versioned.Version("")
	}
	limits := j.hostLimits()
	limits[""] = j.Limits
	// Each machine calls its own zone Local, so the offsets in winter and in summer are compared.
	winter := time.Date(2027, time.January, 1, 0, 0, 0, 0, j.Zone)
	summer := winter.AddDate(0, 6, 0)
	rules := fmt.Sprint(j.itemRules(), version, j.Incremental, limits,
		schedule.Identity(j.Schedule), winter.Unix(), summer.Unix())
	return fmt.Sprintf("%x", xxh3.HashString(rules))
}
