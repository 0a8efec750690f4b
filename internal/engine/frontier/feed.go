package frontier

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// scanShare keeps the polling of a slow queue to a tenth of the time.
	scanShare = 10
	// laterPerRound is how many new or failing lanes get a claim before the answering ones are served again.
	laterPerRound = 4
)

// Feed claims tasks for the lanes, until ctx ends or the queue fails.
func (f *Frontier) Feed(ctx context.Context) error {
	var poll, recount <-chan time.Time
	for {
		if recount == nil && f.recount() {
			recount = time.After(recountInterval)
		}
		started := time.Now()
		if err := f.scanHosts(ctx); err != nil {
			return err
		}
		if poll == nil {
			poll = time.After(max(f.options.PollInterval, scanShare*time.Since(started)))
		}
		if err := f.serveLanes(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.feeder:
		case <-recount:
			recount = nil
		case <-poll:
			poll = nil
			f.mu.Lock()
			f.rescan = true
			f.mu.Unlock()
		}
	}
}

// scanHosts opens lanes for the hosts in the queue, going round them all in turn.
func (f *Frontier) scanHosts(ctx context.Context) error {
	after, limit := f.startScan()
	if limit == 0 {
		return nil
	}
	hosts, err := f.options.Queue.Hosts(ctx, after, limit)
	if err != nil {
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, host := range hosts {
		switch l := f.lanes[host]; {
		case l != nil && l.hasQueued:
			f.askForRefill(l)
		case l != nil && !l.answering && l.held > 0:
			// The queue may be listing only what the lane holds. A later scan asks, once the host answers or the lane is gone.
		default:
			f.expect(host, math.MinInt)
		}
	}
	f.scannedTo = ""
	if len(hosts) == limit {
		f.scannedTo = hosts[limit-1]
		f.rescan = true
		f.feeder.Wake()
	}
	return nil
}

// startScan gives a limit of 0 unless a scan is wanted and enough lanes are free to be worth one.
func (f *Frontier) startScan() (after string, limit int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.rescan || f.isCrowded() {
		return "", 0
	}
	f.rescan = false
	return f.scannedTo, f.freeLanes()
}

// serveLanes does what the lanes have asked for since the last call.
func (f *Frontier) serveLanes(ctx context.Context) error {
	f.mu.Lock()
	later := min(len(f.toRefillLater), laterPerRound)
	toRefill := slices.Concat(f.toRefill, f.toRefillLater[:later])
	f.toRefillLater = f.toRefillLater[later:]
	if len(f.toRefillLater) > 0 {
		f.feeder.Wake()
	}
	toGiveBack := f.toGiveBack
	f.toRefill = nil
	f.toGiveBack = nil
	f.mu.Unlock()

	if len(toGiveBack) > 0 {
		if err := f.options.Queue.GiveBack(ctx, toGiveBack); err != nil {
			return err
		}
	}
	for _, l := range toRefill {
		c := f.planClaim(l)
		if c.limit > 0 {
			var err error
			if c.tasks, c.exhausted, err = f.options.Queue.Claim(ctx, l.host, c.minPriority, c.limit); err != nil {
				return err
			}
		}
		f.refill(l, c)
	}
	return nil
}

// A claim is planned under the lock, made without it, and then put in its lane.
type claim struct {
	minPriority, limit int
	arrivals           int // of the lane, when it was planned

	tasks     []*Task
	exhausted bool
}

func (f *Frontier) planClaim(l *Lane) claim {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.resizeWindow(time.Now())
	c := claim{minPriority: math.MinInt, limit: f.claimable(l), arrivals: l.arrivals}
	if !l.isLow() {
		// The lane has enough to do, and wants only what outranks that.
		c.minPriority = l.ready[0].Priority + 1
	}
	return c
}

func (f *Frontier) refill(l *Lane, c claim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range c.tasks {
		t.home = l
		t.lane = l
		l.insertLast(t)
	}
	l.held += len(c.tasks)
	f.held += len(c.tasks)
	f.claimed += int64(len(c.tasks))
	l.refilling = false
	l.claimedAt = time.Now()
	l.claimWasFull = len(c.tasks) == c.limit

	switch {
	case c.limit <= 0 || c.arrivals != l.arrivals:
		// The claim says nothing of what the queue holds now.
	case c.exhausted && c.minPriority == math.MinInt:
		l.hasQueued = false
	case c.exhausted:
		l.queuedPriority = c.minPriority - 1
	default:
		l.queuedPriority = c.tasks[len(c.tasks)-1].Priority
	}
	f.askForRefill(l)
	l.changed.Wake()
}
