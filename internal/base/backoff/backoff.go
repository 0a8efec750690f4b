// Package backoff is the one rule for how long to wait before trying again.
package backoff

import (
	"math/rand/v2"
	"time"
)

// maxDoublings keeps the shift from overflowing.
const maxDoublings = 40

// A Policy waits First after one failure, and twice as long after each further
// one, up to Limit. A Limit below First counts as First.
type Policy struct {
	First, Limit time.Duration
}

// Wait returns the wait after a number of failures in a row. It adds up to a
// quarter at random, so that rivals which failed together do not return together.
func (p Policy) Wait(failures int) time.Duration {
	doublings := min(max(failures-1, 0), maxDoublings)
	wait := float64(p.First) * float64(uint64(1)<<doublings)
	wait = min(wait, float64(max(p.Limit, p.First)))
	return time.Duration(wait * (1 + rand.Float64()/4))
}
