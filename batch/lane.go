package batch

import (
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"
)

// A lane holds the claimed tasks of one host. The frontier's mutex guards it.
type lane struct {
	host   string
	pace   pace
	health *health
	wake   chan struct{}

	ready  []*task // highest priority first
	later  []*task // waiting for a retry, soonest first
	active int
	held   int // claimed for this host and not finished, wherever they are

	// more says that the store may hold tasks, of up to storedPriority.
	more           bool
	storedPriority int
	arrivals       int // counts news of more, which a claim under way may miss
	lined          bool
	window         int
	claimedAt      time.Time
	claimedFull    bool
}

func (l *lane) isParked() bool { return strings.HasPrefix(l.host, parkedPrefix) }

func (l *lane) outranked() bool {
	return l.more && len(l.ready) > 0 && l.ready[0].row.Priority < l.storedPriority
}

// insert puts a task first or last among those of its priority.
func (l *lane) insert(t *task, first bool) {
	at := sort.Search(len(l.ready), func(i int) bool {
		other := l.ready[i].row.Priority
		return other < t.row.Priority || first && other == t.row.Priority
	})
	l.ready = slices.Insert(l.ready, at, t)
}

// pop returns a task to start, or else how long to wait: 0 for until woken.
func (l *lane) pop(now time.Time, job *Job, hold bool) (t *task, wait time.Duration) {
	h := l.health
	for len(l.later) > 0 && (!l.later[0].due.After(now) || h.givenUp != nil) {
		l.insert(l.later[0], true)
		l.later[0], l.later = nil, l.later[1:]
	}
	if len(l.later) > 0 {
		wait = l.later[0].due.Sub(now)
	}
	if len(l.ready) == 0 || hold {
		return nil, wait
	}
	if h.down() {
		if l.active > 0 {
			return nil, 0
		}
		if h.probeAt.After(now) {
			return nil, h.probeAt.Sub(now)
		}
		if t = h.probe(now, job); t == nil {
			// The head of the queue may be a run of dead pages, so any task probes.
			at := rand.IntN(len(l.ready))
			t = l.ready[at]
			l.ready = slices.Delete(l.ready, at, at+1)
		}
	}
	if t == nil {
		t, l.ready[0], l.ready = l.ready[0], nil, l.ready[1:]
	}
	l.active++
	return t, 0
}
