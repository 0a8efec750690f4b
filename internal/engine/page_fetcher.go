package engine

import (
	"context"

	"github.com/recrawl/recrawl/spider"
)

// A PageFetcher fetches single pages for a job as a batch would, in one session, and stores nothing.
type PageFetcher struct {
	trier    *trier
	loggedIn bool
}

// NewPageFetcher returns a fetcher for the named spider, which must be closed.
func NewPageFetcher(name string, job *Job) (*PageFetcher, error) {
	t, err := newTrier(name, job)
	return &PageFetcher{trier: t}, err
}

// Close ends the session.
func (f *PageFetcher) Close() { f.trier.downloader.Close() }

func (f *PageFetcher) logIn(ctx context.Context) error {
	if f.loggedIn {
		return nil
	}
	err := f.trier.downloader.EnsureLogin(ctx)
	f.loggedIn = err == nil
	return err
}

// Fetch returns the page of a task, unparsed.
func (f *PageFetcher) Fetch(ctx context.Context, wanted spider.Task) (*spider.Response, error) {
	if err := f.logIn(ctx); err != nil {
		return nil, err
	}
	task, err := f.trier.prepare(ctx, wanted)
	if err != nil {
		return nil, err
	}
	return f.trier.fetch(ctx, task)
}

// FirstTasks returns up to limit of the source's first tasks, and takes none from a queue.
func (f *PageFetcher) FirstTasks(ctx context.Context, limit int) ([]spider.Task, error) {
	if err := f.logIn(ctx); err != nil {
		return nil, err
	}
	return f.trier.firstTasks(ctx, limit)
}
