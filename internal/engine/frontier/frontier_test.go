package frontier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/testenv"
)

// stubQueue holds tasks by host, highest priority first. A task's Value is its name.
type stubQueue struct {
	mu        sync.Mutex
	byHost    map[string][]*Task
	claimed   int
	givenBack int
}

func (q *stubQueue) Hosts(_ context.Context, after string, limit int) (hosts []string, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, host := range slices.Sorted(maps.Keys(q.byHost)) {
		if host > after && len(q.byHost[host]) > 0 && len(hosts) < limit {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

func (q *stubQueue) Claim(_ context.Context, host string, minPriority, limit int) ([]*Task, bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queued := q.byHost[host]
	count := 0
	for count < min(limit, len(queued)) && queued[count].Priority >= minPriority {
		count++
	}
	q.byHost[host] = slices.Clone(queued[count:])
	q.claimed += count
	return queued[:count], count < limit, nil
}

func (q *stubQueue) GiveBack(_ context.Context, tasks []*Task) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.givenBack += len(tasks)
	return nil
}

// A rig runs a frontier, with one task at a time for each host.
type rig struct {
	*Frontier
	queue   *stubQueue
	started time.Time
	noShare atomic.Bool

	mu     sync.Mutex
	visits []string
}

// visitFunc must end the task's turn.
type visitFunc func(r *rig, t *Task, givenUp error)

func finishAfter(wait time.Duration) visitFunc {
	return func(r *rig, t *Task, _ error) {
		time.Sleep(wait)
		r.Finish(t)
	}
}

func startRig(t *testing.T, maxTasks int64, visit visitFunc) *rig {
	r := &rig{queue: &stubQueue{byHost: map[string][]*Task{}}, started: time.Now()}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	drive := func(l *Lane) {
		for {
			task, givenUp := r.Next(t.Context(), l)
			if task == nil {
				return
			}
			r.mu.Lock()
			r.visits = append(r.visits, fmt.Sprint(task.Value, "@", time.Since(r.started)))
			r.mu.Unlock()
			visit(r, task, givenUp)
		}
	}
	r.Frontier = New(Options{
		Queue: r.queue, PollInterval: time.Second, MaxTasks: maxTasks, RetryDelay: time.Second, GiveUpAfter: time.Hour, Log: zerolog.Nop(),
		PerHost:   func(string) int { return 1 },
		HasShare:  func(string) bool { return !r.noShare.Load() },
		IsHeldUp:  func(host string) bool { return strings.HasPrefix(host, "late") },
		StartLane: func(l *Lane) { running.Go(func() { drive(l) }) },
	})
	running.Go(func() { _ = r.Feed(t.Context()) })
	synctest.Wait()
	return r
}

// store queues tasks named prefix1, prefix2 and so on, as another worker would.
func (r *rig) store(host, prefix string, count, priority int) {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	for i := range count {
		r.queue.byHost[host] = append(r.queue.byHost[host], &Task{Priority: priority, Value: fmt.Sprint(prefix, i+1)})
	}
	slices.SortStableFunc(r.queue.byHost[host], func(a, b *Task) int { return b.Priority - a.Priority })
}

func (r *rig) add(host, prefix string, count, priority int) {
	r.store(host, prefix, count, priority)
	r.Expect([]store.TaskRow{{Host: host, Priority: priority}})
}

func (r *rig) after(wait time.Duration) []string {
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.visits)
}

func TestASlowHostHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, func(r *rig, task *Task, _ error) {
			if strings.HasPrefix(task.Value.(string), "slow") {
				time.Sleep(time.Minute)
			}
			r.Finish(task)
		})
		r.add("slow.example", "slow", 5000, 0)
		r.add("quick.example", "quick", 5000, 0)
		testenv.Equal(t, len(r.after(time.Second)), 5001)
		testenv.Equal(t, r.queue.claimed < 5010, true)
	})
}

func TestAHigherPriorityPassesTasksThatAreClaimedAlready(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, finishAfter(time.Minute))
		r.add("a.example", "low", 3, 0)
		r.after(time.Second)
		r.add("a.example", "high", 1, 9)
		testenv.Equal(t, r.after(time.Hour), []string{"low1@0s", "high1@1m0s", "low2@2m0s", "low3@3m0s"})
	})
}

func TestARetryWaitsWhileOtherTasksGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, func(r *rig, task *Task, _ error) {
			if task.Value == "t1" && task.due.IsZero() {
				r.Retry(task, time.Now().Add(time.Minute))
			} else {
				r.Finish(task)
			}
		})
		r.add("a.example", "t", 3, 0)
		testenv.Equal(t, r.after(time.Hour), []string{"t1@0s", "t2@0s", "t3@0s", "t1@1m0s"})
		testenv.Equal(t, len(r.lanes), 0)
	})
}

func TestARedirectTakesATaskToAnotherLaneAndARetryBringsItHome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hosts []string
		var idle bool
		r := startRig(t, math.MaxInt64, func(r *rig, task *Task, _ error) {
			hosts = append(hosts, task.lane.host)
			switch len(hosts) {
			case 1:
				r.Redirect(task, "b.example")
			case 2:
				r.Retry(task, time.Now().Add(time.Second))
			default:
				_, idle = r.Finish(task)
			}
		})
		r.add("a.example", "t", 1, 0)
		r.after(time.Minute)
		testenv.Equal(t, hosts, []string{"a.example", "b.example", "a.example"})
		testenv.Equal(t, idle, true)
	})
}

func TestNoMoreThanMaxTasksAreClaimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, 7, finishAfter(0))
		r.add("a.example", "a", 50, 0)
		r.add("b.example", "b", 50, 0)
		testenv.Equal(t, len(r.after(time.Minute)), 7)
	})
}

func TestPollingFindsMoreHostsThanThereAreLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, finishAfter(time.Second))
		for i := range maxLanes + 500 {
			r.store(fmt.Sprint(i, ".example"), "t", 1, 0)
		}
		testenv.Equal(t, len(r.after(1500*time.Millisecond)), maxLanes)
		testenv.Equal(t, len(r.after(5*time.Second)), maxLanes+500)
	})
}

func TestTasksOfAHostWithoutAShareAreGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, finishAfter(time.Minute))
		r.add("a.example", "t", 100, 0)
		r.after(time.Second)
		r.noShare.Store(true)
		r.SharesChanged()
		testenv.Equal(t, r.after(10*time.Minute), []string{"t1@0s"})
		testenv.Equal(t, r.queue.givenBack, r.queue.claimed-1)
	})
}

func TestTheTasksOfADeadHostWaitAndThenFailWithoutARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests, failed int
		var failedAt time.Duration
		r := startRig(t, math.MaxInt64, func(r *rig, task *Task, givenUp error) {
			if givenUp != nil {
				failed++
				failedAt = time.Since(r.started)
				r.Finish(task)
				return
			}
			requests++
			r.Failed(task, Failure{Cause: errors.New("refused"), FirstAttempt: true})
			r.Retry(task, time.Now().Add(time.Second))
		})
		r.add("a.example", "t", 3000, 0)
		r.after(2 * time.Hour)
		testenv.Equal(t, failed, 3000)
		testenv.Equal(t, failedAt.Truncate(time.Minute), time.Hour)
		testenv.Equal(t, requests < downAfter+130, true)
	})
}
