package batch

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

const (
	// hostPrefix keys the hosts of a batch's first tasks, and where those
	// redirect, with the trust in each.
	hostPrefix     = "host/"
	maxCachedHosts = 1 << 16
)

// near reports whether a link is in scope by what its own page shows, and the
// trust that it inherits.
func (c *crawler) near(t *task, pageURL, link string) (fetch.Trust, bool) {
	host := spider.Host(link)
	trust := t.Trust.Across(t.Task.URL, link)
	if pageURL != t.Task.URL && spider.Host(pageURL) == host {
		trust = t.Trust.Across(t.Task.URL, pageURL).Across(pageURL, link)
	}
	return trust, host == spider.Host(t.Task.URL) || t.Depth == 0 && host == spider.Host(pageURL) || c.allowed.Match(host)
}

func (c *crawler) tooDeep(t *task, link *spider.Task) bool {
	// The page that completes an item is no further step.
	return c.job.MaxDepth > 0 && t.Depth >= c.job.MaxDepth && link.Partial == nil
}

type hostEntry struct {
	trust fetch.Trust
	known bool
}

type hostCache struct {
	mu     sync.Mutex
	byHost map[string]hostEntry
}

// firstHost looks a host up among those of the first tasks. That it is not
// there is remembered only once all of those have ended.
func (r *runner) firstHost(ctx context.Context, host string, settled bool) (hostEntry, error) {
	r.hosts.mu.Lock()
	entry, cached := r.hosts.byHost[host]
	r.hosts.mu.Unlock()
	if cached {
		return entry, nil
	}
	err := r.store.View(ctx, func(reader Reader) (err error) {
		entry.trust, entry.known, err = getValue[fetch.Trust](reader, r.record.Number, hostPrefix+host)
		return err
	})
	if err == nil && (entry.known || settled) {
		r.hosts.put(host, entry)
	}
	return entry, err
}

func (h *hostCache) put(host string, entry hostEntry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byHost == nil || len(h.byHost) >= maxCachedHosts {
		h.byHost = map[string]hostEntry{}
	}
	h.byHost[host] = entry
}

// follow sorts a page's links into the outcome, and returns the partial items of
// those that are left. So that no choice depends on timing, a link to an unknown
// host is parked until every first task has ended and shown where it redirects.
// With max_depth all links are parked until their level has ended, so that each
// page is reached by its shortest path.
func (r *runner) follow(ctx context.Context, o *outcome, links []spider.Task) (orphans []spider.Item, err error) {
	t, level := o.task, 0
	settled := t.Parked != nil || r.openLevel.Load() >= 0
	var parked []spider.Task
	for i := range links {
		link := &links[i]
		if r.tooDeep(t, link) {
			continue
		}
		if r.job.MaxDepth > 0 && t.Parked == nil {
			parked, level = append(parked, *link), t.Depth
			continue
		}
		host := spider.Host(link.URL)
		trust, inScope := r.near(t, o.url, link.URL)
		if !inScope || trust == 0 {
			first, err := r.firstHost(ctx, host, settled)
			if err != nil {
				return nil, storeError{err}
			}
			if first.known {
				// The link counts as one from that host, by this page's scheme.
				scheme, _, _ := strings.Cut(o.url, ":")
				trust, inScope = first.trust.Across(scheme+"://"+host, link.URL), true
			}
		}
		switch {
		case inScope:
			id := linkID(link)
			if o.hasLinks, o.size = true, o.size+linkSize(link); r.stored.has(id) {
				continue
			}
			row, err := (&queued{Task: *link, Depth: t.Depth + 1, Trust: trust}).toRow(id)
			if err != nil {
				return nil, fetch.Permanent(err)
			}
			o.links = append(o.links, row)
		case !settled:
			parked = append(parked, *link)
		default:
			o.linksLeft, o.leftHost = o.linksLeft+1, host
			if link.Partial != nil {
				orphans = append(orphans, *link.Partial)
			}
		}
	}
	if len(parked) > 0 {
		page := spider.Task{URL: t.Task.URL, State: o.url, Page: t.Task.Page, Fields: t.Task.Fields}
		row, err := (&queued{Task: page, Depth: t.Depth, Trust: t.Trust, Parked: parked}).toRow(taskID(&t.Task, fmt.Sprint(parkedPrefix, t.row.ID, t.Failure != nil)))
		if err != nil {
			return nil, fetch.Permanent(err)
		}
		row.Host = parkedHost(level)
		o.hasLinks, o.parked, o.size = true, &row, o.size+len(row.Data)
	}
	return orphans, nil
}
