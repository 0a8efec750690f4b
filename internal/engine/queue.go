package engine

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/frontier"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A claimedTask is the Value of a frontier.Task. One goroutine has it at a time.
type claimedTask struct {
	*state.Task
	// cached is nil unless the page cache has an entry with this fingerprint.
	cached      *state.CachedPage
	fingerprint uint64

	// isNotKept says that its kept page has been looked for, in vain.
	isNotKept bool
	// redirect is the next request, while the task follows redirects.
	redirect *fetch.Request
	route    download.Route
	counters spider.Counters
	attempts int
	// excused counts the further attempts, which were not the task's fault.
	excused int
	// cuts counts its requests that were cut off, which are no attempts.
	cuts int
	// unexpectedIn is the session in which its page was last not as expected, or 0.
	unexpectedIn int64
}

// A queue is the frontier.Queue of a batch's stored tasks.
type queue struct {
	store     store.Store
	cache     *state.PageCache
	batch     *state.Record
	spider    spider.Spider
	extractor *extract.Extractor
}

func (q *queue) Hosts(ctx context.Context, after string, limit int) ([]string, error) {
	return store.Read(ctx, q.store, func(r store.Reader) ([]string, error) { return r.ScanHosts(q.batch.Number, after, limit) })
}

func (q *queue) Claim(ctx context.Context, host string, minPriority, limit int) (tasks []*frontier.Task, exhausted bool, err error) {
	rows, err := q.store.Claim(ctx, q.batch.Number, host, minPriority, limit)
	if err != nil {
		return nil, false, err
	}
	preparer, _ := q.spider.(spider.Preparer)
	claimed := make([]*claimedTask, len(rows))
	tasks = make([]*frontier.Task, len(rows))
	size := 0
	for i, row := range rows {
		task, err := state.DecodeTask(row)
		if err != nil {
			return nil, false, err
		}
		if preparer != nil {
			preparer.Prepare(&task.Task)
		}
		claimed[i] = &claimedTask{Task: task, fingerprint: q.extractor.Fingerprint(task)}
		tasks[i] = &frontier.Task{Priority: row.Priority, Value: claimed[i]}
		size += len(row.Data)
	}
	exhausted = len(rows) < limit && size < store.ScanBytes
	return tasks, exhausted, q.lookUpCache(ctx, claimed)
}

// lookUpCache gives tasks the cached pages that are valid for them.
func (q *queue) lookUpCache(ctx context.Context, tasks []*claimedTask) error {
	if q.batch.Full || q.batch.Number == 1 {
		return nil
	}
	var candidates []*claimedTask
	var keys []state.CacheKey
	for _, task := range tasks {
		if task.fingerprint != 0 {
			candidates = append(candidates, task)
			keys = append(keys, state.CacheKey{Request: task.ID.Request(), Fingerprint: task.fingerprint})
		}
	}
	if len(keys) == 0 {
		return nil
	}
	pages, err := q.cache.LookUp(ctx, keys)
	for i, page := range pages {
		candidates[i].cached = page
	}
	return err
}

// GiveBack is called only where other workers have shares, which is on a shared store.
func (q *queue) GiveBack(ctx context.Context, tasks []*frontier.Task) error {
	rows := make([]store.TaskRow, len(tasks))
	for i, task := range tasks {
		rows[i] = task.Value.(*claimedTask).Claimed()
	}
	return q.store.(store.Shared).GiveBack(ctx, q.batch.Number, rows)
}
