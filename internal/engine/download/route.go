package download

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A refusal may be of the page, or of the proxy or account that asked for it. Only a success by another
// way shows which, so a refused request goes on by other ways, and those that were refused are set aside if one passes.

// mostWays bounds the ways that one task is tried by.
const mostWays = 8

// A Route is the account and proxy by which one task goes, and those by which it has been refused. Its zero value is ready.
type Route struct {
	account *account
	way     fetch.Way
	// isPinned keeps it to its account.
	isPinned bool

	refusedAccounts []*account
	refusal         error
	tries           int
	// sent is its last request as the middleware left it, if there is any middleware.
	sent *sentRequest
	// isForPage says that this request is for the page of a task.
	isForPage bool
}

type routeKey struct{}

// Context returns one in which requests go by the route.
func (r *Route) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, routeKey{}, r)
}

// accountOf returns the account of the context's route, or else the first that is logged in.
func (d *Downloader) accountOf(ctx context.Context) *account {
	if route, exists := ctx.Value(routeKey{}).(*Route); exists && route.account != nil {
		return route.account
	}
	isLoggedIn := func(a *account) bool { return a.session.logins.Load() > 0 && a.refusal.Load() == nil }
	return d.accounts.all[max(0, slices.IndexFunc(d.accounts.all, isLoggedIn))]
}

// routeOf returns a new route if the context has none.
func routeOf(ctx context.Context) *Route {
	if route, exists := ctx.Value(routeKey{}).(*Route); exists {
		return route
	}
	return &Route{}
}

func (d *Downloader) wayOf(ctx context.Context) *fetch.Way {
	route := routeOf(ctx)
	a := d.accountOf(ctx)
	route.way.Jar = a.jar
	route.way.Kept = a.proxy
	return &route.way
}

// Choose gives a route the account whose turn it is, logged in. It fails with a usercode.StopError if none can be.
func (d *Downloader) Choose(ctx context.Context, r *Route) error {
	for {
		r.account = d.accounts.next(r.refusedAccounts)
		if r.account == nil {
			return d.accounts.allRefused()
		}
		if err := d.ensureLogin(ctx, r.account); !errors.Is(err, errAccountRefused) {
			return err
		}
	}
}

// mayBeTheWay reports whether another proxy or account could meet something else than this error.
func (d *Downloader) mayBeTheWay(cause error) bool {
	status := fetch.StatusOf(cause)
	if len(d.options.RetryStatuses) == 0 && (status == http.StatusForbidden || status == http.StatusTooManyRequests) {
		return true
	}
	return slices.Contains(d.options.RetryStatuses, status) || errors.Is(cause, spider.ErrRetry) || (status == 0 && fetch.IsUnreachable(cause))
}

// TryAnother reports whether a request that ended with cause is to be made again by another way, which the route then has.
func (d *Downloader) TryAnother(r *Route, cause error) bool {
	if asked, isAsked := errors.AsType[askedRetry](cause); isAsked {
		isFree := asked.hasOtherWay && r.tries < mostWays-1
		if isFree {
			r.tries++
		}
		return isFree
	}
	if cause == nil || r.tries == mostWays-1 || !d.mayBeTheWay(cause) || fetch.IsProxyFailure(cause) {
		return false
	}
	wasAnswered := fetch.StatusOf(cause) != 0 || !fetch.IsUnreachable(cause)
	hasOtherAccount := false
	if wasAnswered && !r.isPinned && r.account != nil && len(d.accounts.all) > 1 {
		avoid := append(slices.Clip(r.refusedAccounts), r.account)
		hasOtherAccount = slices.ContainsFunc(d.accounts.all,
			func(a *account) bool { return a.refusal.Load() == nil && !slices.Contains(avoid, a) })
	}
	hasOtherProxy := d.client.HasOtherProxy(&r.way)
	if hasOtherProxy {
		r.way.Avoid = append(r.way.Avoid, r.way.Used)
	}
	if hasOtherAccount {
		r.refusedAccounts = append(r.refusedAccounts, r.account)
	}
	if hasOtherProxy || hasOtherAccount {
		r.tries++
		r.refusal = cause
	}
	return hasOtherProxy || hasOtherAccount
}

// Conclude sets aside the ways by which a route was refused, if its last request has passed.
func (d *Downloader) Conclude(r *Route, url string, cause error) {
	if r.tries == 0 || (cause != nil && !errors.Is(cause, spider.ErrGone)) {
		return
	}
	host := spider.Host(url)
	for _, address := range r.way.Avoid {
		if address == r.way.Used {
			continue
		}
		if name := d.client.BanProxy(address, host); name != "" {
			d.options.Log.Warn().Str("proxy", name).Str("for", host).Err(r.refusal).
				Msg("a proxy failed where another got through; it is set aside")
		}
	}
	for _, a := range r.refusedAccounts {
		if a != r.account && !a.isResting() {
			a.restsUntil.Store(time.Now().Add(restTime).UnixNano())
			d.options.Log.Warn().Str("account", a.Name).Err(r.refusal).Msg("an account was refused where another got through; it is set aside")
		}
	}
}
