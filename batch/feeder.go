package batch

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/recrawl/recrawl/spider"
)

// feed claims for the lanes until ctx ends.
func (f *frontier) feed(ctx context.Context) error {
	// Other workers queue tasks without telling this one.
	var poll <-chan time.Time
	for {
		started := time.Now()
		if err := f.scan(ctx); err != nil {
			return err
		}
		if interval := time.Second; poll == nil {
			if f.shared != nil {
				interval = fleetPoll
			}
			poll = time.After(max(interval, 10*time.Since(started)))
		}
		f.mu.Lock()
		hungry, surplus := f.hungry, f.surplus
		f.hungry, f.surplus = nil, nil
		f.mu.Unlock()
		if len(surplus) > 0 {
			if err := f.shared.GiveBack(ctx, f.record.Number, surplus); err != nil {
				return err
			}
		}
		for _, l := range hungry {
			if err := f.claim(ctx, l); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.wake:
		case <-poll:
			poll = nil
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
