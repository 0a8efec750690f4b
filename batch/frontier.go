package batch

import (
	"context"
	"math"
	"slices"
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
	surplus []TaskRow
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
	if !l.more || f.isOthers(l) {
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

// isOthers reports whether other workers have all of a host's places.
func (f *frontier) isOthers(l *lane) bool { return f.shares.of(l.host, l.pace).atOnce == 0 }

// wakeAll has each lane look at its share again.
func (f *frontier) wakeAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		poke(l.wake)
	}
}

// giveUp takes a lane's own tasks out of it, for the feeder to give back.
func (f *frontier) giveUp(l *lane) {
	l.ready = slices.DeleteFunc(l.ready, func(t *task) bool {
		if t.hop == nil {
			f.surplus, l.held, f.held, f.budget = append(f.surplus, t.row), l.held-1, f.held-1, min(f.budget, math.MaxInt64-1)+1
			poke(f.wake)
		}
		return t.hop == nil
	})
}

// next waits for a task that the lane may start. It returns nil once the lane
// has nothing left, and is then gone from the frontier.
func (f *frontier) next(ctx context.Context, l *lane) (t *task, givenUp error) {
	for ctx.Err() == nil {
		f.mu.Lock()
		if len(l.ready) > 0 && f.isOthers(l) {
			f.giveUp(l)
		}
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
