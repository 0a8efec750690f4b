package engine

import (
	"context"

	"github.com/recrawl/recrawl/spider"
)

// A Sampler fetches single pages for a job as a batch would, in one session, and stores nothing.
type Sampler struct {
	trier    *trier
	loggedIn bool
}

// NewSampler returns a sampler for the named spider, which must be closed.
func NewSampler(name string, job *Job) (*Sampler, error) {
	t, err := newTrier(name, job)
	return &Sampler{trier: t}, err
}

// Close ends the session.
func (s *Sampler) Close() { s.trier.downloader.Close() }

func (s *Sampler) logIn(ctx context.Context) error {
	if s.loggedIn {
		return nil
	}
	err := s.trier.downloader.Login(ctx)
	s.loggedIn = err == nil
	return err
}

// Fetch returns the page of a task, unparsed.
func (s *Sampler) Fetch(ctx context.Context, wanted spider.Task) (*spider.Response, error) {
	if err := s.logIn(ctx); err != nil {
		return nil, err
	}
	task, err := s.trier.prepare(ctx, wanted)
	if err != nil {
		return nil, err
	}
	return s.trier.fetch(ctx, task)
}

// FirstTasks returns up to limit of the source's first tasks, and takes none from a queue.
func (s *Sampler) FirstTasks(ctx context.Context, limit int) ([]spider.Task, error) {
	if err := s.logIn(ctx); err != nil {
		return nil, err
	}
	return s.trier.firstTasks(ctx, limit)
}
