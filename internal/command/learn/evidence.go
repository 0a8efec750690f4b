package learn

import (
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/spider"
)

// Evidence counts how a field's values compare with the known ones.
type Evidence struct {
	Same, Changed, Empty int
	// Replaced values have changed, and the page shows the known one struck through beside them.
	Replaced int
	// Stale values are struck through on the page.
	Stale int
	// New values are where there was none.
	New int
}

// Add adds other counts to these.
func (e *Evidence) Add(other Evidence) {
	e.Same += other.Same
	e.Changed += other.Changed
	e.Empty += other.Empty
	e.Replaced += other.Replaced
	e.Stale += other.Stale
	e.New += other.New
}

// Compared is how many known values there were.
func (e Evidence) Compared() int { return e.Same + e.Changed + e.Empty + e.Replaced + e.Stale }

// Confirmed is how many of the known values bear the field out.
func (e Evidence) Confirmed() int { return e.Same + e.Replaced }

// Convinces reports whether the field is the one that gave the known values: it is borne out more
// than once, by a good part of them, and finds a value on most pages.
func (e Evidence) Convinces() bool {
	compared := e.Compared()
	isBorneOut := e.Confirmed() >= max(1, min(2, compared)) && 5*e.Confirmed() >= 2*compared
	return isBorneOut && 3*(e.Empty+e.Stale) <= compared
}

// Beats reports whether a field does so much better than the one in use that it should replace it.
func (e Evidence) Beats(current Evidence) bool {
	gain := e.Confirmed() - current.Confirmed()
	filled := current.Empty + current.Stale - e.Empty - e.Stale
	return (gain >= 0 && filled > 0 && gain+current.Stale > 0) || 3*gain > e.Compared()
}

// Check returns how a field does on one sample. Field is what was compiled.
func (g *Goal) Check(field *Field, compiled *rules.Field, sample Sample) Evidence {
	value, match := compiled.Read(sample.Scope.Page, sample.Scope.Node)
	return g.judge(field, sample, value, match)
}

func (g *Goal) judge(field *Field, sample Sample, value gjson.Result, match spider.Node) Evidence {
	element := match.Owner().Element()
	minds := g.Stored && !g.Struck && element != nil && looksLikePrice(sample.Value)
	switch {
	case spider.Blank(sample.Value) && spider.Blank(value), field.Type == "bool" && !sample.Value.Bool() && !value.Bool():
		return Evidence{}
	case spider.Blank(sample.Value):
		return Evidence{New: 1}
	case spider.Blank(value), field.Type == "bool" && sample.Value.Bool() && !value.Bool():
		return Evidence{Empty: 1}
	case minds && sample.Scope.isStruck(element) && len(sample.Scope.pricesBeside(element)) > 0:
		return Evidence{Stale: 1}
	case g.isSame(field, value, sample.Value):
		return Evidence{Same: 1}
	case minds && sample.Scope.showsStruck(element, sample.Value):
		return Evidence{Replaced: 1}
	default:
		return Evidence{Changed: 1}
	}
}

// staleness is the cost of a trial's differences from the values of an earlier batch. Values do
// change, so a difference costs less than a gap, and far less than a price that is no longer asked.
func (g *Goal) staleness(t *trial, samples []Sample) float64 {
	var tally Evidence
	respaced := 0
	for i, sample := range samples {
		own := g.judge(&t.Field, sample, t.values[i], t.matches[i])
		tally.Add(own)
		if own.Same > 0 && t.values[i].Raw != sample.Value.Raw {
			respaced++
		}
	}
	faults := 8*(tally.Changed+tally.New) + 16*tally.Empty + 30*tally.Stale + respaced
	if !g.Struck {
		faults += 20 * countOutdated(t, samples)
	}
	return float64(faults) / float64(len(samples))
}
