package stats

import (
	"maps"
	"math"
	"slices"
)

// A Verdict says how a source did in a batch, against its usual.
type Verdict string

// The verdicts other than the empty one, which is for a source that did as usual.
const (
	Low   Verdict = "low"
	Empty Verdict = "empty"
)

const (
	// UsualBatches is how many done batches make the usual, which is their median.
	UsualBatches = 8
	// lowShare is the part of its usual that a source must give.
	lowShare = 0.7
	// leastLoss is how many items must be missing, since a small source changes by much of itself.
	leastLoss = 3
)

// A Judgement is that of one source in one batch.
type Judgement struct {
	Source       string
	Items, Usual int64
	Verdict      Verdict
}

// Median returns the middle of some counts, or 0 for none.
func Median(counts []int64) int64 {
	if len(counts) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(counts))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Judge judges each source of the last of a spider's yields, or of those shortly before it.
func Judge(yields []*Yield, incremental bool) (all []Judgement) {
	yields = yields[max(0, len(yields)-LookBack-1):]
	if incremental && len(yields) > 0 && yields[0].Batch == 1 {
		// The first batch takes all that was there before.
		yields = yields[1:]
	}
	if len(yields) < 2 {
		return nil
	}
	sources := map[string]bool{}
	for _, yield := range yields {
		for source := range yield.Items {
			sources[source] = true
		}
	}
	for _, source := range slices.Sorted(maps.Keys(sources)) {
		counts := make([]int64, len(yields))
		for i, yield := range yields {
			counts[i] = yield.Items[source]
		}
		// The batches from before a source began say nothing of it.
		counts = counts[slices.IndexFunc(counts, func(count int64) bool { return count != 0 }):]
		judgement := judgeFull(counts)
		if incremental {
			judgement = judgeIncremental(counts)
		}
		judgement.Source = source
		all = append(all, judgement)
	}
	return all
}

func lastUsualBatches(counts []int64) []int64 { return counts[max(0, len(counts)-UsualBatches):] }

func judgeFull(counts []int64) Judgement {
	earlier := lastUsualBatches(counts[:len(counts)-1])
	j := Judgement{Items: counts[len(counts)-1], Usual: Median(earlier)}
	switch {
	case j.Usual == 0:
	case j.Items == 0 && (j.Usual >= leastLoss || !slices.Contains(earlier, 0)):
		j.Verdict = Empty
	case float64(j.Items) < lowShare*float64(j.Usual) && j.Usual-j.Items >= leastLoss:
		j.Verdict = Low
	}
	return j
}

// judgeIncremental allows for chance, and for the quiet days that the source has had before.
func judgeIncremental(counts []int64) Judgement {
	const (
		fewestBatches = 2
		// A source that should have given so many items gives none by chance once in a thousand times.
		tooMany = 7
	)
	j := Judgement{Items: counts[len(counts)-1]}
	quiet := 0
	for counts[len(counts)-1-quiet] == 0 {
		quiet++
	}
	before := counts[:len(counts)-max(quiet, 1)]
	earlier := lastUsualBatches(before)
	j.Usual = Median(earlier)
	if len(earlier) < fewestBatches {
		return j
	}
	var sum int64
	for _, count := range earlier {
		sum += count
	}
	expected := float64(quiet) * float64(sum) / float64(len(earlier))
	isBeyondChance := float64(j.Usual-j.Items) > 2*math.Sqrt(float64(j.Usual))
	switch {
	case quiet > 2*longestQuiet(before) && expected >= tooMany:
		j.Verdict = Empty
	case quiet == 0 && float64(j.Items) < lowShare*float64(slices.Min(earlier)) && isBeyondChance:
		j.Verdict = Low
	}
	return j
}

func longestQuiet(counts []int64) (longest int) {
	length := 0
	for _, count := range counts {
		length++
		if count != 0 {
			length = 0
		}
		longest = max(longest, length)
	}
	return longest
}
