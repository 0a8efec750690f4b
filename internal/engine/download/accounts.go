package download

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// An Account is one of several logins.
type Account struct {
	spider.Authenticator
	// Name is shown to the user. Version changes with its credentials, and is too short to give them away.
	Name    string
	Version uint16
	// Refusal, if set, is why it must not log in for now.
	Refusal error
}

// An account has its own cookies, proxy and session. A spider without accounts has one, which may not log in.
type account struct {
	Account
	jar     http.CookieJar
	proxy   *fetch.KeptProxy
	session session
	// refusal is set once its login has been refused, and restsUntil when the site has refused its requests.
	refusal    atomic.Pointer[error]
	restsUntil atomic.Int64 // Unix nanoseconds
}

// restTime is how long an account is left alone whose request was refused where another's passed.
const restTime = 10 * time.Minute

type accountPool struct {
	all []*account
	// turn counts the choices, and logins the sessions of all accounts.
	turn, logins atomic.Int64
}

func newAccountPool(options *Options, jar http.CookieJar) *accountPool {
	if len(options.Accounts) == 0 {
		return &accountPool{all: []*account{{Account: Account{Authenticator: options.Authenticator}, jar: jar}}}
	}
	pool := &accountPool{}
	for _, given := range options.Accounts {
		a := &account{Account: given, jar: fetch.NewJar(), proxy: &fetch.KeptProxy{}}
		if given.Refusal != nil {
			a.refusal.Store(&given.Refusal)
		}
		pool.all = append(pool.all, a)
	}
	return pool
}

func (a *account) isResting() bool { return time.Now().UnixNano() < a.restsUntil.Load() }

// next returns the account whose turn it is. It takes one that rests or is avoided only if it
// must, and returns nil if all logins have been refused.
func (p *accountPool) next(avoid []*account) (fallback *account) {
	for range p.all {
		a := p.all[int(p.turn.Add(1)-1)%len(p.all)]
		if a.refusal.Load() == nil && !a.isResting() && !slices.Contains(avoid, a) {
			return a
		}
	}
	// Other goroutines take turns too, so the loop above may not have seen them all.
	for _, a := range p.all {
		if a.refusal.Load() == nil && (fallback == nil || (!a.isResting() && !slices.Contains(avoid, a))) {
			fallback = a
		}
	}
	return fallback
}

// errAccountRefused says that one account cannot log in, and that others may.
var errAccountRefused = errors.New("the account was refused")

func (d *Downloader) refuse(a *account, cause error) error {
	a.refusal.Store(&cause)
	if d.accounts.next(nil) == nil {
		return d.accounts.allRefused()
	}
	d.options.Log.Warn().Str("account", a.Name).Err(cause).Msg("the login was refused; the account is set aside, and the others go on")
	return errAccountRefused
}

func (p *accountPool) allRefused() error {
	cause := *p.all[0].refusal.Load()
	if len(p.all) > 1 {
		return usercode.StopError{Reason: fmt.Errorf("login failed for all %d accounts; for %s: %w", len(p.all), p.all[0].Name, cause)}
	}
	return usercode.StopError{Reason: fmt.Errorf("login failed: %w", cause)}
}
