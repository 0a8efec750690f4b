package frontier

import "time"

// recountInterval is how often the lanes that are held up are counted, while hosts wait for a lane.
const recountInterval = 100 * time.Millisecond

// freeLanes is how many more lanes may open. Those that their own host holds up leave their place to others.
func (f *Frontier) freeLanes() int {
	return min(maxLanes+f.heldUp, maxLanesInAll) - len(f.lanes)
}

// isCrowded reports whether hosts may be waiting for a lane, and too few are free to be worth a scan.
func (f *Frontier) isCrowded() bool { return f.rescan && f.freeLanes() < maxLanes/8 }

// recount finds the lanes that are held up, if that may make room. It reports whether it did so.
func (f *Frontier) recount() bool {
	f.mu.Lock()
	if !f.isCrowded() || len(f.lanes) > maxLanesInAll-maxLanes/8 {
		f.mu.Unlock()
		return false
	}
	lanes := make([]*Lane, 0, len(f.lanes))
	for _, l := range f.lanes {
		lanes = append(lanes, l)
	}
	f.mu.Unlock()

	// IsHeldUp takes other locks, and the busy lanes must not wait for thousands of calls.
	for _, l := range lanes {
		isHeldUp := f.options.IsHeldUp(l.host)
		f.mu.Lock()
		if f.lanes[l.host] == l {
			f.setHeldUp(l, isHeldUp || l.isFailing())
		}
		f.mu.Unlock()
	}
	return true
}

func (f *Frontier) setHeldUp(l *Lane, heldUp bool) {
	switch {
	case heldUp && !l.heldUp:
		f.heldUp++
	case !heldUp && l.heldUp:
		f.heldUp--
	}
	l.heldUp = heldUp
}
