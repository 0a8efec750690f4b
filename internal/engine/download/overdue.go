package download

import (
	"errors"
	"time"
)

// This file times the requests that hold slots, and deals with those that take too long.

const (
	watchInterval = 25 * time.Millisecond
	// MaxCuts bounds how often one request is cut off. It is enough for each standing on trial.
	MaxCuts = 3
)

// ErrCutOff ends an overdue request whose slot another host needed. It is no failure: make the request again.
var ErrCutOff = errors.New("the request was cut off to make room for other hosts")

// begin notes that the slot's request is sent. Cut, unless it is nil, ends that request.
func (slot *Slot) begin(cut func()) {
	slot.slots.mu.Lock()
	defer slot.slots.mu.Unlock()
	slot.sentAt = time.Now()
	slot.cut = cut
}

// end judges the host by how the slot's request ended, and reports whether that was by a cut.
func (slot *Slot) end(answered bool) (wasCut bool) {
	s := slot.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	took := now.Sub(slot.sentAt)
	next := standingAfterAnswer(took)
	switch {
	case answered:
		slot.host.answeredAt = now
		slot.host.took = took
		if next == prompt {
			s.promptAt = now
		}
		if slot.standing != prompt && took < slowWithin {
			// It is a moving average, in which the newest answer weighs an eighth.
			s.setPatience(s.patience + (patienceFactor*took-s.patience)/8)
		}
	case slot.wasCut || next != prompt:
		next = slot.host.standingAfterSilence(slot, slot.wasCut)
	}
	slot.sentAt = time.Time{}
	s.setStanding(slot.host, next)
	return slot.wasCut && !answered
}

func (s *Slots) setPatience(patience time.Duration) {
	s.patience = min(max(patience, minPatience), maxPatience)
}

// watch has the requests looked over soon, if any other waits for a slot.
func (s *Slots) watch() {
	waiting := 0
	for i := range s.queues {
		waiting += s.queues[i].Len()
	}
	if waiting > 0 && !s.watching {
		s.watching = true
		time.AfterFunc(watchInterval, s.lookOver)
	}
}

func (s *Slots) lookOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.markOverdue(now)
	s.grant()
	if s.elastic {
		s.cutOverdue(now)
	}
	s.watching = false
	s.watch()
}

// patienceWith is how long a slot's request may take before it is overdue.
func (s *Slots) patienceWith(slot *Slot) time.Duration {
	return max(s.patience, patienceFactor*min(slot.host.took, promptWithin))
}

func (s *Slots) markOverdue(now time.Time) {
	for place := s.held.Front(); place != nil; place = place.Next() {
		slot := place.Value.(*Slot)
		if slot.overdue || slot.standing.isLate() || slot.sentAt.IsZero() || now.Sub(slot.sentAt) < s.patienceWith(slot) {
			continue
		}
		slot.overdue = true
		s.onTime[slot.standing]--
		if slot.standing == untried {
			s.overdueAt = now
		}
		if slot.standing <= untried {
			s.setStanding(slot.host, slot.host.standingAfterSilence(slot, false))
		}
	}
}

// cutOverdue cuts off the oldest requests that have had their time, one for each that lacks only room.
func (s *Slots) cutOverdue(now time.Time) {
	wanted := 0
	for of := range standing(standings) {
		if s.isDue(of) {
			wanted += s.queues[of].Len()
		}
	}
	for place := s.held.Front(); place != nil && wanted > 0; place = place.Next() {
		slot := place.Value.(*Slot)
		if !slot.wasCut && s.mayCut(slot, now) {
			slot.wasCut = true
			slot.cut()
			// The more hosts are silent, the less time the next ones get. Answers raise it again.
			s.setPatience(s.patience - s.patience/100)
		}
		if slot.wasCut {
			wanted--
		}
	}
}

func (s *Slots) mayCut(slot *Slot, now time.Time) bool {
	if !slot.overdue || slot.cut == nil || slot.sentAt.IsZero() {
		return false
	}
	allowed := max(2*s.patienceWith(slot), rulesOf[slot.standing].leastTime)
	if !slot.host.answeredAt.IsZero() {
		allowed = max(allowed, leastTimeIfKnown)
	}
	return now.Sub(slot.sentAt) >= allowed
}
