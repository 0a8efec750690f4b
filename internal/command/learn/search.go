package learn

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// A Sample is a scope with the value that it should give. A JSON null says that it gave none.
type Sample struct {
	Scope *Scope
	Value gjson.Result
}

// A trial is a candidate with what it gave.
type trial struct {
	candidate
	compiled *rules.Field
	// values and matches have one entry for each sample, and others for each other scope.
	values  []gjson.Result
	matches []spider.Node
	others  []gjson.Result
}

// finalists is how many candidates of each family are tried on the other scopes.
const finalists = 12

// Find returns the field that gives the samples' values and is likeliest to hold elsewhere.
// Others are more scopes of the same kind, whose values are not known.
func (g *Goal) Find(samples []Sample, others []*Scope) (field Field, found bool) {
	var trials, partial []*trial
	for _, family := range byFamily(g.suggest(samples)) {
		fitting := 0
		for _, c := range family {
			t, fits := g.try(c, samples)
			if fits {
				trials = append(trials, t)
				fitting++
			} else if t != nil {
				partial = append(partial, t)
			}
			if fitting == finalists {
				break
			}
		}
	}
	if len(trials) == 0 || g.Stored {
		trials = append(trials, g.unions(slices.Concat(trials, partial), samples)...)
	}
	if len(trials) == 0 {
		return field, false
	}
	for _, t := range trials {
		t.cost += t.ambiguity(samples)
		if g.Stored {
			t.cost += g.staleness(t, samples)
		}
		for _, scope := range others {
			value, _ := t.compiled.Read(scope.Page, scope.Node)
			t.others = append(t.others, value)
		}
	}
	chargeForDissent(trials)
	best := slices.MinFunc(trials, func(a, b *trial) int { return cmp.Compare(a.cost, b.cost) })
	return best.Field, true
}

// try runs a candidate on the samples. It returns nil as soon as that is plainly of no use. One that
// does not fit may still be right wherever it matches, and so serve one of a site's two layouts.
func (g *Goal) try(c candidate, samples []Sample) (t *trial, fits bool) {
	compiled, err := rules.CompileField(c.TOML(), g.Zone)
	if err != nil {
		return nil, false
	}
	// Most candidates match something else first, which their own sample shows at once.
	if g.Check(&c.Field, compiled, samples[c.seed]).Confirmed() == 0 && c.Type != "bool" {
		return nil, false
	}
	t = &trial{candidate: c, compiled: compiled}
	var tally Evidence
	for _, sample := range samples {
		value, match := compiled.Read(sample.Scope.Page, sample.Scope.Node)
		t.values = append(t.values, value)
		t.matches = append(t.matches, match)
		tally.Add(g.judge(&c.Field, sample, value, match))
		if g.isHopeless(tally) {
			return nil, false
		}
	}
	if tally.Same+tally.Replaced == 0 {
		return nil, false
	}
	if g.Stored {
		return t, tally.Convinces()
	}
	return t, tally.Empty == 0
}

func (g *Goal) isHopeless(tally Evidence) bool {
	if !g.Stored {
		return tally.Changed > 0
	}
	const firstLook = 6
	return tally.Changed+tally.Empty+tally.Stale >= firstLook+2*(tally.Same+tally.Replaced)
}

// unions joins pairs of selectors that each match on some of the samples only.
func (g *Goal) unions(trials []*trial, samples []Sample) (joined []*trial) {
	const maxParts = 10
	var parts []*trial
	slices.SortStableFunc(trials, func(a, b *trial) int { return cmp.Compare(a.cost, b.cost) })
	for _, t := range trials {
		isPlain := t.CSS != "" && t.Label == "" && t.JSON == "" && slices.ContainsFunc(t.values, spider.Blank)
		hasSameGaps := func(other *trial) bool {
			return slices.EqualFunc(t.values, other.values, func(a, b gjson.Result) bool { return spider.Blank(a) == spider.Blank(b) })
		}
		if isPlain && len(parts) < maxParts && !slices.ContainsFunc(parts, hasSameGaps) {
			parts = append(parts, t)
		}
	}
	for i, first := range parts {
		for _, second := range parts[:i] {
			c := second.candidate
			c.CSS += ", " + first.CSS
			c.cost = first.cost + 0.6
			if t, fits := g.try(c, samples); fits {
				joined = append(joined, t)
			}
		}
	}
	return joined
}

// ambiguity is the cost of relying on the first of several matches that differ, such as
// a price that related products have too.
func (t *trial) ambiguity(samples []Sample) float64 {
	if t.All {
		return 0
	}
	const looked = 4
	samples = samples[:min(len(samples), looked)]
	ambiguous := 0
	for _, sample := range samples {
		matches := t.compiled.Matches(sample.Scope.Page, sample.Scope.Node)
		matches = matches[:min(len(matches), looked)]
		if len(slices.Compact(matches.Texts())) > 1 {
			ambiguous++
		}
	}
	if ambiguous == 0 {
		return 0
	}
	return 0.5 + 0.4*float64(ambiguous)/float64(len(samples))
}
