package frontier

import (
	"fmt"
	"time"

	"github.com/recrawl/recrawl/internal/base/backoff"
)

const (
	// A host is down once downAfter different tasks in a row cannot reach it. Fewer
	// just use up their own retries.
	downAfter     = 20
	maxProbeDelay = 30 * time.Second
	// leastProbes is how often a host is probed, at least, before it is given up.
	leastProbes = 4
	// maxExcused bounds the attempts that a task may lose to a host's rate limit
	// without using up its retries.
	maxExcused = 20
)

// health follows whether a host answers. While it is down, its tasks wait
// without using up their retries, and one request at a time probes it.
type health struct {
	retryDelay, giveUpAfter time.Duration

	failuresInRow int
	lastCause     error
	downSince     time.Time
	probes        int
	probeAt       time.Time
	givenUp       error
	// lastGood is the Probe of the last good answer. Probing with it tells a dead
	// host from a run of dead pages.
	lastGood any
	// recoveries counts the tasks that were throttled and then got through.
	recoveries int
}

// history is what a host's health needs to know of one task's earlier attempts.
type history struct {
	throttled bool
	excused   int
	// recoveries is the host's count at the task's last failure.
	recoveries int
}

// An Answer is any that shows the host to be up.
type Answer struct {
	// Probe, if it is set, stands for a request that the host answered well.
	Probe any
}

// A Failure is a request that did not get through to its host.
type Failure struct {
	Cause error
	// Throttled says that the host asked for fewer requests.
	Throttled bool
	// FirstAttempt says that the task has used up none of its retries.
	FirstAttempt bool
	// ByProxy says that no proxy could be reached, so that nothing is known of the host itself.
	ByProxy bool
}

func (h *health) isDown() bool { return !h.downSince.IsZero() && h.givenUp == nil }

func (h *health) isGood() bool { return h.downSince.IsZero() }

func (h *health) scheduleProbe(now time.Time) {
	wait := backoff.Policy{First: h.retryDelay, Limit: maxProbeDelay}.Wait(h.probes)
	h.probeAt = now.Add(min(wait, h.giveUpAfter/leastProbes))
}

// startProbe returns the request to probe with, or nil to probe with a real task.
// It takes turns, since the last good page may itself have died.
func (h *health) startProbe(now time.Time) any {
	h.probes++
	h.scheduleProbe(now)
	if h.probes%2 == 0 {
		return nil
	}
	return h.lastGood
}

func (h *health) answered(past *history, answer Answer) {
	if h.isDown() {
		h.downSince = time.Time{}
		h.probes = 0
	}
	h.failuresInRow = 0
	if past.throttled {
		h.recoveries++
	}
	past.throttled = false
	if answer.Probe != nil {
		h.lastGood = answer.Probe
	}
}

// failed reports whether the failure is the host's fault rather than the task's.
func (h *health) failed(now time.Time, past *history, failure Failure) (hostsFault bool) {
	h.lastCause = failure.Cause
	if failure.FirstAttempt {
		h.failuresInRow++
	}
	switch {
	case h.isGood() && h.failuresInRow >= downAfter:
		h.downSince = now
		h.scheduleProbe(now)
	case h.isDown() && now.Sub(h.downSince) >= h.giveUpAfter:
		h.givenUp = fmt.Errorf("gave up on the host after %s: %w", h.giveUpAfter, failure.Cause)
	}
	// A rate limit that lets other tasks through in the end says nothing of this page.
	othersGetThrough := failure.Throttled && h.recoveries > past.recoveries && past.excused < maxExcused
	past.throttled = failure.Throttled
	past.recoveries = h.recoveries
	if h.isDown() || othersGetThrough {
		past.excused++
		return true
	}
	return false
}

// Answered records that the host answered a task's request.
func (f *Frontier) Answered(t *Task, answer Answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := t.lane
	if l.health.isDown() {
		f.options.Log.Info().Str("host", l.host).Msg("the host answers again")
		l.changed.Wake()
	}
	l.health.answered(&t.past, answer)
	l.answering = true
}

// Failed records that a task's request did not get through. It reports whether that
// was the host's fault, in which case the attempt is not to count against the task.
func (f *Frontier) Failed(t *Task, failure Failure) (hostsFault bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := t.lane
	wasDown := l.health.isDown()
	hostsFault = l.health.failed(time.Now(), &t.past, failure)
	switch isDown := l.health.isDown(); {
	case isDown && !wasDown:
		message := "the host is down; its tasks wait while it is probed"
		if failure.ByProxy {
			message = "no proxy works; the tasks wait until one does"
		}
		f.options.Log.Warn().Str("host", l.host).Err(failure.Cause).Stringer("give_up_after", f.options.GiveUpAfter).
			Msg(message)
		// Tasks from further on in the queue make better probes, but thousands of hosts cannot each have so many.
		l.window = max(l.minWindow, min(maxWindow, maxHeldIfFailing/len(f.lanes)))
		f.askForRefill(l)
	case wasDown && !isDown && failure.ByProxy:
		f.options.Log.Error().Str("host", l.host).Err(failure.Cause).Msg("no proxy came back; the remaining tasks fail")
	case wasDown && !isDown:
		f.options.Log.Error().Str("host", l.host).Err(failure.Cause).Msg("the host stayed down; its remaining tasks fail")
	}
	return hostsFault
}

// FailingHost returns the host whose last requests have failed for the most tasks, and its last error. The host is "" if there is none.
func (f *Frontier) FailingHost() (host string, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	most := 2 // So few may be dead pages.
	for _, l := range f.lanes {
		if l.health.failuresInRow > most {
			most = l.health.failuresInRow
			host = l.host
			cause = l.health.lastCause
		}
	}
	return host, cause
}
