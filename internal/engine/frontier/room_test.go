package frontier

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestLanesThatTheirHostHoldsUpLeaveRoomForOthers(t *testing.T) {
	for _, kind := range []string{"late", "failing"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var healthy atomic.Int64
				r := startRig(t, math.MaxInt64, func(r *rig, task *Task, _ error) {
					switch name := task.Value.(string); {
					case strings.HasPrefix(name, "late"):
						<-t.Context().Done()
					case strings.HasPrefix(name, "failing"):
						r.Retry(task, time.Now().Add(time.Minute))
					default:
						healthy.Add(1)
						r.Finish(task)
					}
				})
				for i := range maxLanes + 500 {
					r.add(fmt.Sprint(kind, i, ".example"), kind, 1, 0)
				}
				for i := range 500 {
					r.add(fmt.Sprint("well", i, ".example"), "well", 2, 0)
				}
				r.after(500 * time.Millisecond)
				testenv.Equal(t, healthy.Load(), 1000)
			})
		})
	}
}

func TestHostsThatAreDownLeaveMostClaimsToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, math.MaxInt64, func(r *rig, task *Task, _ error) {
			r.Failed(task, Failure{Cause: errors.New("refused"), FirstAttempt: true})
			r.Retry(task, time.Now().Add(time.Minute))
		})
		for i := range 120 {
			r.add(fmt.Sprint(i, ".example"), "t", 1100, 0)
		}
		r.after(10 * time.Second)
		testenv.Equal(t, r.queue.claimed < maxHeld/3, true)
	})
}
