package batch

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/spider"
)

// These bound what is in memory, however long the queue is.
const (
	maxLanes       = 2048
	maxWindow      = 1024
	maxHeldPerHost = 10_000 // waiting for a retry or on another host included
	maxHeld        = 100_000
)

// A frontier is the claimed part of the queue, in a lane for each host, so that
// a slow host holds up no other.
type frontier struct {
	*runner
	startLane func(*lane)
	wake      chan struct{}

	mu      sync.Mutex
	lanes   map[string]*lane
	hungry  []*lane
	health  map[string]*health // of hosts without a lane, if it is not good
	held    int
	budget  int64 // tasks that max_pages still allows
	rescan  bool  // the store may hold hosts that have no lane
	scanned string
}

// expect notes that the store has gained tasks.
func (f *frontier) expect(rows []TaskRow) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range rows {
		if i == 0 || rows[i].Host != rows[i-1].Host || rows[i].Priority > rows[i-1].Priority {
			f.expectOn(rows[i].Host, rows[i].Priority)
		}
	}
}

func (f *frontier) expectOn(host string, priority int) {
	if level, isParked := parkedLevel(host); isParked && int64(level) > f.openLevel.Load() {
		return
	}
	if f.lanes[host] == nil && len(f.lanes) >= maxLanes {
		f.rescan = true
		return
	}
	l := f.lane(host)
	if !l.more || priority > l.storedPriority {
		l.storedPriority = priority
	}
	l.more = true
	l.arrivals++
	f.offer(l)
}

func (f *frontier) lane(host string) *lane {
	l := f.lanes[host]
	if l == nil {
		l = &lane{host: host, wake: make(chan struct{}, 1), health: f.health[host], pace: f.pace(host, 0)}
		if delete(f.health, host); l.health == nil {
			l.health = &health{}
		}
		l.window = min(2*l.pace.atOnce, maxWindow)
		f.lanes[host] = l
		f.startLane(l)
	}
	return l
}

// offer lines a lane up for a claim if it can use one.
func (f *frontier) offer(l *lane) {
	if !l.lined && f.room(l) > 0 && (len(l.ready) <= l.window/2 || l.outranked()) {
		l.lined, f.hungry = true, append(f.hungry, l)
		poke(f.wake)
	}
}

func (f *frontier) room(l *lane) int {
	if !l.more {
		return 0
	}
	room := min(l.window, maxHeldPerHost-l.held)
	if f.held >= maxHeld && l.held > 0 {
		return 0
	}
	if l.isParked() {
		return room
	}
	return int(min(int64(room), f.budget))
}

// feed claims for the lanes until ctx ends.
func (f *frontier) feed(ctx context.Context) error {
	// Other workers and `retry` queue tasks without telling this one.
	poll := time.NewTicker(time.Second)
	defer poll.Stop()
	for {
		if err := f.scan(ctx); err != nil {
			return err
		}
		f.mu.Lock()
		hungry := f.hungry
		f.hungry = nil
		f.mu.Unlock()
		for _, l := range hungry {
			if err := f.claim(ctx, l); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.wake:
		case <-poll.C:
			f.scanSoon()
		}
	}
}

func (f *frontier) scanSoon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rescan = true
	poke(f.wake)
}

// scan opens lanes for hosts in the store, going round them all in turn.
func (f *frontier) scan(ctx context.Context) error {
	f.mu.Lock()
	free, from := maxLanes-len(f.lanes), f.scanned
	due := f.rescan && free >= maxLanes/8
	f.rescan = f.rescan && !due
	f.mu.Unlock()
	if !due {
		return nil
	}
	hosts, err := read(ctx, f.store, func(r Reader) ([]string, error) { return r.ScanHosts(f.record.Number, from, free) })
	if err != nil {
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, host := range hosts {
		if l := f.lanes[host]; l == nil || !l.more {
			f.expectOn(host, math.MinInt)
		} else {
			f.offer(l)
		}
	}
	if f.scanned = ""; len(hosts) == free {
		f.scanned = hosts[free-1]
	}
	if f.scanned != "" {
		f.rescan = true
		poke(f.wake)
	}
	return nil
}

func (f *frontier) claim(ctx context.Context, l *lane) error {
	f.mu.Lock()
	// A window holds a fraction of a second's work: enough to cover a commit.
	if since := time.Since(l.claimedAt); since < 100*time.Millisecond && l.claimedFull {
		l.window = min(2*l.window, maxWindow)
	} else if since > time.Second && !l.health.down() {
		l.window = max(l.window/2, min(2*l.pace.atOnce, maxWindow))
	}
	limit, floor, arrivals := f.room(l), math.MinInt, l.arrivals
	if len(l.ready) > l.window/2 {
		floor = l.ready[0].row.Priority + 1
	}
	f.mu.Unlock()

	var tasks []*task
	if limit > 0 {
		var err error
		if tasks, err = f.claimTasks(ctx, l.host, floor, limit); err != nil {
			return err
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	size := 0
	for _, t := range tasks {
		t.home, size = l, size+len(t.row.Data)
		t.row.Data = nil
		l.insert(t, false)
	}
	l.held, f.held = l.held+len(tasks), f.held+len(tasks)
	if !l.isParked() {
		f.budget -= int64(len(tasks))
	}
	l.lined, l.claimedAt, l.claimedFull = false, time.Now(), len(tasks) == limit
	switch exhausted := len(tasks) < limit && size < ScanBytes; {
	case arrivals != l.arrivals || limit <= 0:
	case exhausted && floor == math.MinInt:
		l.more = false
	case exhausted:
		l.storedPriority = floor - 1
	default:
		l.storedPriority = tasks[len(tasks)-1].row.Priority
	}
	f.offer(l)
	poke(l.wake)
	return nil
}

func (r *runner) claimTasks(ctx context.Context, host string, minPriority, limit int) ([]*task, error) {
	rows, err := r.store.Claim(ctx, r.record.Number, host, minPriority, limit)
	if err != nil {
		return nil, err
	}
	tasks := make([]*task, len(rows))
	preparer, _ := r.job.Spider.(spider.Preparer)
	for i, row := range rows {
		tasks[i] = &task{row: row}
		if tasks[i].queued, err = decode[queued](row.Data); err != nil {
			return nil, err
		}
		if preparer != nil {
			preparer.Prepare(&tasks[i].Task)
		}
	}
	if strings.HasPrefix(host, parkedPrefix) || host == invalidHost {
		return tasks, nil
	}
	return tasks, r.recall(ctx, tasks)
}

// next waits for a task that the lane may start. It returns nil once the lane
// has nothing left, and is then gone from the frontier.
func (f *frontier) next(ctx context.Context, l *lane) (t *task, givenUp error) {
	for ctx.Err() == nil {
		f.mu.Lock()
		// While a claim for higher priorities is on its way, the lower ones wait.
		t, wait := l.pop(time.Now(), f.job, l.lined && l.outranked())
		givenUp = l.health.givenUp
		f.offer(l)
		retired := t == nil && !l.lined && l.held == 0 && l.active == 0 && len(l.ready) == 0 && len(l.later) == 0
		if retired {
			delete(f.lanes, l.host)
			if !l.health.good() {
				f.health[l.host] = l.health
			}
			if f.rescan {
				poke(f.wake)
			}
		}
		f.mu.Unlock()
		if t != nil || retired {
			return t, givenUp
		}
		var timer <-chan time.Time
		if wait > 0 {
			timer = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-timer:
		}
	}
	return nil, nil
}

// move passes a task from the lane that ran it to the lane of its next hop, to
// start no sooner than due.
func (f *frontier) move(from *lane, t *task, due time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	to := t.home
	if t.hop != nil {
		to = f.lane(spider.Host(t.hop.URL))
	}
	if t.due = due; due.IsZero() {
		to.insert(t, true)
	} else {
		at, _ := slices.BinarySearchFunc(to.later, due, func(other *task, due time.Time) int { return other.due.Compare(due) })
		to.later = slices.Insert(to.later, at, t)
	}
	from.active--
	poke(from.wake)
	poke(to.wake)
}

// finish lets go of a task. It reports whether the task's lane has run dry, and
// whether all have.
func (f *frontier) finish(l *lane, t *task) (dry, idle bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.active--
	if len(l.ready) == 0 || l.health.down() {
		poke(l.wake)
	}
	if t.probing {
		return false, false
	}
	t.home.held--
	f.held--
	if f.offer(t.home); t.home != l {
		poke(t.home.wake)
	}
	return len(t.home.ready) == 0 && !t.home.lined, f.held == 0 && len(f.hungry) == 0
}
