package download

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// A page that is not as expected may mean that the session has expired, or may just be a bad
// page. Only a page that then passes under a new session proves that logging in helped.
// Even that may be chance, so logins soon need evidence. Without proof they grow rare,
// since many of them may lock the account.
const (
	// freeLogins are made without proof, and without further evidence.
	freeLogins = 2
	// Up to maxUnproven are made if a session that worked then fails one page twice, or
	// expiryRun pages in a row.
	maxUnproven = 4
	expiryRun   = 8
)

// unprovenBackoff spaces the logins beyond those.
var unprovenBackoff = backoff.Policy{First: time.Minute, Limit: time.Hour}

// A session counts logins, so that many pages that find one expired renew it once.
type session struct {
	logins atomic.Int64
	// unproven counts the renewals. One that helps takes it back to freeLogins.
	unproven atomic.Int64
	// worked says that a page has passed in this session. failuresInRow have failed since the last that did.
	worked        atomic.Bool
	failuresInRow atomic.Int64

	mu sync.Mutex // held while logging in; guards the rest
	// nextAt is when another login may be made whatever the evidence.
	nextAt time.Time
	// firstFailure is why EnsureLogin failed.
	firstFailure error
}

// Session identifies the present login. Note it before a request, to pass to Unexpected or Expected.
func (d *Downloader) Session() int64 { return d.session.logins.Load() }

// Login starts the first session. A login that fails returns a usercode.StopError.
func (d *Downloader) Login(ctx context.Context) error {
	if d.options.Authenticator == nil {
		return nil
	}
	// A refused login is not tried again, since that may lock the account.
	err := usercode.Call(ctx, d.options.GiveUpAfter, func() error {
		return d.options.Authenticator.Login(ctx, func(task spider.Task) (*spider.Response, error) { return d.Fetch(ctx, task) })
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return usercode.StopError{Reason: fmt.Errorf("login failed: %w", err)}
	}
	d.session.worked.Store(false)
	d.session.failuresInRow.Store(0)
	d.session.logins.Add(1)
	return nil
}

// EnsureLogin starts the first session unless there is one. It tries only once.
func (d *Downloader) EnsureLogin(ctx context.Context) error {
	if d.options.Authenticator == nil || d.Session() > 0 {
		return nil
	}
	s := &d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.Session() == 0 && s.firstFailure == nil {
		s.firstFailure = d.Login(ctx)
	}
	return s.firstFailure
}

// Unexpected notes that a page which was fetched in a session was not as expected, and logs
// in again if that may help. FailedIn is as for Expected. It reports whether there is a newer
// session to try the page in.
func (d *Downloader) Unexpected(ctx context.Context, fetchedIn, failedIn int64) (renewed bool, err error) {
	if d.options.Authenticator == nil {
		return false, nil
	}
	s := &d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.Session() != fetchedIn {
		return true, nil
	}
	failures := s.failuresInRow.Add(1)
	unproven := s.unproven.Load()
	failsTwice := failedIn == fetchedIn
	looksExpired := s.worked.Load() && (failsTwice || failures >= expiryRun) && unproven < maxUnproven
	if unproven >= freeLogins && !looksExpired && time.Now().Before(s.nextAt) {
		return false, nil
	}
	unproven = s.unproven.Add(1)
	s.nextAt = time.Now().Add(unprovenBackoff.Wait(int(unproven) - freeLogins + 1))
	return true, d.Login(ctx)
}

// Expected notes that a page passed in a session. FailedIn is the session in which the same
// page was last not as expected, or 0.
func (d *Downloader) Expected(fetchedIn, failedIn int64) {
	s := &d.session
	if d.options.Authenticator == nil {
		return
	}
	if failedIn != 0 && failedIn != fetchedIn {
		s.unproven.Store(min(s.unproven.Load(), freeLogins))
	}
	if fetchedIn == d.Session() {
		s.worked.Store(true)
		s.failuresInRow.Store(0)
	}
}
