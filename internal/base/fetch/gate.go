package fetch

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A host that answers 429 or 503 gets a penalty: a least time between requests,
// which each such answer multiplies and each success shrinks. A 503 weighs
// less, since many sites give one now and then at any speed.
const (
	minPenalty      = 5 * time.Millisecond
	maxFirstPenalty = 500 * time.Millisecond
	maxPenaltyOn429 = 10 * time.Second
	maxPenaltyOn503 = time.Second
	growthOn429     = 2
	growthOn503     = 1.25
	decayOnSuccess  = 0.9
)

// Gates holds a Gate for each host in use. Share one among the spiders of a
// process. The zero value is ready.
type Gates struct {
	mu      sync.Mutex
	byHost  map[string]*Gate
	sweepAt int
}

// A Gate spaces and bounds the requests to one host.
type Gate struct {
	users int // guarded by Gates.mu

	mu      sync.Mutex
	active  int
	waiting []*waiter

	pausedUntil time.Time
	due         time.Time // when the next request conforms to the rate, without a burst
	lastStart   time.Time
	pace        time.Duration // recent time between requests
	penalty     time.Duration
	penalizedAt time.Time
	recoveredAt time.Time
}

type waiter struct {
	limit    int
	admitted chan struct{}
}

// Hold returns the gate of a host, which is kept at least until release.
func (g *Gates) Hold(host string) (gate *Gate, release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	gate = g.byHost[host]
	if gate == nil {
		if len(g.byHost) >= g.sweepAt {
			g.sweep()
		}
		gate = &Gate{}
		g.byHost[host] = gate
	}
	gate.users++
	return gate, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		gate.users--
	}
}

// sweep forgets the gates that nobody holds and that hold nobody back.
func (g *Gates) sweep() {
	const minSweep = 1024
	kept := map[string]*Gate{}
	now := time.Now()
	for host, gate := range g.byHost {
		gate.mu.Lock()
		if gate.users > 0 || gate.pausedUntil.After(now) || gate.due.After(now) || now.Sub(gate.penalizedAt) < time.Minute {
			kept[host] = gate
		}
		gate.mu.Unlock()
	}
	g.byHost = kept
	g.sweepAt = 2*len(kept) + minSweep
}

// Enter waits, first come first served, until fewer than limit requests are
// under way. Call Leave after it returns nil.
func (g *Gate) Enter(ctx context.Context, limit int) error {
	if g.TryEnter(limit) {
		return nil
	}
	w := &waiter{limit: limit, admitted: make(chan struct{})}
	g.mu.Lock()
	g.waiting = append(g.waiting, w)
	g.admit()
	g.mu.Unlock()

	select {
	case <-w.admitted:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.waiting, w); i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	} else {
		g.active--
	}
	g.admit()
	return ctx.Err()
}

// TryEnter is Enter without the wait.
func (g *Gate) TryEnter(limit int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	free := g.active < limit && len(g.waiting) == 0
	if free {
		g.active++
	}
	return free
}

// Leave ends a request.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active--
	g.admit()
}

func (g *Gate) admit() {
	for len(g.waiting) > 0 && g.active < g.waiting[0].limit {
		g.active++
		close(g.waiting[0].admitted)
		g.waiting = slices.Delete(g.waiting, 0, 1)
	}
}

// Start counts a request as starting now and returns 0, or returns how long it
// must wait before asking again. Requests are interval apart on average, with
// up to burst at once.
func (g *Gate) Start(now time.Time, interval time.Duration, burst int) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	slack := interval * time.Duration(max(burst, 1)-1)
	if wait := max(g.pausedUntil.Sub(now), g.due.Add(-slack).Sub(now), g.lastStart.Add(g.penalty).Sub(now)); wait > 0 {
		return wait
	}
	if g.due.Before(now) {
		g.due = now
	}
	g.due = g.due.Add(interval)
	if !g.lastStart.IsZero() {
		// It is a moving average, in which the newest gap weighs an eighth.
		g.pace += (min(now.Sub(g.lastStart), maxFirstPenalty) - g.pace) / 8
	}
	g.lastStart = now
	return 0
}

// Pause holds back every request until the given time.
func (g *Gate) Pause(until time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if until.After(g.pausedUntil) {
		g.pausedUntil = until
	}
}

// PausedUntil returns the latest time given to Pause.
func (g *Gate) PausedUntil() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pausedUntil
}

// OpensAt returns when the host's pause, rate and penalty let another request start, leaving bursts aside.
func (g *Gate) OpensAt() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.MaxFunc([]time.Time{g.pausedUntil, g.due, g.lastStart.Add(g.penalty)}, time.Time.Compare)
}

// Answered adapts the host's speed to the status of a request. A 503 to a
// request that has failed before speaks of its page, not of the speed, unless
// other such requests are getting through.
func (g *Gate) Answered(started time.Time, status int, failedBefore bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case status == http.StatusTooManyRequests:
		g.slowDown(started, growthOn429, maxPenaltyOn429)
	case status == http.StatusServiceUnavailable && (!failedBefore || time.Since(g.recoveredAt) < maxPenaltyOn429):
		g.slowDown(started, growthOn503, maxPenaltyOn503)
	default:
		if failedBefore && status < http.StatusBadRequest {
			g.recoveredAt = time.Now()
		}
		g.penalty = time.Duration(float64(g.penalty) * decayOnSuccess)
		if g.penalty < minPenalty/5 {
			g.penalty = 0
		}
	}
}

// slowDown multiplies the penalty, which starts from the recent pace.
func (g *Gate) slowDown(started time.Time, growth float64, limit time.Duration) {
	if started.Before(g.penalizedAt) {
		return // it was under way already, and says nothing of the new speed
	}
	base := g.penalty
	if base == 0 {
		base = max(g.pace, minPenalty)
	}
	grown := min(limit, time.Duration(float64(base)*growth))
	g.penalty = max(g.penalty, grown)
	g.penalizedAt = time.Now()
}
