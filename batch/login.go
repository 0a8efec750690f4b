package batch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/recrawl/recrawl/internal/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A session counts logins, so that many pages that find one expired renew it once.
type session struct {
	mu     sync.Mutex
	logins atomic.Int64
}

// login logs in, unless another page has done so since the count was seen. A
// login that keeps failing stops the batch.
func (c *crawler) login(ctx context.Context, seen int64) (renewedByAnother bool, err error) {
	authenticator, ok := c.job.Spider.(spider.Authenticator)
	if !ok {
		return false, nil
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	if c.session.logins.Load() != seen {
		return true, nil
	}
	for failures := 1; ; failures++ {
		// Only trouble on the way is tried again: a refused password may lock the account.
		passing := false
		err := c.extension(ctx, func() error {
			return authenticator.Login(ctx, func(t spider.Task) (*spider.Response, error) {
				page, err := c.fetchForLogin(ctx, t)
				passing = err != nil && !fetch.IsPermanent(err)
				return page, err
			})
		})
		switch {
		case err == nil:
			c.session.logins.Add(1)
			return false, nil
		case ctx.Err() != nil:
			return false, ctx.Err()
		case !passing || failures > c.job.Retries:
			return false, stopError{fmt.Errorf("login failed: %w", err)}
		}
		if err := sleep(ctx, c.job.backoff(failures, c.job.GiveUpAfter)); err != nil {
			return false, err
		}
	}
}

func (c *crawler) fetchForLogin(ctx context.Context, step spider.Task) (*spider.Response, error) {
	t := &task{}
	if t.queued, _ = firstTask(step, nil); t.Task.Invalid != "" {
		return nil, fetch.Permanent(fmt.Errorf("%s", t.Task.Invalid))
	}
	request := t.request()
	request.Edit = c.middleware(t)
	response, err := fetch.Follow(ctx, request, c.send)
	if err != nil {
		return nil, err
	}
	if !response.OK() {
		return nil, fmt.Errorf("%s: %w", response.URL, fetch.StatusError(response.Status))
	}
	return response.Page(t.Task, c.job.Encoding)
}
