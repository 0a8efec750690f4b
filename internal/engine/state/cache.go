package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// eagerBytes is the most fields of one cached page that are loaded along with it.
// Larger ones wait for their task's turn, so that claimed tasks stay small.
const eagerBytes = 32 << 10

// A CachedPage is what a page gave when it was last parsed, from before the
// pipeline and the link filters, and how to tell that it has not changed.
type CachedPage struct {
	// Fingerprint covers all else that the result depends on. It is 0 for a result
	// that may not be reused, which is kept because its links say what is unknown.
	Fingerprint uint64 `cbor:"1,keyasint,omitempty"`
	URL         string `cbor:"2,keyasint,omitempty"` // after redirects, if there were any

	ETag         string `cbor:"3,keyasint,omitempty"`
	LastModified string `cbor:"4,keyasint,omitempty"`
	// RawHash is of the body as sent, and spares decompressing it. Both hashes
	// cover the content type.
	RawHash  uint64 `cbor:"5,keyasint,omitempty"`
	BodyHash uint64 `cbor:"6,keyasint,omitempty"`

	FetchedAt int64  `cbor:"7,keyasint,omitempty"` // Unix milliseconds
	Stamp     string `cbor:"8,keyasint,omitempty"`

	Items []cachedItem  `cbor:"9,keyasint,omitempty"`
	Links []spider.Task `cbor:"10,keyasint,omitempty"`
	Notes []spider.Note `cbor:"11,keyasint,omitempty"`

	// FormerLinks are those that the page had before the batch ParsedIn, back to a done
	// batch. If a held batch found none, their items must not look removed later.
	FormerLinks []store.RequestID `cbor:"12,keyasint,omitempty"`
	ParsedIn    int               `cbor:"13,keyasint,omitempty"`

	Counters map[string]int64 `cbor:"14,keyasint,omitempty"`

	loaded bool // every item has its fields
}

// A cachedItem points at its stored fields. If the pipeline changed or dropped the
// item, it holds the fields itself.
type cachedItem struct {
	Item    spider.Item  `cbor:"1,keyasint"`
	ID      store.ItemID `cbor:"2,keyasint,omitempty"`
	Version uint64       `cbor:"3,keyasint,omitempty"`
	Size    int          `cbor:"4,keyasint,omitempty"`
}

// FinalURL is where the task's request led.
func (p *CachedPage) FinalURL(task *Task) string { return cmp.Or(p.URL, task.URL) }

// SetResult puts a parse's result in the entry.
func (p *CachedPage) SetResult(result spider.Result) {
	p.Items = column(result.Items, func(item spider.Item) cachedItem { return cachedItem{Item: item} })
	p.Links = result.Tasks
	p.Notes = result.Notes
	p.Counters = result.Counters
}

// Result returns the result of a loaded entry.
func (p *CachedPage) Result() spider.Result {
	items := column(p.Items, func(cached cachedItem) spider.Item { return cached.Item })
	return spider.Result{Items: items, Tasks: p.Links, Notes: p.Notes, Counters: p.Counters}
}

func (p *CachedPage) itemBytes() (size int) {
	for i := range p.Items {
		size += p.Items[i].Size
	}
	return size
}

// A CacheKey asks for a request's entry, if that has the fingerprint.
type CacheKey struct {
	Request     store.RequestID
	Fingerprint uint64
}

// A PageCache gives the entries that a running batch may reuse.
type PageCache struct {
	store store.Store
	// unpublished are the batches whose pages may be what kept them from being done.
	unpublished []span
}

// OpenPageCache is for a batch that has begun.
func OpenPageCache(ctx context.Context, s store.Store) (*PageCache, error) {
	return store.Read(ctx, s, func(r store.Reader) (*PageCache, error) {
		spans, _, err := getValue[[]span](r, spiderWide, unpublishedKey)
		return &PageCache{store: s, unpublished: spans}, err
	})
}

// LookUp gives an entry or nil for each key. Call Load before using one.
func (c *PageCache) LookUp(ctx context.Context, keys []CacheKey) ([]*CachedPage, error) {
	return store.Read(ctx, c.store, func(r store.Reader) ([]*CachedPage, error) {
		stored, err := r.Pages(column(keys, func(key CacheKey) store.RequestID { return key.Request }))
		if err != nil {
			return nil, err
		}
		pages := make([]*CachedPage, len(keys))
		var small []*CachedPage
		for i, key := range keys {
			page, err := decode[CachedPage](stored[i])
			if err != nil {
				return nil, err
			}
			if page.Fingerprint != key.Fingerprint || isUnpublished(c.unpublished, page.ParsedIn) {
				continue
			}
			pages[i] = &page
			if page.itemBytes() <= eagerBytes {
				small = append(small, &page)
			}
		}
		return pages, loadCachedFields(r, small)
	})
}

// Load returns the entry with its items' fields, or nil if those are gone.
func (c *PageCache) Load(ctx context.Context, page *CachedPage) (*CachedPage, error) {
	if page == nil || page.loaded {
		return page, nil
	}
	err := c.store.View(ctx, func(r store.Reader) error { return loadCachedFields(r, []*CachedPage{page}) })
	if err != nil || !page.loaded {
		return nil, err
	}
	return page, nil
}

// loadCachedFields marks each page as loaded, unless it points at fields which are gone.
func loadCachedFields(r store.Reader, pages []*CachedPage) error {
	var refs []store.VersionRef
	for _, page := range pages {
		for _, item := range page.Items {
			if item.Version != 0 {
				refs = append(refs, store.VersionRef{ID: item.ID, Version: item.Version})
			}
		}
	}
	fields, err := r.Versions(refs)
	if err != nil {
		return err
	}
	for _, page := range pages {
		page.loaded = true
		for i := range page.Items {
			if page.Items[i].Version == 0 {
				continue
			}
			page.Items[i].Item.Fields = fields[0]
			page.loaded = page.loaded && fields[0] != ""
			fields = fields[1:]
		}
	}
	return nil
}

// updateCache stores the outcomes' new entries, and empties those of pages that are gone.
func (c *commit) updateCache() (err error) {
	var changed []int
	for n, o := range c.outcomes {
		if o.Cache != nil || o.End == extensions.OutcomeGone {
			changed = append(changed, n)
		}
	}
	requests := column(changed, func(n int) store.RequestID { return c.outcomes[n].Task.ID.Request() })
	earlier := make([][]byte, len(changed))
	if c.record.Number > 1 {
		if earlier, err = c.Pages(requests); err != nil {
			return err
		}
	}
	// Several tasks may make one request, and the store takes each request once.
	rows := map[store.RequestID]store.PageRow{}
	for i, n := range changed {
		data, err := c.encodeCached(c.outcomes[n], c.stored[n], earlier[i])
		if err != nil {
			return err
		}
		if data != nil || earlier[i] != nil {
			rows[requests[i]] = store.PageRow{Request: requests[i], Data: data}
		}
	}
	return c.PutPages(slices.Collect(maps.Values(rows)))
}

// encodeCached returns the entry that replaces an earlier one, or nil for none.
func (c *commit) encodeCached(o *Outcome, stored []*store.ItemRow, earlier []byte) ([]byte, error) {
	var page CachedPage
	if o.Cache != nil {
		page = *o.Cache
	}
	if !o.Unchanged {
		old, err := decode[CachedPage](earlier)
		if err != nil {
			return nil, err
		}
		page.ParsedIn = c.record.Number
		page.FormerLinks = formerLinks(&old, page.Links, c.record.Baseline)
	}
	if page.Fingerprint == 0 && len(page.Links) == 0 && len(page.FormerLinks) == 0 {
		return nil, nil
	}

	// An item that was stored as it was parsed need not be stored twice.
	page.Items = slices.Clone(page.Items)
	for i := range page.Items {
		item := cachedItem{Item: page.Items[i].Item}
		if row := stored[i]; row != nil && o.Items[i].Fields == item.Item.Fields {
			item = cachedItem{Item: item.Item, ID: row.ID, Version: row.Version, Size: row.Size}
			item.Item.Fields = ""
		}
		page.Items[i] = item
	}
	data := encode(&page)
	if len(data) > MaxRow {
		data = encode(&CachedPage{Links: page.Links, FormerLinks: page.FormerLinks, ParsedIn: page.ParsedIn})
	}
	if len(data) > MaxRow {
		return nil, nil
	}
	return data, nil
}

// formerLinks returns the links that a page has had since the baseline, and no longer has.
func formerLinks(old *CachedPage, links []spider.Task, baseline int) []store.RequestID {
	if len(old.Links) == 0 && len(old.FormerLinks) == 0 {
		return nil
	}
	candidates := column(old.Links, func(link spider.Task) store.RequestID { return RequestID(&link) })
	if old.ParsedIn > baseline {
		candidates = append(candidates, old.FormerLinks...)
	}
	seen := map[store.RequestID]bool{}
	for i := range links {
		seen[RequestID(&links[i])] = true
	}
	var former []store.RequestID
	for _, link := range candidates {
		if !seen[link] {
			seen[link] = true
			former = append(former, link)
		}
	}
	return former
}
