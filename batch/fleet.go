package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/spider"
)

const (
	fleetPoll = 250 * time.Millisecond
	// fleetSettling is how long a worker waits before it takes a larger share, so
	// that the others have seen that theirs is smaller.
	fleetSettling = time.Second
)

// errLeaderless ends a helper's crawl, so that it may try to lead.
var errLeaderless = errors.New("the spider has no leader")

// clock is the store's clock.
func clock(store Store) time.Time {
	if shared, ok := store.(SharedStore); ok {
		return shared.Now()
	}
	return time.Now()
}

// join does nothing on a store that is not shared.
func join(ctx context.Context, store Store, job *Job) (leave func(), err error) {
	shared, ok := store.(SharedStore)
	if !ok {
		return func() {}, nil
	}
	version, limits := "", map[string]Limits{"": job.Limits}
	if versioned, ok := job.Spider.(spider.Versioned); ok {
		version = versioned.Version("")
	}
	for name, host := range job.Hosts {
		limits[name] = host.Limits
	}
	// Each machine calls its own zone Local, so offsets are compared.
	winter := time.Date(2027, time.January, 1, 0, 0, 0, 0, job.Zone)
	rules := fmt.Sprint(extractionVersion, version, job.Key, job.Source, job.Encoding, job.Incremental, limits,
		job.Schedule.identity(), winter.Unix(), winter.AddDate(0, 6, 0).Unix())
	return shared.Join(ctx, fmt.Sprintf("%x", xxh3.HashString(rules)))
}

// shares divides each host's limits among the workers. The zero value is a worker alone.
type shares struct {
	// recent holds the fleets of the last fleetSettling. The smallest share counts.
	recent atomic.Pointer[[]Fleet]
}

// of returns this worker's part of a pace. Where there are more workers than
// places, each host goes to some of them and the others get no place.
func (s *shares) of(host string, whole pace) pace {
	recent := s.recent.Load()
	if recent == nil {
		return whole
	}
	// A site that redirects to its www name must go to the same workers under both.
	part, start := whole, xxh3.HashString(strings.TrimPrefix(host, "www."))
	for _, fleet := range *recent {
		size := max(fleet.Size, 1)
		turn, sharers := (fleet.Rank+int(start%uint64(size)))%size, min(size, whole.atOnce)
		atOnce := whole.atOnce / size
		if turn < whole.atOnce%size {
			atOnce++
		}
		if fleet.Rank < 0 {
			atOnce = 0
		}
		part.atOnce, part.burst = min(part.atOnce, atOnce), min(part.burst, max(1, whole.burst/sharers))
		part.interval = max(part.interval, whole.interval*time.Duration(sharers))
	}
	return part
}

// A fleetWatch keeps a runner's shares and pauses up to date.
type fleetWatch struct {
	*runner
	seen []Fleet
	// until has when each of seen stops counting; the last never does.
	until []time.Time
}

func (w *fleetWatch) run(ctx context.Context) error {
	for {
		if err := cmp.Or(duration.Sleep(ctx, fleetPoll), w.look(ctx)); err != nil {
			return err
		}
		w.frontier.wakeAll()
	}
}

func (w *fleetWatch) look(ctx context.Context) error {
	fleet, err := w.shared.Fleet(ctx)
	switch {
	case err != nil:
		return err
	case fleet.Rank < 0:
		return ErrLost
	case !fleet.HasLeader && !w.leads:
		return errLeaderless
	}
	now := time.Now()
	for host, left := range fleet.Pauses {
		gate, release := gates.Hold(host)
		gate.Pause(now.Add(left))
		release()
	}
	if w.seen == nil && fleet.Size > 1 {
		w.seen = []Fleet{{Rank: -1}}
	}
	if last := len(w.seen) - 1; last < 0 {
		w.seen = []Fleet{fleet}
	} else if w.seen[last].Rank != fleet.Rank || w.seen[last].Size != fleet.Size {
		w.seen, w.until = append(w.seen, fleet), append(w.until, now.Add(fleetSettling))
	}
	for len(w.until) > 0 && now.After(w.until[0]) {
		w.seen, w.until = w.seen[1:], w.until[1:]
	}
	w.shares.recent.Store(new(w.seen))
	return nil
}
