package download

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/fetch"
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

// A session numbers its logins, so that many pages that find one expired renew it once.
type session struct {
	logins atomic.Int64
	// unproven counts the renewals. One that helps takes it back to freeLogins.
	unproven atomic.Int64
	// worked says that a page has passed since the last login began. failuresInRow have failed since the last that did.
	worked        atomic.Bool
	failuresInRow atomic.Int64

	mu sync.Mutex // held while logging in; guards the rest
	// nextAt is when another login may be made whatever the evidence.
	nextAt time.Time
	// firstFailure is why the first login failed.
	firstFailure error
}

// Session identifies the present login of the context's account. Note it before a request, to pass to Unexpected or Expected.
func (d *Downloader) Session(ctx context.Context) int64 {
	return d.accountOf(ctx).session.logins.Load()
}

// login starts a new session of an account. If that is refused, the account is set aside. The error is
// then a usercode.StopError, unless there is another account.
func (d *Downloader) login(ctx context.Context, a *account) error {
	ctx = (&Route{account: a, isPinned: true}).Context(ctx)
	a.session.worked.Store(false)
	// A refused login is not tried again, since that may lock the account.
	err := usercode.Call(ctx, d.options.GiveUpAfter, func() error {
		return a.Login(ctx, func(task spider.Task) (*spider.Response, error) { return d.Fetch(ctx, task) })
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if d.options.OnLogin != nil && len(d.options.Accounts) > 0 && !fetch.IsUnreachable(err) {
		d.options.OnLogin(ctx, &a.Account, err)
	}
	if err != nil {
		return d.refuse(a, err)
	}
	a.session.failuresInRow.Store(0)
	a.session.logins.Store(d.accounts.logins.Add(1))
	return nil
}

// ensureLogin starts an account's first session unless there is one. It tries only once.
func (d *Downloader) ensureLogin(ctx context.Context, a *account) error {
	s := &a.session
	if a.Authenticator == nil || s.logins.Load() > 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logins.Load() == 0 && s.firstFailure == nil {
		s.firstFailure = d.login(ctx, a)
	}
	return s.firstFailure
}

// EnsureLogin makes sure that an account is logged in. It fails with a usercode.StopError if none can be.
func (d *Downloader) EnsureLogin(ctx context.Context) error { return d.Choose(ctx, &Route{}) }

// Unexpected notes that a page which was fetched in a session was not as expected, and logs
// in again if that may help. FailedIn is as for Expected. It reports whether there is a newer
// session to try the page in.
func (d *Downloader) Unexpected(ctx context.Context, fetchedIn, failedIn int64) (renewed bool, err error) {
	a := d.accountOf(ctx)
	if a.Authenticator == nil {
		return false, nil
	}
	s := &a.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logins.Load() != fetchedIn || a.refusal.Load() != nil {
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
	if err := d.login(ctx, a); !errors.Is(err, errAccountRefused) {
		return true, err
	}
	return true, nil
}

// Expected notes that a page passed in a session. FailedIn is the session in which the same
// page was last not as expected, or 0.
func (d *Downloader) Expected(ctx context.Context, fetchedIn, failedIn int64) {
	a := d.accountOf(ctx)
	s := &a.session
	if a.Authenticator == nil {
		return
	}
	// A request may carry the new cookies before their login has ended, so fetchedIn can be too low.
	present := s.logins.Load()
	if failedIn != 0 && failedIn != present {
		s.unproven.Store(min(s.unproven.Load(), freeLogins))
	}
	s.worked.Store(true)
	if fetchedIn == present {
		s.failuresInRow.Store(0)
	}
}
