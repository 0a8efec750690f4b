package frontier

import (
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/recrawl/recrawl/internal/base/wake"
)

// A lane's window is how many tasks it claims at once. It holds a fraction of a
// second's work, which is enough to cover a commit.
const (
	growWindowWithin  = 100 * time.Millisecond
	shrinkWindowAfter = time.Second
)

// A Lane holds the claimed tasks of one host. The frontier's mutex guards it.
type Lane struct {
	host    string
	health  *health
	changed wake.Signal

	ready     []*Task // highest priority first
	postponed []*Task // waiting for a retry, soonest first
	active    int     // handed out by Next
	held      int     // claimed for this host and not finished, wherever they are

	// hasQueued says that the queue may hold more tasks, of up to queuedPriority.
	hasQueued      bool
	queuedPriority int
	// arrivals counts the news of queued tasks, which a claim under way may miss.
	arrivals int
	// refilling is set from asking for a claim until it has ended.
	refilling bool

	// answering says that the host has answered since the lane opened, and since its last retry was set.
	answering bool
	// heldUp says that the lane did not count against maxLanes when they were last counted.
	heldUp bool

	window, minWindow int
	claimedAt         time.Time
	claimWasFull      bool
}

func newLane(host string, perHost int, h *health) *Lane {
	window := min(2*perHost, maxWindow)
	return &Lane{host: host, health: h, changed: wake.New(), window: window, minWindow: window}
}

// Host returns the host whose tasks the lane holds.
func (l *Lane) Host() string { return l.host }

func (l *Lane) isLow() bool { return len(l.ready) <= l.window/2 }

// isFailing reports whether the host is down, or the last that was heard of it called for a retry.
func (l *Lane) isFailing() bool { return l.health.isDown() || !l.answering && len(l.postponed) > 0 }

// isOutranked reports whether the queue may hold a higher priority than any that is ready.
func (l *Lane) isOutranked() bool {
	return l.hasQueued && len(l.ready) > 0 && l.ready[0].Priority < l.queuedPriority
}

func (l *Lane) isEmpty() bool {
	return !l.refilling && l.held == 0 && l.active == 0 && len(l.ready) == 0 && len(l.postponed) == 0
}

// resizeWindow goes by how soon the lane used up its last claim.
func (l *Lane) resizeWindow(now time.Time) {
	switch lasted := now.Sub(l.claimedAt); {
	case lasted < growWindowWithin && l.claimWasFull:
		l.window = min(2*l.window, maxWindow)
	case lasted > shrinkWindowAfter && !l.health.isDown():
		l.window = max(l.window/2, l.minWindow)
	}
}

// insertFirst puts a task before the others of its priority.
func (l *Lane) insertFirst(t *Task) {
	at := sort.Search(len(l.ready), func(i int) bool { return l.ready[i].Priority <= t.Priority })
	l.ready = slices.Insert(l.ready, at, t)
}

// insertLast puts a task after the others of its priority.
func (l *Lane) insertLast(t *Task) {
	at := sort.Search(len(l.ready), func(i int) bool { return l.ready[i].Priority < t.Priority })
	l.ready = slices.Insert(l.ready, at, t)
}

func (l *Lane) postpone(t *Task, due time.Time) {
	t.due = due
	at := sort.Search(len(l.postponed), func(i int) bool { return l.postponed[i].due.After(due) })
	l.postponed = slices.Insert(l.postponed, at, t)
}

// pop returns a task to start, or else how long to wait: 0 for until the lane changes.
func (l *Lane) pop(now time.Time) (task *Task, wait time.Duration) {
	wait = l.readyDueTasks(now)
	// While a claim for higher priorities is on its way, the lower ones wait.
	if len(l.ready) == 0 || l.refilling && l.isOutranked() {
		return nil, wait
	}
	switch {
	case !l.health.isDown():
		task, l.ready = shift(l.ready)
	case l.active > 0:
		return nil, 0
	case l.health.probeAt.After(now):
		return nil, l.health.probeAt.Sub(now)
	default:
		task = l.probe(now)
	}
	l.active++
	return task, 0
}

// readyDueTasks returns the time until the next postponed task is due, or 0 if none is left.
func (l *Lane) readyDueTasks(now time.Time) time.Duration {
	for len(l.postponed) > 0 {
		if wait := l.postponed[0].due.Sub(now); wait > 0 && l.health.givenUp == nil {
			return wait
		}
		var due *Task
		due, l.postponed = shift(l.postponed)
		l.insertFirst(due)
	}
	return 0
}

// probe returns the one task that may test a host that is down.
func (l *Lane) probe(now time.Time) *Task {
	if value := l.health.startProbe(now); value != nil {
		return &Task{Value: value, Probe: true, lane: l}
	}
	// The head of the lane may be a run of dead pages, so any task may probe.
	at := rand.IntN(len(l.ready))
	task := l.ready[at]
	l.ready = slices.Delete(l.ready, at, at+1)
	return task
}

// shift takes the first task, and leaves no pointer to it in the array.
func shift(tasks []*Task) (first *Task, rest []*Task) {
	first = tasks[0]
	tasks[0] = nil
	return first, tasks[1:]
}
