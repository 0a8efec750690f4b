package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/learn"
)

func mendedOnly(fields []*watchedField) []*watchedField {
	return slices.DeleteFunc(slices.Clone(fields), func(f *watchedField) bool { return f.compiled == nil })
}

// refine tries the mended fields on more pages, and searches again with the rows on which one fails.
// Those mostly have a layout that the first pages lacked, as a product on sale has.
func (r *ruleMender) refine(ctx context.Context, fields []*watchedField, rows []learn.Row, others []*learn.Scope) error {
	const mostMisses = 6
	if len(mendedOnly(fields)) == 0 {
		return nil
	}
	count := 2 * len(r.pages.learnt)
	examples, err := r.examples(ctx, learn.Spread(r.pages.tested, count))
	if err != nil {
		return err
	}
	rows = learn.Spread(rows, mostSamples)
	more := rowsOf(examples, r.each, goalsOf(fields))
	for _, f := range mendedOnly(fields) {
		misses := slices.DeleteFunc(slices.Clone(more), func(row learn.Row) bool {
			own := f.check(f.change.New, f.compiled, []learn.Row{row})
			return own.Empty+own.Stale == 0
		})
		if len(misses) == 0 {
			continue
		}
		samples := slices.Concat(rows[:1], learn.Spread(misses, mostMisses), rows[1:])
		field, found := f.goal.Find(f.samples(samples), learn.Spread(others, mostSamples/2))
		if !found {
			continue
		}
		compiled := compileFound(field, r.Zone)
		all := slices.Concat(rows, more)
		if f.check(&field, compiled, all).Beats(f.check(f.change.New, f.compiled, all)) {
			f.compiled = compiled
			f.change.New = &field
			f.change.Evidence = f.check(&field, compiled, rows)
		}
	}
	return nil
}

// testTime bounds the test of one rule, on pages that are large or lists that are long.
const testTime = 2 * time.Second

// test tries the mended fields on the pages that they were not learnt from, and withdraws those that fail there.
func (r *ruleMender) test(ctx context.Context, fields []*watchedField) error {
	mended := mendedOnly(fields)
	results := make([]learn.Evidence, len(mended))
	start := time.Now()
	for i, p := range r.pages.tested {
		if len(mended) == 0 || (i >= fewPages && time.Since(start) > testTime) {
			break
		}
		examples, err := r.examples(ctx, []*page{p})
		if err != nil {
			return err
		}
		rows := rowsOf(examples, r.each, goalsOf(fields))
		for j, f := range mended {
			results[j].Add(f.check(f.change.New, f.compiled, rows))
		}
		r.pages.tested[i] = nil // Its tree is no longer needed.
	}
	for i, f := range mended {
		f.change.Evidence.Add(results[i])
		failsAlone := results[i].Compared() >= learntPages/2 && !results[i].Convinces()
		if failsAlone || !f.change.Evidence.Convinces() {
			f.change.Detail = fmt.Sprintf("the best guess, %s, gave only %d of %d earlier values on other pages",
				f.change.New.TOML(), results[i].Confirmed(), results[i].Compared())
			f.change.New = nil
		}
	}
	return nil
}
