package extract

import (
	"fmt"
	"net/http"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// Version changes whenever recrawl reads the same page differently, which retires
// every cached result.
const Version = 2

// hashSettings covers the settings that a page or its items depend on.
func hashSettings(options *Options) string {
	return fmt.Sprint(state.Hash(fmt.Sprint(Version, options.Encoding, len(options.Key) == 0, options.Headers)))
}

// Fingerprint covers all but the page that a task's result depends on. It is 0 if
// the spider promises nothing about its results.
func (e *Extractor) Fingerprint(task *state.Task) uint64 {
	versioned, ok := e.options.Spider.(spider.Versioned)
	if !ok {
		return 0
	}
	version := versioned.Version(task.Page)
	if version == "" {
		return 0
	}
	var rare string
	if task.Partial != nil || len(task.Header) > 0 || task.Render {
		rare = fmt.Sprint(task.Partial, task.Header, task.Render, task.WaitFor)
	}
	return state.Hash(e.settings, version, string(task.ID[:]), string(task.Fields), task.State, rare) | 1
}

// IsFresh reports whether a cached result stands without asking the site.
func IsFresh(cached *state.CachedPage, task *state.Task, incremental bool, now time.Time) bool {
	switch {
	case task.Stamp != "":
		return task.Stamp == cached.Stamp
	case incremental && len(cached.Links) == 0 && len(cached.Items) > 0 && !task.Listing:
		return true
	default:
		return now.Sub(time.UnixMilli(cached.FetchedAt)) < task.FreshFor
	}
}

// HashBody hashes a body, as it was sent or decompressed, together with the headers
// that bear on how it is read.
func HashBody(body []byte, header http.Header) uint64 {
	return xxh3.HashSeed(body, xxh3.HashString(header.Get("Content-Type")+header.Get("Refresh")+header.Get("Referrer-Policy")))
}

// SetValidators takes an answer's validators, and reports whether they changed.
// Last-Modified counts only if it is a second older than Date, or the page could
// change again under that same time.
func SetValidators(cached *state.CachedPage, header http.Header) (changed bool) {
	etag := header.Get("Etag")
	modified := header.Get("Last-Modified")
	if modified != "" {
		modifiedAt, badModified := http.ParseTime(modified)
		date, badDate := http.ParseTime(header.Get("Date"))
		if badModified != nil || badDate != nil || date.Sub(modifiedAt) < time.Second {
			modified = ""
		}
	}
	changed = etag != cached.ETag || modified != cached.LastModified
	cached.ETag = etag
	cached.LastModified = modified
	return changed
}

// NewCachedPage returns the cache entry for a page that has just been parsed. Fetched
// has the fingerprint, the hashes and the time of the fetch.
func NewCachedPage(fetched state.CachedPage, task *state.Task, page *spider.Response, result spider.Result) *state.CachedPage {
	cached := &fetched
	cached.SetResult(result)
	switch {
	case cached.Fingerprint == 0 || result.Transient:
		cached = &state.CachedPage{Links: result.Tasks}
	case task.Render:
		// Scripts may show something new in the same source.
		cached.RawHash = 0
		cached.BodyHash = 0
	default:
		SetValidators(cached, page.Header)
	}
	if page.URL != task.URL {
		cached.URL = page.URL
	}
	return cached
}
