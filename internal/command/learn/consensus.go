package learn

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// chargeForDissent raises the cost of each trial for the other scopes on which it gives what the
// rest do not. Each family votes once for a value, with the weight of its cheapest trial, and a
// value counts for less if it does not look like the known ones.
func chargeForDissent(trials []*trial) {
	scopes := len(trials[0].others)
	if scopes == 0 {
		return
	}
	chargeForSameness(trials)
	dissent := make([]float64, len(trials))
	for i := range scopes {
		support := supportOfValues(trials, i)
		strongest := slices.Max(slices.Collect(maps.Values(support)))
		for j, t := range trials {
			dissent[j] += 1 - support[ballot(t.others[i])]/strongest
		}
	}
	const weight = 7
	for j, t := range trials {
		t.cost += weight * dissent[j] / float64(scopes)
	}
}

// ballot makes values equal that differ only in their type or spacing.
func ballot(value gjson.Result) string {
	if spider.Blank(value) {
		return ""
	}
	return collapse(spider.TextOf(value))
}

func supportOfValues(trials []*trial, scope int) map[string]float64 {
	votes := map[string]*[families]float64{}
	for _, t := range trials {
		value := ballot(t.others[scope])
		if votes[value] == nil {
			votes[value] = new([families]float64)
		}
		weight := math.Exp(-t.cost) * likeness(value, t.values)
		votes[value][t.family] = max(votes[value][t.family], weight)
	}
	support := map[string]float64{}
	for value, weights := range votes {
		support[value] = math.SmallestNonzeroFloat64
		for _, weight := range weights {
			support[value] += weight
		}
	}
	return support
}

// chargeForSameness is against a trial that gives one value everywhere while another gives many.
// It has found a menu or a heading that happens to have the example's text.
func chargeForSameness(trials []*trial) {
	variety := make([]int, len(trials))
	for i, t := range trials {
		seen := map[string]bool{}
		for _, value := range slices.Concat(t.values, t.others) {
			if text := ballot(value); text != "" && likeness(text, t.values) > 0.5 {
				seen[text] = true
			}
		}
		variety[i] = len(seen)
	}
	if slices.Max(variety) < 2 {
		return
	}
	for i, t := range trials {
		if variety[i] < 2 {
			t.cost += 1.2
		}
	}
}

// likeness says how much a value looks like the known ones, from near 0 to 1.
func likeness(value string, known []gjson.Result) float64 {
	// A page may lack a field, but a selector that fails is the likelier cause.
	const ofNothing = 0.15
	if value == "" {
		return ofNothing
	}
	best := 0.0
	for _, example := range known {
		if text := ballot(example); text != "" {
			best = max(best, shapeOf(value).likeness(shapeOf(text)))
		}
	}
	return max(best, 0.01)
}

// A shape is what a text looks like, whatever it says.
type shape struct {
	length        int
	digits, signs float64 // as shares of the length
	// marks are its signs and where its digits are, such as "$9.9".
	marks string
}

func shapeOf(text string) (s shape) {
	var marks []rune
	for _, r := range text {
		s.length++
		switch {
		case unicode.IsDigit(r):
			s.digits++
			marks = append(marks, '9')
		case !unicode.IsLetter(r) && !unicode.IsSpace(r):
			s.signs++
			marks = append(marks, r)
		}
	}
	s.digits /= float64(s.length)
	s.signs /= float64(s.length)
	s.marks = string(slices.Compact(marks))
	return s
}

func (s shape) likeness(other shape) float64 {
	ratio := float64(max(s.length, other.length)) / float64(min(s.length, other.length))
	distance := 3*math.Abs(s.digits-other.digits) + 2*math.Abs(s.signs-other.signs) + max(0, math.Log(ratio/2))
	if (s.digits > 0) != (other.digits > 0) {
		distance += 0.6
	}
	if s.marks != other.marks {
		distance += 0.2
	}
	if strings.HasSuffix(s.marks, ":") != strings.HasSuffix(other.marks, ":") {
		distance++
	}
	return math.Exp(-distance)
}
