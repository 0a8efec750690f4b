package state

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// suppliers gives each of a number of sources the same items, but for some that give none.
func suppliers(count, silent int, items int64) tallies {
	all := tallies{}
	for i := range count - silent {
		all[fmt.Sprint("supplier", i)] = &Tally{Items: items}
	}
	return all
}

var defaultChecks = Checks{MinItems: 1, MaxDrop: 0.5, MaxFillDrop: 0.5, MaxFailed: 0.1}

func TestSmallSourcesHoldABatchOnlyIfManyFallSilent(t *testing.T) {
	for _, test := range []struct {
		sources, silent int
		items           int64
		held            bool
	}{{5, 1, 10, true}, {20, 1, 5, true}, {5, 1, 2, false}, {2000, 3, 10, false}, {2000, 100, 10, true}, {2000, 1, 20, true}} {
		failed := defaultChecks.failures(false, suppliers(test.sources, test.silent, test.items), suppliers(test.sources, 0, test.items))
		if held := len(failed) > 0; held != test.held {
			t.Errorf("%+v fails %q", test, failed)
		}
	}
}

// A field that some items have by chance must not hold an incremental spider's small batches.
func TestAHealthyIncrementalSpiderIsRarelyHeld(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []float64{0.2, 0.6, 0.8, 0.95} {
		history := tallies{"s": {}}
		held := 0
		for range 1000 {
			day := &Tally{}
			for range random.IntN(10) {
				var annex any
				if random.Float64() < rate {
					annex = "a.pdf"
				}
				day.countItem("notice", spider.NewFields("annex", annex))
			}
			if len(defaultChecks.failures(true, tallies{"s": day}, history)) > 0 {
				held++
				continue
			}
			history["s"].Pages = extendFills(history["s"].Pages, day.Pages, false)
		}
		if held > 3 {
			t.Errorf("a field in %v of the items held %d of 1,000 batches", rate, held)
		}
	}
}

func TestBinomialTail(t *testing.T) {
	testenv.Equal(t, math.Round(1024*binomialTail(2, 10, 0.5)), 56)
	testenv.Equal(t, math.Round(100*binomialTail(500_000, 1_000_000, 0.5)), 50)
}
