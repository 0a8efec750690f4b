package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// Reparse opens a batch that reads the kept pages, or resumes such a batch, and runs it to its end.
func Reparse(ctx context.Context, s store.Store, job *Job) (Summary, error) {
	return runChosen(ctx, s, job, func(ctx context.Context) (state.Record, error) {
		record, err := state.OpenReparse(ctx, s, Plan(job))
		if refused, ok := errors.AsType[*state.RefusedError](err); ok {
			if open := refused.Record; open.State == extensions.Running && open.Reuse.Reparse {
				return open, nil
			}
		}
		return record, err
	})
}

var (
	// errNotKept sends a task on to the site.
	errNotKept = errors.New("the page is not kept")
	// errOutdated ends an archived task, which never asks the site.
	errOutdated = download.SkipError("its kept page is missing, or does not fit today's rules")
)

// A pageReuser gives visits their results from kept pages.
type pageReuser struct {
	job   *Job
	batch *state.Record
	cache *state.PageCache
	// pages is nil if there are none to read.
	pages     *kept.Reader
	extractor *extract.Extractor
	warning   sync.Once
}

// newPageReuser returns nil for a batch that reads no kept page. The caller sets its extractor.
func newPageReuser(ctx context.Context, s store.Store, job *Job, batch *state.Record, cache *state.PageCache) *pageReuser {
	if !batch.ReusesPages() {
		return nil
	}
	r := &pageReuser{job: job, batch: batch, cache: cache}
	if job.keepsPages() {
		pages, err := KeptPages(ctx, s, job)
		r.pages = pages
		r.warn(ctx, err)
	}
	return r
}

func (r *pageReuser) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		r.warning.Do(func() { r.job.Log.Warn().Err(err).Msg("some kept pages cannot be read, and are fetched instead") })
	}
}

// mayServe reports whether to look for a task's kept page. A retry of a failed task asks the site.
func (r *pageReuser) mayServe(task *claimedTask) bool {
	return r != nil && !task.isNotKept && task.Invalid == "" && task.Links == nil && task.Failure == nil
}

// read gives the visit the result of its kept page, or returns why that has none.
func (r *pageReuser) read(ctx context.Context, v *visit) error {
	err := r.readKept(ctx, v)
	if errors.Is(err, errNotKept) && v.task.Archived {
		return errOutdated
	}
	return err
}

func (r *pageReuser) readKept(ctx context.Context, v *visit) error {
	if r.pages == nil {
		return errNotKept
	}
	task := v.task
	page, err := r.pages.Find(ctx, task.ID.Request(), &task.Task.Task)
	r.warn(ctx, err)
	if page == nil {
		return errNotKept
	}
	defer page.Release()
	if page.Opened.Before(r.batch.Reuse.Since) {
		return r.readOlder(ctx, v, page)
	}
	return r.parse(ctx, v, page)
}

// parse returns errNotKept for a page that was not as expected, such as a ban notice.
func (r *pageReuser) parse(ctx context.Context, v *visit, page *kept.Page) error {
	task := v.task
	switch {
	case page.IsGone:
		v.url = page.URL
		v.keptAt = page.FetchedAt
		return fetch.Permanent(spider.ErrGone)
	case page.Skipped != "" && r.stillSkips(download.SkipError(page.Skipped)):
		return download.SkipError(page.Skipped)
	case page.Skipped != "":
		return errNotKept
	}
	if task.Archived {
		ctx = template.WithOpened(ctx, page.Opened)
	}
	page.Response.Task = task.Task.Task
	result, err := r.extractor.Parse(ctx, task.Task, page.Response)
	if errors.Is(err, spider.ErrRetry) || err == nil && kept.LacksCookie(&result) {
		return errNotKept
	}
	v.url = page.URL
	v.keptAt = page.FetchedAt
	if err != nil {
		return fetch.Permanent(err)
	}
	// The stamp is the one that the page was fetched under, so that a newer one has the next batch fetch it.
	fetched := state.CachedPage{
		Fingerprint: task.fingerprint, FetchedAt: page.FetchedAt.UnixMilli(), Stamp: page.Task.Stamp, BodyHash: page.Content,
	}
	v.result = result
	v.toCache = extract.NewCachedPage(fetched, task.Task, page.Response, result)
	return nil
}

// stillSkips reports whether what once forbade a request is still in force.
func (r *pageReuser) stillSkips(why download.SkipError) bool {
	if why == download.ErrDisallowed {
		return !r.job.IgnoreRobots
	}
	return len(r.job.Middleware) > 0
}

// readOlder reads a page that the last crawl did not fetch. That may have been replaced by one which
// was not kept, or be from before a redesign, so it is checked against what its request last gave.
func (r *pageReuser) readOlder(ctx context.Context, v *visit, page *kept.Page) error {
	if !r.batch.Reuse.Reparse {
		return errNotKept
	}
	last, err := r.cache.Last(ctx, page.Request)
	if err != nil {
		return storeError{err}
	}
	if !r.isLatest(v.task, page, last) {
		return errNotKept
	}
	cause := r.parse(ctx, v, page)
	if page.Response == nil || crawlEnder(cause) != nil || errors.Is(cause, spider.ErrGone) {
		return cause
	}
	if last, err = r.cache.Load(ctx, last); err != nil {
		return storeError{err}
	}
	if cause == nil && !extract.HasLost(v.result, last) {
		return nil
	}
	*v = visit{task: v.task, url: v.task.URL}
	if !v.task.Archived || last == nil || len(last.Items) == 0 {
		return errNotKept
	}
	// Its items stay as they are, as they would in any other batch.
	v.task.cached = last
	v.replay()
	v.result.Tasks = nil
	return nil
}

// isLatest reports whether no batch can have seen a newer version of an older page.
func (r *pageReuser) isLatest(task *claimedTask, page *kept.Page, last *state.CachedPage) bool {
	switch {
	case last != nil && last.BodyHash != 0:
		return last.BodyHash == page.Content
	case task.Stamp != "":
		return task.Stamp == page.Task.Stamp
	default:
		return r.batch.Incremental && !task.Listing || r.batch.Reuse.Since.Sub(page.FetchedAt) < task.FreshFor
	}
}

// These bound the archived tasks of one transaction.
const (
	archiveChunk      = 1000
	archiveChunkBytes = store.ScanBytes / 2
)

// queueArchive queues the kept pages of an incremental spider that nothing leads to any more.
func (r *pageReuser) queueArchive(ctx context.Context, writer *state.Writer, queued func([]store.TaskRow)) error {
	var tasks []*state.Task
	var rows []store.TaskRow
	size := 0
	flush := func(last bool) error {
		err := writer.AddArchived(ctx, tasks, last)
		queued(rows)
		tasks = nil
		rows = nil
		size = 0
		return err
	}
	if r.pages == nil {
		return flush(true)
	}
	for met, err := range r.pages.Visits(ctx) {
		if err != nil {
			r.warn(ctx, err)
			break
		}
		tasks = append(tasks, &state.Task{Task: met.Task, ID: met.ID, Depth: met.Depth, Trust: met.Trust, Archived: true})
		rows = append(rows, store.TaskRow{Host: spider.Host(met.Task.URL), Priority: met.Task.Priority})
		size += linkSize(&met.Task)
		if len(tasks) < archiveChunk && size < archiveChunkBytes {
			continue
		}
		if err := flush(false); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return flush(true)
}
