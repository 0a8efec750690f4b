package download

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

func settled(rank, workers int) *Shares {
	shares := &Shares{}
	shares.Observe(noon, rank, workers)
	shares.Observe(noon.Add(2*settlingTime), rank, workers)
	return shares
}

func TestSharesAddUpToTheHostsLimits(t *testing.T) {
	for workers := 1; workers <= 9; workers++ {
		for atOnce := 1; atOnce <= 9; atOnce++ {
			whole := Pace{AtOnce: atOnce, Interval: 100 * time.Millisecond, Burst: 1}
			host := fmt.Sprint("shop", workers*atOnce, ".example")
			total := 0
			rate := 0.0
			for rank := range workers {
				part := settled(rank, workers).Of(host, whole)
				testenv.Equal(t, settled(rank, workers).Of("www."+host, whole), part)
				total += part.AtOnce
				if part.AtOnce > 0 {
					rate += 1 / part.Interval.Seconds()
				}
			}
			testenv.Equal(t, []int{total, int(math.Round(rate))}, []int{atOnce, 10})
		}
	}
}

func TestAShareShrinksAtOnceAndGrowsOnlyWhenSettled(t *testing.T) {
	var shares Shares
	atOnce := func(seconds float64, rank, workers int) int {
		shares.Observe(noon.Add(time.Duration(seconds*float64(time.Second))), rank, workers)
		return shares.Of("shop.example", Pace{AtOnce: 12, Burst: 1}).AtOnce
	}
	testenv.Equal(t, atOnce(0, 1, 2), 0)
	testenv.Equal(t, atOnce(0.9, 1, 2), 0)
	testenv.Equal(t, atOnce(1.1, 1, 2), 6)
	testenv.Equal(t, atOnce(2, 1, 4), 3)
	testenv.Equal(t, atOnce(5, 0, 1), 3)
	testenv.Equal(t, atOnce(6.1, 0, 1), 12)
}

func TestAWorkerAloneHasTheWholePaceAtOnce(t *testing.T) {
	var shares Shares
	whole := Pace{AtOnce: 4, Interval: time.Second, Burst: 3}
	testenv.Equal(t, shares.Of("shop.example", whole), whole)
	shares.Observe(noon, 0, 1)
	testenv.Equal(t, shares.Of("shop.example", whole), whole)
}
