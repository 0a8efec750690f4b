package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// firstTasks returns at least one and at most limit of the tasks that the spider's source gives.
func (t *trier) firstTasks(ctx context.Context, limit int) ([]spider.Task, error) {
	queue := &peekQueue{Fetcher: t.downloader, limit: limit}
	err := usercode.Recover(func() error { return t.job.Spider.Start(ctx, queue) })
	given, refused := queue.result()
	// A source in another process may give the refusal back in its own words.
	if err != nil && !refused {
		return nil, err
	}
	if len(given) == 0 {
		return nil, errors.New("the task source gives no task")
	}
	return given, nil
}

// firstOfSource returns the first task that the spider's source gives.
func (t *trier) firstOfSource(ctx context.Context) (spider.Task, error) {
	tasks, err := t.firstTasks(ctx, 1)
	if err != nil {
		return spider.Task{}, err
	}
	return tasks[0], nil
}

// A peekQueue takes tasks up to a limit. It refuses every Flush, so that a source which
// removes what is stored removes nothing.
type peekQueue struct {
	spider.Fetcher
	limit int

	mu      sync.Mutex
	tasks   []spider.Task
	refused bool
}

var errEnough = errors.New("no more tasks are needed")

func (q *peekQueue) Add(task spider.Task) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.tasks) < q.limit {
		q.tasks = append(q.tasks, task)
	}
	if len(q.tasks) < q.limit {
		return nil
	}
	q.refused = true
	return errEnough
}

func (q *peekQueue) Flush() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refused = true
	return errEnough
}

// result returns the tasks, and whether the source was told to stop.
func (q *peekQueue) result() (tasks []spider.Task, refused bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tasks, q.refused
}
