package backoff

import (
	"testing"
	"time"
)

func TestWaitsDoubleUpToTheLimit(t *testing.T) {
	policy := Policy{First: time.Second, Limit: time.Minute}
	least := map[int]time.Duration{0: time.Second, 1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute}
	for failures, want := range least {
		if wait := policy.Wait(failures); wait < want || wait > want+want/4 {
			t.Errorf("after %d failures the wait is %s, want %s and up to a quarter more", failures, wait, want)
		}
	}
}

func TestTheFirstWaitIsNeverCutShort(t *testing.T) {
	if wait := (Policy{First: time.Minute, Limit: time.Second}).Wait(3); wait < time.Minute {
		t.Errorf("the wait is %s", wait)
	}
}
