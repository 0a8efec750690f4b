package batch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/recrawl/recrawl/spider"
)

// A session counts logins, so that many pages that find one expired renew it once.
type session struct {
	mu     sync.Mutex
	logins atomic.Int64
}

// login logs in, unless another page has done so since the count was seen. A
// login that fails stops the batch.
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
	// A refused login is not tried again: that may lock the account.
	err = c.extension(ctx, func() error {
		return authenticator.Login(ctx, func(t spider.Task) (*spider.Response, error) { return c.Fetch(ctx, t) })
	})
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		return false, stopError{fmt.Errorf("login failed: %w", err)}
	}
	c.session.logins.Add(1)
	return false, nil
}
