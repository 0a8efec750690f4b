// Package frontier decides which task goes next. It holds the claimed part of a
// queue in a lane for each host, so that a slow host holds up no other. It knows
// nothing of pages, and reads only package time's clock, which testing/synctest stubs.
package frontier

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/wake"
)

// These bound what is in memory, however long the queue is.
const (
	// maxLanes leaves out the lanes that their own host holds up, and maxLanesInAll does not.
	maxLanes      = 2048
	maxLanesInAll = 16_384
	maxWindow     = 1024
	// maxHeldPerHost includes the tasks that wait for a retry or in another host's lane.
	maxHeldPerHost = 10_000
	maxHeld        = 100_000
	// Lanes that are failing claim no more once maxHeldIfFailing tasks are held, which leaves room for the others.
	maxHeldIfFailing = maxHeld / 4
)

// A Queue is where the tasks are stored.
type Queue interface {
	// Hosts lists, in order, hosts above after that may have tasks to claim.
	Hosts(ctx context.Context, after string, limit int) ([]string, error)
	// Claim takes up to limit tasks of a host, none below minPriority, highest first.
	// Exhausted says that the host has no more such tasks.
	Claim(ctx context.Context, host string, minPriority, limit int) (tasks []*Task, exhausted bool, err error)
	// GiveBack lets other workers claim tasks.
	GiveBack(ctx context.Context, tasks []*Task) error
}

// A Task is claimed by this worker. From Next, the caller has it until it calls
// Finish, Retry or Redirect.
type Task struct {
	Priority int
	// Value is the caller's own.
	Value any
	// Probe marks a task that is not from the queue, and only tests whether its host
	// is up. Its Value is an earlier Answer's Probe.
	Probe bool

	home *Lane // of the host that it was claimed for
	lane *Lane // where it is now; a redirect takes it to other hosts
	due  time.Time
	past history
}

// Options configure a Frontier.
type Options struct {
	Queue Queue
	// PollInterval is how often to look for tasks that nobody told Expect of.
	PollInterval time.Duration
	// MaxTasks bounds the tasks that are claimed in all.
	MaxTasks int64

	// PerHost gives how many requests a host takes at once.
	PerHost func(host string) int
	// HasShare reports whether this worker may ask a host at all. Where it may not,
	// the host's tasks are left to the other workers.
	HasShare func(host string) bool
	// IsHeldUp reports whether a host is slow to answer, or makes its requests wait long.
	IsHeldUp func(host string) bool
	// StartLane must start a goroutine that calls Next until that returns nil. It is
	// called with the frontier locked.
	StartLane func(*Lane)

	// RetryDelay is the first wait between the probes of a host that is down, and
	// GiveUpAfter is how long it may stay so.
	RetryDelay, GiveUpAfter time.Duration
	Log                     zerolog.Logger
}

// A Frontier hands out tasks. Its methods are safe for concurrent use.
type Frontier struct {
	options Options
	// feeder wakes Feed.
	feeder wake.Signal

	mu    sync.Mutex // guards the rest, and every Lane
	lanes map[string]*Lane
	// heldUp counts the lanes that are marked so.
	heldUp int
	// toRefill lists the lanes that wait for a claim, and toRefillLater those of them whose host is new or failing.
	toRefill, toRefillLater []*Lane
	// toGiveBack lists the tasks of hosts without a share.
	toGiveBack []*Task
	// unhealthy keeps the health of hosts that are down, while they have no lane.
	unhealthy map[string]*health
	held      int
	claimed   int64
	// rescan says that the queue may hold hosts that have no lane. The next scan starts after scannedTo.
	rescan    bool
	scannedTo string
}

// New returns a frontier that is empty until Feed runs.
func New(options Options) *Frontier {
	return &Frontier{
		options: options, feeder: wake.New(), rescan: true,
		lanes: map[string]*Lane{}, unhealthy: map[string]*health{},
	}
}

// Expect notes that the queue has gained tasks.
func (f *Frontier) Expect(rows []store.TaskRow) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range rows {
		if i == 0 || rows[i].Host != rows[i-1].Host || rows[i].Priority > rows[i-1].Priority {
			f.expect(rows[i].Host, rows[i].Priority)
		}
	}
}

func (f *Frontier) expect(host string, priority int) {
	if f.lanes[host] == nil && f.freeLanes() <= 0 {
		if !f.rescan {
			f.feeder.Wake()
		}
		f.rescan = true
		return
	}
	l := f.laneOf(host)
	if !l.hasQueued || priority > l.queuedPriority {
		l.queuedPriority = priority
	}
	l.hasQueued = true
	l.arrivals++
	f.askForRefill(l)
}

// laneOf starts the host's lane if it has none.
func (f *Frontier) laneOf(host string) *Lane {
	if l := f.lanes[host]; l != nil {
		return l
	}
	h := f.unhealthy[host]
	delete(f.unhealthy, host)
	if h == nil {
		h = &health{retryDelay: f.options.RetryDelay, giveUpAfter: f.options.GiveUpAfter}
	}
	l := newLane(host, f.options.PerHost(host), h)
	f.lanes[host] = l
	f.options.StartLane(l)
	return l
}

// askForRefill puts a lane in line for a claim, if it can use one.
func (f *Frontier) askForRefill(l *Lane) {
	if !l.refilling && f.claimable(l) > 0 && (l.isLow() || l.isOutranked()) {
		l.refilling = true
		if l.answering {
			f.toRefill = append(f.toRefill, l)
		} else {
			f.toRefillLater = append(f.toRefillLater, l)
		}
		f.feeder.Wake()
	}
}

// claimable is how many tasks a lane may claim now.
func (f *Frontier) claimable(l *Lane) int {
	// A lane that holds nothing may pass maxHeld, or full lanes would starve it.
	full := f.held >= maxHeld && l.held > 0
	// A failing lane still gets the tasks that can show its host to be down.
	full = full || l.isFailing() && f.held >= maxHeldIfFailing && l.held >= downAfter
	if !l.hasQueued || full || !f.options.HasShare(l.host) {
		return 0
	}
	room := min(l.window, maxHeldPerHost-l.held)
	return int(min(int64(room), f.options.MaxTasks-f.claimed))
}

// SharesChanged has each lane ask HasShare again.
func (f *Frontier) SharesChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		l.changed.Wake()
	}
}

// Next waits for a task that the lane may start. GivenUp is set, to the cause, once
// the host has stayed down. Next returns nil when ctx ends or the lane has nothing
// left, and the lane is then gone.
func (f *Frontier) Next(ctx context.Context, l *Lane) (task *Task, givenUp error) {
	for ctx.Err() == nil {
		turn := f.takeTurn(l)
		if turn.task != nil || turn.retired {
			return turn.task, turn.givenUp
		}
		var timer <-chan time.Time
		if turn.wait > 0 {
			timer = time.After(turn.wait)
		}
		select {
		case <-ctx.Done():
		case <-l.changed:
		case <-timer:
		}
	}
	return nil, nil
}

// A turn is what a lane is to do: start a task, retire, or wait. A wait of 0 lasts until the lane changes.
type turn struct {
	task    *Task
	givenUp error
	retired bool
	wait    time.Duration
}

func (f *Frontier) takeTurn(l *Lane) turn {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(l.ready) > 0 && !f.options.HasShare(l.host) {
		f.giveBack(l)
	}
	task, wait := l.pop(time.Now())
	f.askForRefill(l)
	if task == nil && l.isEmpty() {
		f.retire(l)
		return turn{retired: true}
	}
	return turn{task: task, wait: wait, givenUp: l.health.givenUp}
}

// giveBack takes a lane's own tasks out of it. Those that a redirect brought there stay.
func (f *Frontier) giveBack(l *Lane) {
	var staying []*Task
	for _, t := range l.ready {
		if t.home != l {
			staying = append(staying, t)
			continue
		}
		f.toGiveBack = append(f.toGiveBack, t)
		l.held--
		f.held--
		f.claimed--
		f.feeder.Wake()
	}
	l.ready = staying
}

func (f *Frontier) retire(l *Lane) {
	delete(f.lanes, l.host)
	f.setHeldUp(l, false)
	if !l.health.isGood() {
		f.unhealthy[l.host] = l.health
	}
	if f.rescan {
		f.feeder.Wake()
	}
}

// Redirect passes a task to the front of another host's lane, or of its own.
func (f *Frontier) Redirect(t *Task, host string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	to := f.laneOf(host)
	to.insertFirst(t)
	t.moveTo(to)
}

// Retry puts a task back in the lane that it was claimed for, to start no sooner than due.
func (f *Frontier) Retry(t *Task, due time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t.home.postpone(t, due)
	t.home.answering = false
	t.moveTo(t.home)
}

func (t *Task) moveTo(to *Lane) {
	t.lane.active--
	t.lane.changed.Wake()
	t.lane = to
	to.changed.Wake()
}

// Refund takes one task out of the count that MaxTasks bounds.
func (f *Frontier) Refund() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.claimed--
}

// Finish lets go of a task. It reports whether the task's host has nothing else to
// start, and whether the whole frontier has no task left.
func (f *Frontier) Finish(t *Task) (hostIdle, allIdle bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := t.lane
	l.active--
	if len(l.ready) == 0 || l.health.isDown() {
		l.changed.Wake()
	}
	if t.Probe {
		return false, false
	}
	home := t.home
	home.held--
	f.held--
	f.askForRefill(home)
	if home != l {
		home.changed.Wake()
	}
	return len(home.ready) == 0 && !home.refilling, f.held == 0 && len(f.toRefill)+len(f.toRefillLater) == 0
}
