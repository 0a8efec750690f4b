package fetch

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

// start waits for the gate, and returns how long that took.
func start(gate *Gate, interval time.Duration, burst int) time.Duration {
	asked := time.Now()
	for wait := gate.Start(asked, interval, burst); wait > 0; wait = gate.Start(time.Now(), interval, burst) {
		time.Sleep(wait)
	}
	return time.Since(asked)
}

func TestABurstGoesAtOnceAndTheRestAtTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		var waits []time.Duration
		for range 5 {
			waits = append(waits, start(&gate, time.Second, 3))
		}
		testenv.Equal(t, waits, []time.Duration{0, 0, 0, time.Second, time.Second})
	})
}

func TestAThrottledHostIsSlowedAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		answer := func(times, status int) (lastWait time.Duration) {
			for range times {
				lastWait = start(&gate, 0, 1)
				gate.Answered(time.Now(), status, false)
			}
			return lastWait
		}
		testenv.Equal(t, answer(20, http.StatusTooManyRequests), maxPenaltyOn429)
		testenv.Equal(t, answer(100, http.StatusOK), 0)
		testenv.Equal(t, answer(40, http.StatusServiceUnavailable), maxPenaltyOn503)
	})
}
