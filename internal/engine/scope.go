package engine

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// maxCachedHosts bounds a scope's cache of the batch's first hosts.
const maxCachedHosts = 1 << 16

// A scope decides which links a batch follows.
//
// No choice may depend on timing. So a link to an unknown host is deferred until every
// first task has ended and shown where it redirects. With max_depth all links are
// deferred until their level has ended, so that each page is reached by its shortest path.
type scope struct {
	store    store.Store
	batch    int
	allowed  fetch.HostPatterns
	maxDepth int

	// hostsAreKnown says that the batch can gain no more first hosts, as of the last commit.
	hostsAreKnown atomic.Bool
	queued        recentLinks

	mu    sync.Mutex // guards hosts
	hosts map[string]firstHost
}

type firstHost struct {
	trust fetch.Trust
	found bool
}

func newScope(s store.Store, job *Job, joined *state.Record) *scope {
	sc := &scope{store: s, batch: joined.Number, allowed: job.AllowHosts, maxDepth: job.MaxDepth}
	sc.hostsAreKnown.Store(state.FirstHostsAreKnown(joined))
	return sc
}

// isNear reports whether a link is in scope by what its own page shows, and returns
// the trust that it inherits.
func isNear(task *state.Task, pageURL, link string, allowed fetch.HostPatterns) (fetch.Trust, bool) {
	host := spider.Host(link)
	onPagesHost := host == spider.Host(pageURL)
	trust := task.Trust.Across(task.URL, link)
	if pageURL != task.URL && onPagesHost {
		trust = task.Trust.Across(task.URL, pageURL).Across(pageURL, link)
	}
	return trust, host == spider.Host(task.URL) || task.Depth == 0 && onPagesHost || allowed.Match(host)
}

// sortLinks puts a page's links in the outcome, to be queued or deferred. It returns
// the partial items of those that are out of scope.
func (s *scope) sortLinks(ctx context.Context, o *state.Outcome, links []spider.Task) (unfollowed []spider.Item, err error) {
	task := o.Task
	wereDeferred := task.Links != nil
	if s.maxDepth > 0 && task.Depth >= s.maxDepth {
		// Only a page that completes an item is no further step.
		links = slices.DeleteFunc(slices.Clone(links), func(link spider.Task) bool { return link.Partial == nil })
	}
	if s.maxDepth > 0 && !wereDeferred {
		return nil, deferLinks(o, links, task.Depth)
	}

	hostsAreKnown := wereDeferred || s.hostsAreKnown.Load()
	var undecided []spider.Task
	for i := range links {
		link := &links[i]
		trust, inScope, err := s.judge(ctx, o, link.URL, hostsAreKnown)
		switch {
		case err != nil:
			return nil, storeError{err}
		case inScope:
			if err := s.queueLink(o, link, trust); err != nil {
				return nil, err
			}
		case !hostsAreKnown:
			undecided = append(undecided, *link)
		default:
			o.LinksLeft++
			o.LeftHost = spider.Host(link.URL)
			if link.Partial != nil {
				unfollowed = append(unfollowed, *link.Partial)
			}
		}
	}
	return unfollowed, deferLinks(o, undecided, 0)
}

// judge reports whether a link is in scope by what is known so far, and returns the trust in it.
func (s *scope) judge(ctx context.Context, o *state.Outcome, link string, hostsAreKnown bool) (fetch.Trust, bool, error) {
	trust, inScope := isNear(o.Task, o.URL, link, s.allowed)
	if inScope && trust != 0 {
		return trust, true, nil
	}
	host := spider.Host(link)
	first, err := s.firstHost(ctx, host, hostsAreKnown)
	if err != nil || !first.found {
		return trust, inScope, err
	}
	// The link counts as one from that host, by this page's scheme.
	scheme, _, _ := strings.Cut(o.URL, ":")
	return first.trust.Across(scheme+"://"+host, link), true, nil
}

// firstHost looks a host up. That it is no first host is cached only once all of those are known.
func (s *scope) firstHost(ctx context.Context, host string, hostsAreKnown bool) (first firstHost, err error) {
	s.mu.Lock()
	first, cached := s.hosts[host]
	s.mu.Unlock()
	if cached {
		return first, nil
	}
	first.trust, first.found, err = state.FirstHost(ctx, s.store, s.batch, host)
	if err != nil || !first.found && !hostsAreKnown {
		return first, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hosts == nil || len(s.hosts) >= maxCachedHosts {
		s.hosts = map[string]firstHost{}
	}
	s.hosts[host] = first
	return first, nil
}

func (s *scope) queueLink(o *state.Outcome, link *spider.Task, trust fetch.Trust) error {
	o.HasLinks = true
	o.Size += linkSize(link)
	id := state.LinkID(link)
	if s.queued.has(id) {
		return nil
	}
	task := state.Task{Task: *link, ID: id, Depth: o.Task.Depth + 1, Trust: trust}
	task.Referer = fetch.ShortReferer(o.URL, link)
	o.Size += len(task.Referer)
	row, err := task.Encode()
	o.Links = append(o.Links, row)
	return err
}

// linkSize is about what a link takes to store.
func linkSize(link *spider.Task) int {
	size := len(link.URL) + len(link.Body) + len(link.Fields) + len(link.State) + len(link.Page)
	if link.Partial != nil {
		size += len(link.Partial.Fields)
	}
	return size
}

func deferLinks(o *state.Outcome, links []spider.Task, level int) (err error) {
	if len(links) == 0 {
		return nil
	}
	if o.Deferral, err = state.Defer(o.Task, o.URL, links, level); err != nil {
		return err
	}
	o.HasLinks = true
	o.Size += o.Deferral.Size()
	return nil
}
