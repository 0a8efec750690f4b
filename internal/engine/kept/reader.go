package kept

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// ReaderOptions are the spider's settings as they are today.
type ReaderOptions struct {
	Secrets  *secret.Sealer
	Encoding string
	MaxBody  int64
}

// A Reader gives the pages that a spider had when it was made. It writes nothing, needs no
// closing, and is safe for concurrent use. A page that is damaged counts as missing.
type Reader struct {
	options ReaderOptions
	shelf   *shelf

	mu     sync.Mutex // guards sorted, which is read on first use
	sorted index
}

// Reader returns a spider's pages.
func (k *Keeper) Reader(ctx context.Context, s store.Store, options ReaderOptions) (*Reader, error) {
	found, err := readShelf(ctx, k.storage, folderOf(s))
	if err != nil {
		return nil, err
	}
	return &Reader{options: options, shelf: found}, nil
}

// IsEmpty reports whether the spider has no kept page.
func (r *Reader) IsEmpty() bool { return r.shelf.entries == 0 }

func (r *Reader) index(ctx context.Context) (index, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sorted != nil {
		return r.sorted, nil
	}
	sorted, err := r.shelf.sortedIndex(ctx, 0, 1)
	if err != nil {
		return nil, err
	}
	r.sorted = sorted
	return sorted, nil
}

// Get returns the newest page of a request. It returns nil if that is not kept, or is gone.
func (r *Reader) Get(ctx context.Context, request store.RequestID) (*Page, error) {
	all, err := r.index(ctx)
	visits := all.matching(entry{request: hashRequest(request)}, func(a, b entry) int { return cmp.Compare(a.request, b.request) })
	if len(visits) == 0 {
		return nil, err
	}
	page, err := r.read(ctx, slices.MinFunc(visits, compareAges))
	if page == nil || page.Request != request || page.Response == nil {
		return nil, err
	}
	return page, nil
}

// Find returns the newest visit that stands for a task's request, or nil. Unlike Get, it minds the
// task's headers and rendering, and also gives a visit that has no Response.
func (r *Reader) Find(ctx context.Context, request store.RequestID, task *spider.Task) (*Page, error) {
	all, err := r.index(ctx)
	visits := all.matching(entry{request: hashRequest(request), variant: variantOf(task)}, compareTasks)
	if len(visits) == 0 {
		return nil, err
	}
	page, err := r.read(ctx, visits[0])
	if page == nil || page.Request != request {
		return nil, err
	}
	return page, nil
}

// Scan yields the pages of one rule, or of all for "", newest first. It reads each as it is asked for.
func (r *Reader) Scan(ctx context.Context, rule string) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		for e, err := range r.newestEntries(ctx, rule) {
			var page *Page
			if err == nil {
				page, err = r.read(ctx, e)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			isWanted := page != nil && page.Response != nil && (rule == "" || page.Task.Page == rule)
			if isWanted && !yield(page, nil) {
				return
			}
		}
	}
}

// Visits yields, newest first, the visits that Find would give a page for if it were given their Task.
func (r *Reader) Visits(ctx context.Context) iter.Seq2[*Visit, error] {
	return func(yield func(*Visit, error) bool) {
		for e, err := range r.newestEntries(ctx, "") {
			var d *description
			if err == nil {
				d, _, err = r.readRecord(ctx, e)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if d != nil && variantOf(&d.Task) == d.Variant && !yield(&d.Visit, nil) {
				return
			}
		}
	}
}

// newestEntries yields the last visit of each page, unless that found no page.
func (r *Reader) newestEntries(ctx context.Context, rule string) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		seen := map[uint64]bool{}
		wanted := hashRule(rule)
		for number := range slices.Backward(r.shelf.segments) {
			entries, err := r.shelf.readIndex(ctx, number)
			if err != nil {
				yield(entry{}, err)
				return
			}
			for _, e := range slices.Backward(entries) {
				task := e.request ^ uint64(e.variant)
				if rule != "" && e.rule != wanted || seen[task] {
					continue
				}
				seen[task] = true
				if e.kind != withoutPage && !yield(e, ctx.Err()) {
					return
				}
			}
		}
	}
}

// readRecord returns nil for a record that is missing, damaged or not the entry's.
func (r *Reader) readRecord(ctx context.Context, e entry) (*description, []byte, error) {
	record, err := r.shelf.readRecord(ctx, e)
	if err != nil {
		return nil, nil, err
	}
	d, body := decodeRecord(record, r.options.Secrets)
	if d == nil || hashRequest(d.ID.Request()) != e.request || d.Content != e.content || d.Variant != e.variant {
		return nil, nil, nil
	}
	return d, body, nil
}

// read returns nil unless all of the page can be had.
func (r *Reader) read(ctx context.Context, e entry) (*Page, error) {
	visit, body, err := r.readRecord(ctx, e)
	if visit == nil {
		return nil, err
	}
	page := &Page{
		Visit: visit.Visit, Request: visit.ID.Request(), Batch: visit.Batch,
		Opened: time.UnixMilli(visit.Opened), FetchedAt: time.UnixMilli(visit.Fetched),
	}
	if visit.IsGone || visit.Skipped != "" {
		return page, nil
	}
	holder := visit
	if !visit.HasBody {
		holder, body, err = r.readSharedBody(ctx, e)
	}
	if holder == nil || !r.addResponse(page, holder, body) {
		return nil, err
	}
	return page, nil
}

func (r *Reader) readSharedBody(ctx context.Context, visit entry) (*description, []byte, error) {
	all, err := r.index(ctx)
	e, found := all.bodyOf(visit)
	if !found {
		return nil, nil, err
	}
	holder, body, err := r.readRecord(ctx, e)
	if holder == nil || !holder.HasBody {
		return nil, nil, err
	}
	return holder, body, nil
}

// addResponse takes the record that holds the body, and reports whether that can be read.
func (r *Reader) addResponse(page *Page, holder *description, body []byte) bool {
	if holder.Unsealed != 0 {
		plain, ok := unsealBody(holder, body, r.options.Secrets)
		if !ok {
			return false
		}
		body = plain
	}
	page.answer = fetch.Stored(body, holder.Codings, r.options.MaxBody)
	plain, err := page.answer.Body()
	if page.Status == 0 {
		page.Status = holder.Status
		page.Header = holder.Header
	}
	if page.Header == nil {
		page.Header = http.Header{}
	}
	page.Response = &spider.Response{
		Task: page.Task, URL: page.URL, Status: page.Status, Header: page.Header, Body: plain,
		Encoding: cmp.Or(page.Encoding, r.options.Encoding), KeptAt: page.FetchedAt,
	}
	return err == nil
}
