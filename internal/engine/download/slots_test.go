package download

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

const testTimeout = 30 * time.Second

// A fleet plays hosts against slots, on the stub clock.
type fleet struct {
	ctx     context.Context
	slots   *Slots
	running sync.WaitGroup

	mu                 sync.Mutex
	active, most, cuts int
}

func newFleet(t *testing.T, size int, elastic bool) *fleet {
	f := &fleet{ctx: t.Context(), slots: NewSlots(size, elastic)}
	f.slots.spare = new(atomic.Int64)
	t.Cleanup(func() {
		f.running.Wait()
		testenv.Equal(t, f.slots.spare.Load(), 0)
		testenv.Equal(t, f.slots.onTime, [standings]int{})
	})
	return f
}

// start gives each of a number of hosts some pages, one at a time. Latency takes the page's number.
func (f *fleet) start(name string, hosts, pages int, latency func(int) time.Duration) (wait func() time.Duration) {
	started := time.Now()
	var group sync.WaitGroup
	for i := range hosts {
		group.Go(func() {
			for page := 0; page < pages && f.ctx.Err() == nil; page++ {
				for cuts := 0; f.request(fmt.Sprint(name, i), latency(page), cuts < MaxCuts); cuts++ {
					continue
				}
			}
		})
	}
	f.running.Go(group.Wait)
	synctest.Wait()
	return func() time.Duration {
		group.Wait()
		return time.Since(started)
	}
}

func (f *fleet) request(host string, latency time.Duration, mayCut bool) (wasCut bool) {
	slot, err := f.slots.acquire(f.ctx, host)
	if err != nil {
		return false
	}
	defer slot.Release()
	ctx, cancel := context.WithTimeout(f.ctx, testTimeout)
	defer cancel()
	if mayCut {
		slot.begin(cancel)
	} else {
		slot.begin(nil)
	}
	f.mu.Lock()
	f.active++
	f.most = max(f.most, f.active)
	f.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-time.After(latency):
	}
	wasCut = slot.end(ctx.Err() == nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active--
	if wasCut {
		f.cuts++
	}
	return wasCut
}

func (f *fleet) counts() (most, cuts int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.most, f.cuts
}

func always(latency time.Duration) func(int) time.Duration {
	return func(int) time.Duration { return latency }
}

func atMost[T int | time.Duration](t *testing.T, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("got %v, want at most %v", got, limit)
	}
}

func TestAHealthyHostKeepsItsSpeedBehindBadOnes(t *testing.T) {
	turnsBad := func(page int) time.Duration {
		if page < 3 {
			return 10 * time.Millisecond
		}
		return time.Hour
	}
	for name, test := range map[string]struct {
		bad, healthy func(int) time.Duration
		hosts        int
		alone, delay time.Duration
	}{
		"40 silent":                {always(time.Hour), always(100 * time.Millisecond), 40, 10 * time.Second, time.Second},
		"2100 silent":              {always(time.Hour), always(100 * time.Millisecond), 2100, 10 * time.Second, 5 * time.Second},
		"500 very slow":            {always(20 * time.Second), always(100 * time.Millisecond), 500, 10 * time.Second, 3 * time.Second},
		"500 that turn bad":        {turnsBad, always(100 * time.Millisecond), 500, 10 * time.Second, 8 * time.Second},
		"a slow one behind silent": {always(time.Hour), always(1500 * time.Millisecond), 600, 150 * time.Second, 15 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, 32, true)
				f.start("bad", test.hosts, 100, test.bad)
				atMost(t, f.start("healthy", 1, 100, test.healthy)(), test.alone+test.delay)
				most, _ := f.counts()
				atMost(t, most, 32+maxSpare)
			})
		})
	}
}

func TestOnePageThatHangsDoesNotPutItsHostBehindTheDeadOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 32, true)
		f.start("bad", 500, 100, always(time.Hour))
		time.Sleep(time.Minute)
		took := f.start("healthy", 1, 10, func(page int) time.Duration {
			if page == 5 {
				return time.Hour
			}
			return time.Millisecond
		})()
		atMost(t, took, testTimeout+15*time.Second)
	})
}

func TestHealthyHostsStayWithinTheSizeAndAreNeverCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 32, true)
		testenv.Equal(t, f.start("healthy", 320, 5, always(400*time.Millisecond))(), 20*time.Second)
		most, cuts := f.counts()
		testenv.Equal(t, []int{most, cuts}, []int{32, 0})
	})
}

func TestHostsThatAreAllSlowLoseNoSpeed(t *testing.T) {
	for _, elastic := range []bool{true, false} {
		for _, latency := range []time.Duration{900 * time.Millisecond, 3 * time.Second, 12 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, 32, elastic)
				atMost(t, f.start("slow", 640, 4, always(latency))(), 640*4/32*latency)
			})
		}
	}
}

func TestStrictSlotsNeverPassTheirSize(t *testing.T) {
	for _, size := range []int{1, 8} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, size, false)
			healthy := f.start("healthy", 1, 100, always(10*time.Millisecond))
			bad := f.start("bad", 20, 2, always(time.Hour))
			if took := healthy(); size > 1 {
				atMost(t, took, 2*time.Second)
			}
			bad()
			most, cuts := f.counts()
			testenv.Equal(t, []int{most, cuts}, []int{size, 0})
		})
	}
}
