package download

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
)

// settlingTime is how long a worker waits before it takes a larger share, so that the
// others have seen that theirs is smaller.
const settlingTime = time.Second

// Shares divides each host's limits among the workers of a batch. The zero value is
// a worker alone.
type Shares struct {
	// recent holds this worker's seats of the last settlingTime, oldest first. The
	// smallest of their shares counts.
	recent atomic.Pointer[[]seat]
}

// A seat is a worker's rank among a number of workers. A rank of -1 has no share.
type seat struct {
	rank, workers int
	// until is when a former seat stops counting. It is zero for the present one.
	until time.Time
}

// Observe notes this worker's rank, from 0, among the workers. One goroutine calls it.
func (s *Shares) Observe(now time.Time, rank, workers int) {
	var seats []seat
	if recent := s.recent.Load(); recent != nil {
		seats = slices.Clone(*recent)
	} else if workers > 1 {
		// A newcomer has no share until the others have made room.
		seats = []seat{{rank: -1}}
	}
	present := seat{rank: rank, workers: workers}
	if len(seats) == 0 {
		seats = []seat{present}
	} else if last := &seats[len(seats)-1]; *last != present {
		last.until = now.Add(settlingTime)
		seats = append(seats, present)
	}
	seats = slices.DeleteFunc(seats, func(former seat) bool { return !former.until.IsZero() && now.After(former.until) })
	s.recent.Store(&seats)
}

func (s *Shares) isAlone() bool { return s.recent.Load() == nil }

// Of returns this worker's part of a host's pace. Where there are more workers than
// requests at once, each host goes to some of them, and the others get an AtOnce of 0.
func (s *Shares) Of(host string, whole Pace) Pace {
	recent := s.recent.Load()
	if recent == nil {
		return whole
	}
	// A site that redirects to its www name must go to the same workers under both.
	hostHash := xxh3.HashString(strings.TrimPrefix(host, "www."))
	least := whole
	for _, seat := range *recent {
		part := seat.share(hostHash, whole)
		least.AtOnce = min(least.AtOnce, part.AtOnce)
		least.Burst = min(least.Burst, part.Burst)
		least.Interval = max(least.Interval, part.Interval)
	}
	return least
}

// share deals out the requests at once like cards, starting at a worker that depends on the host.
func (s seat) share(hostHash uint64, whole Pace) Pace {
	workers := max(s.workers, 1)
	sharers := min(workers, whole.AtOnce)
	part := Pace{Interval: whole.Interval * time.Duration(sharers), Burst: max(1, whole.Burst/sharers)}
	if s.rank < 0 {
		return part
	}
	part.AtOnce = whole.AtOnce / workers
	if turn := (s.rank + int(hostHash%uint64(workers))) % workers; turn < whole.AtOnce%workers {
		part.AtOnce++
	}
	return part
}
