package download

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// A session counts logins, so that many pages that find one expired renew it once.
type session struct {
	mu     sync.Mutex // held while logging in
	logins atomic.Int64
}

// Session identifies the present login. Note it before a request, to pass to Login.
func (d *Downloader) Session() int64 { return d.session.logins.Load() }

// Login replaces a session, which is 0 before the first. It does nothing if another
// page has replaced that one already. A login that fails returns a usercode.StopError.
func (d *Downloader) Login(ctx context.Context, expired int64) (renewedByAnother bool, err error) {
	if d.options.Authenticator == nil {
		return false, nil
	}
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	if d.Session() != expired {
		return true, nil
	}
	// A refused login is not tried again, since that may lock the account.
	err = usercode.Call(ctx, d.options.GiveUpAfter, func() error {
		return d.options.Authenticator.Login(ctx, func(task spider.Task) (*spider.Response, error) { return d.Fetch(ctx, task) })
	})
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		return false, usercode.StopError{Reason: fmt.Errorf("login failed: %w", err)}
	}
	d.session.logins.Add(1)
	return false, nil
}
