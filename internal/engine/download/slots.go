package download

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxHostRecords bounds memory. A host that is forgotten is untried again.
	maxHostRecords = 1 << 16
	// recently is how long a prompt answer keeps a reserve, and an overdue one keeps trials wide.
	recently = 3 * time.Second
)

// spareInUse counts the spare slots of all jobs, since descriptors belong to the process.
var spareInUse atomic.Int64

// Slots bound the requests that are under way, so that bad hosts cannot take them all.
// Nil bounds nothing.
//
// Requests to hosts that answer in time are never more than size. Elastic slots let overdue
// requests, and those to late hosts, run beside them in spare slots. When those run out too,
// overdue requests are cut off to be made again later (see overdue.go). Slots that are not
// elastic never pass size and cut nothing, but keep a quarter for prompt hosts.
type Slots struct {
	size    int
	elastic bool
	spare   *atomic.Int64

	mu     sync.Mutex // guards the rest, and every Slot and hostRecord
	hosts  map[string]*hostRecord
	queues [standings]list.List
	// turn is the standing whose queue was served last.
	turn standing
	// held lists the slots in use, oldest first. Those beyond size are spare ones.
	held list.List
	// onTime counts the held slots that are not overdue.
	onTime [standings]int

	// patience is how long a first request to a host may take before it is overdue.
	patience time.Duration
	// promptAt is when a host last answered promptly, and overdueAt when an untried one was last overdue.
	promptAt, overdueAt time.Time
	watching            bool
}

// A Slot is one request's place, from waiting for it until Release. Nil stands for no bound.
type Slot struct {
	slots    *Slots
	host     *hostRecord
	standing standing
	// place is in its standing's queue, and then in held.
	place   *list.Element
	granted chan struct{}
	isHeld  bool

	// sentAt is zero unless the request is under way. Cut is nil if it must not be cut off.
	sentAt          time.Time
	cut             func()
	overdue, wasCut bool
}

// NewSlots returns size slots. Elastic ones may borrow spare slots of the process.
func NewSlots(size int, elastic bool) *Slots {
	return &Slots{size: max(size, 1), elastic: elastic, spare: &spareInUse, hosts: map[string]*hostRecord{}, patience: firstPatience}
}

// tryAcquire takes a slot if that needs no wait.
func (s *Slots) tryAcquire(host string) (slot *Slot, ok bool) {
	if s == nil {
		return nil, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.recordOf(host)
	if s.queues[record.standing].Len() > 0 || !s.isDue(record.standing) || !s.makeRoom(record.standing) {
		return nil, false
	}
	record.users++
	slot = &Slot{slots: s, host: record, standing: record.standing}
	s.hold(slot)
	return slot, true
}

// acquire waits for a slot.
func (s *Slots) acquire(ctx context.Context, host string) (*Slot, error) {
	s.mu.Lock()
	record := s.recordOf(host)
	slot := &Slot{slots: s, host: record, standing: record.standing, granted: make(chan struct{})}
	slot.place = s.queues[slot.standing].PushBack(slot)
	record.users++
	record.waiting = append(record.waiting, slot)
	s.grant()
	s.watch()
	s.mu.Unlock()

	select {
	case <-slot.granted:
		return slot, nil
	case <-ctx.Done():
		slot.Release()
		return nil, ctx.Err()
	}
}

// Release frees the slot.
func (slot *Slot) Release() {
	if slot == nil {
		return
	}
	s := slot.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	slot.host.users--
	if !slot.isHeld {
		s.dequeue(slot)
		return
	}
	if s.held.Len() > s.size {
		s.spare.Add(-1)
	}
	s.held.Remove(slot.place)
	if !slot.overdue {
		s.onTime[slot.standing]--
	}
	s.grant()
}

// IsLate reports whether a host has kept its last request waiting.
func (s *Slots) IsLate(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.hosts[host]
	return record != nil && record.standing > untried
}

func (s *Slots) recordOf(host string) *hostRecord {
	record := s.hosts[host]
	if record == nil {
		if len(s.hosts) >= maxHostRecords {
			maps.DeleteFunc(s.hosts, func(_ string, old *hostRecord) bool { return old.users == 0 })
		}
		record = &hostRecord{standing: untried}
		s.hosts[host] = record
	}
	return record
}

// grant gives slots to those that wait, to each standing in turn.
func (s *Slots) grant() {
	next := s.turn
	for passed := 0; passed < standings; passed++ {
		next = (next + 1) % standings
		first := s.queues[next].Front()
		if first == nil || !s.isDue(next) || !s.makeRoom(next) {
			continue
		}
		slot := first.Value.(*Slot)
		s.dequeue(slot)
		s.hold(slot)
		close(slot.granted)
		s.turn = next
		passed = -1
	}
}

// isDue reports whether a standing has less than its part of the slots.
func (s *Slots) isDue(of standing) bool {
	switch {
	case !s.elastic:
		others := s.held.Len() - s.onTime[prompt]
		promptIsBusy := s.queues[prompt].Len() > 0 || time.Since(s.promptAt) < recently
		return of == prompt || !promptIsBusy || others < s.size-s.size/4
	case of.isLate():
		return s.onTime[of] < s.size
	case of > untried, s.onTime[prompt]+s.onTime[untried] < s.size:
		return true
	default:
		// Where untried hosts prove silent, many are tried at once, and beside the prompt ones.
		return time.Since(s.overdueAt) < recently && (of == untried || s.onTime[prompt] < s.size)
	}
}

// makeRoom reports whether one more slot may be held, and borrows a spare one if that takes it.
func (s *Slots) makeRoom(of standing) bool {
	if s.held.Len() < s.size {
		return true
	}
	if !s.elastic {
		return false
	}
	limit := rulesOf[of].spare
	if of == untried && s.onTime[of] < s.size/2 {
		// The trials of other jobs, or of robots.txt files, must not shut these out.
		limit = maxSpare
	}
	if s.spare.Add(1) > limit {
		s.spare.Add(-1)
		return false
	}
	return true
}

func (s *Slots) hold(slot *Slot) {
	slot.isHeld = true
	slot.place = s.held.PushBack(slot)
	s.onTime[slot.standing]++
}

func (s *Slots) dequeue(slot *Slot) {
	s.queues[slot.standing].Remove(slot.place)
	slot.host.waiting = slices.DeleteFunc(slot.host.waiting, func(other *Slot) bool { return other == slot })
}

// setStanding also moves the host's waiting requests to their new queue.
func (s *Slots) setStanding(host *hostRecord, to standing) {
	if host.standing == to {
		return
	}
	host.standing = to
	for _, slot := range host.waiting {
		s.queues[slot.standing].Remove(slot.place)
		slot.standing = to
		slot.place = s.queues[to].PushBack(slot)
	}
	s.grant()
}
