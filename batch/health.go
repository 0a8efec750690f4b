package batch

import (
	"fmt"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
)

const (
	// downAfter different tasks in a row that cannot reach a host mean that it is
	// down. Fewer just use up their own retries.
	downAfter     = 20
	maxProbeDelay = 30 * time.Second
	// maxThrottled bounds the attempts that a task may lose to a host's rate
	// limit without using up its retries.
	maxThrottled = 20
)

// health follows whether a host answers. While it is down, its tasks wait
// without using up their retries and one request at a time probes it.
type health struct {
	streak    int
	downSince time.Time
	probes    int
	probeAt   time.Time
	givenUp   error
	// lastGood answered well. Probing with it tells a dead host from a run of
	// dead pages.
	lastGood *fetch.Request
	// recoveries counts tasks that were throttled and then got through.
	recoveries int
}

func (h *health) down() bool { return !h.downSince.IsZero() && h.givenUp == nil }

func (h *health) good() bool { return h.downSince.IsZero() }

// probe returns a task that only tests the host, or nil to test with a real one.
func (h *health) probe(now time.Time, job *Job) *task {
	h.probes++
	h.probeAt = now.Add(min(job.backoff(h.probes, maxProbeDelay), job.GiveUpAfter/4))
	if h.lastGood == nil || h.probes%2 == 0 {
		return nil
	}
	t := &task{hop: h.lastGood, probing: true}
	t.Task.URL = h.lastGood.URL
	return t
}

// reached records that the host answered a request.
func (f *frontier) reached(l *lane, t *task, request *fetch.Request, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := l.health
	if h.down() {
		f.job.Log.Info().Str("host", l.host).Msg("the host answers again")
		h.downSince, h.probes = time.Time{}, 0
		poke(l.wake)
	}
	if h.streak = 0; t.throttled {
		h.recoveries++
	}
	if ok {
		h.lastGood = request
	}
}

// unreached records that a request did not get through, and reports whether
// that was the host's fault rather than the task's.
func (f *frontier) unreached(l *lane, t *task, cause error) (hostsFault bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h, now := l.health, time.Now()
	if t.attempts == 0 {
		h.streak++
	}
	switch {
	case h.good() && h.streak >= downAfter:
		h.downSince, h.probeAt = now, now.Add(min(f.job.RetryDelay, f.job.GiveUpAfter/4))
		l.window = maxWindow // to have tasks from further on to probe with
		f.offer(l)
		f.job.Log.Warn().Str("host", l.host).Err(cause).Stringer("give_up_after", f.job.GiveUpAfter).
			Msg("the host is down; its tasks wait while it is probed")
	case h.down() && now.Sub(h.downSince) >= f.job.GiveUpAfter:
		h.givenUp = fetch.Permanent(fmt.Errorf("gave up on the host after %s: %w", f.job.GiveUpAfter, cause))
		f.job.Log.Error().Str("host", l.host).Err(cause).Msg("the host stayed down; its remaining tasks fail")
	}
	othersGetThrough := t.throttled && h.recoveries > t.recoveries && t.uncounted < maxThrottled
	t.recoveries = h.recoveries
	return h.down() || othersGetThrough
}
