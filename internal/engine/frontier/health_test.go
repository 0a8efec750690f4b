package frontier

import (
	"errors"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

var (
	noon    = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	refused = Failure{Cause: errors.New("connection refused"), FirstAttempt: true}
)

func newHealth() *health { return &health{retryDelay: time.Second, giveUpAfter: 15 * time.Minute} }

func failTasks(h *health, count int) (hostsFault bool) {
	for range count {
		hostsFault = h.failed(noon, &history{}, refused)
	}
	return hostsFault
}

func TestAHostIsDownOnlyAfterManyTasksInARowFail(t *testing.T) {
	h := newHealth()
	testenv.Equal(t, failTasks(h, downAfter-1), false)
	h.answered(&history{}, Answer{})
	testenv.Equal(t, failTasks(h, downAfter-1), false)
	for range 100 {
		h.failed(noon, &history{}, Failure{Cause: refused.Cause})
	}
	testenv.Equal(t, h.isDown(), false)
	testenv.Equal(t, failTasks(h, 1), true)
	testenv.Equal(t, h.isDown(), true)
	h.answered(&history{}, Answer{})
	testenv.Equal(t, h.isGood(), true)
}

func TestProbesSlowDownAndTakeTurnsWithTheLastGoodRequest(t *testing.T) {
	h := newHealth()
	h.answered(&history{}, Answer{Probe: "good"})
	failTasks(h, downAfter)
	var probes []any
	for _, least := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		probes = append(probes, h.startProbe(noon))
		if wait := h.probeAt.Sub(noon); wait < least*time.Second || wait > least*1250*time.Millisecond {
			t.Errorf("probe %d is followed by a wait of %s", len(probes), wait)
		}
	}
	testenv.Equal(t, probes, []any{"good", nil, "good", nil, "good", nil, "good"})
}

func TestAHostThatStaysDownIsGivenUp(t *testing.T) {
	h := newHealth()
	failTasks(h, downAfter)
	testenv.Equal(t, h.failed(noon.Add(14*time.Minute), &history{}, refused), true)
	testenv.Equal(t, h.failed(noon.Add(15*time.Minute), &history{}, refused), false)
	testenv.Contains(t, h.givenUp, "gave up on the host after 15m0s", "connection refused")
}

func TestThrottlingIsExcusedOnlyWhileOthersGetThrough(t *testing.T) {
	h := newHealth()
	throttled := Failure{Cause: errors.New("HTTP 429"), Throttled: true}
	var unlucky history
	testenv.Equal(t, h.failed(noon, &unlucky, throttled), false)
	excused := 0
	for range 2 * maxExcused {
		var other history
		h.failed(noon, &other, throttled)
		h.answered(&other, Answer{})
		if h.failed(noon, &unlucky, throttled) {
			excused++
		}
	}
	testenv.Equal(t, excused, maxExcused)
}
