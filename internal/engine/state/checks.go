package state

import (
	"fmt"
	"maps"
	"slices"
)

const (
	// checkedSourceItems is the size from which a source is checked by itself.
	checkedSourceItems = 20
	// toleratedFailures always pass.
	toleratedFailures = 10
	// A field that most items lack is checked only if checkedFieldValues should have it.
	checkedFieldValues = 10
	maxFailedChecks    = 20
	// epsilon keeps a figure that is exactly at its limit from failing by rounding.
	epsilon = 1e-9
)

// Checks decide whether a finished batch is done or held. A share of 1 turns
// its check off.
type Checks struct {
	MinItems int64
	// MaxDrop is the share of the baseline's items that may be missing.
	MaxDrop float64
	// MaxFillDrop is the share by which a field may be filled less often.
	MaxFillDrop float64
	// MaxFailed is the share of the tasks that may fail.
	MaxFailed float64
	// NullsKept says that the spider writes null for a field without a value, so
	// a field that no item has was taken out on purpose.
	NullsKept bool
}

// failures describes each check that fails, overall and then by source.
func (c Checks) failures(incremental bool, now, before tallies) []string {
	var failed []string
	total := now.total()
	if !incremental && total.Items < c.MinItems {
		failed = append(failed, fmt.Sprintf("min_items: %d items, fewer than %d", total.Items, c.MinItems))
	}
	failed = append(failed, c.compare("", incremental, total, before.total())...)

	sources := slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(before)))
	slices.Sort(sources)
	sources = slices.Compact(sources)
	for _, source := range sources {
		is, was := now.of(source), before.of(source)
		if len(sources) > 1 && max(is.Items, was.Items) >= checkedSourceItems {
			failed = append(failed, c.compare(fmt.Sprintf(" in source %q", source), incremental, is, was)...)
		}
	}
	if extra := len(failed) - maxFailedChecks; extra > 0 {
		failed = append(failed[:maxFailedChecks], fmt.Sprintf("and %d more", extra))
	}
	return failed
}

// compare checks one tally against its earlier one. Where goes into each message.
func (c Checks) compare(where string, incremental bool, now, before *Tally) (failed []string) {
	if drop := 1 - share(now.Items, before.Items); !incremental && before.Items > 0 && drop > c.MaxDrop+epsilon {
		failed = append(failed, fmt.Sprintf("max_drop%s: %d items after %d, a drop of %s (limit %s)",
			where, now.Items, before.Items, percent(drop), percent(c.MaxDrop)))
	}
	if part := share(now.Failed, now.Tasks); now.Failed > toleratedFailures && part > c.MaxFailed+epsilon {
		failed = append(failed, fmt.Sprintf("max_failed%s: %d of %d tasks failed, %s (limit %s)",
			where, now.Failed, now.Tasks, percent(part), percent(c.MaxFailed)))
	}
	for _, page := range slices.Sorted(maps.Keys(before.Pages)) {
		was, is := before.Pages[page], now.Pages[page]
		if is == nil || incremental && min(is.Items, was.Items) < checkedSourceItems {
			continue
		}
		failed = append(failed, c.compareFills(where, is, was)...)
	}
	return failed
}

func (c Checks) compareFills(where string, is, was *Fill) (failed []string) {
	for _, field := range slices.Sorted(maps.Keys(was.Filled)) {
		filled, present := is.Filled[field]
		rateWas := share(was.Filled[field], was.Items)
		rateIs := share(filled, is.Items)
		rare := rateWas < 0.5 && rateWas*float64(is.Items) < checkedFieldValues
		takenOut := !present && c.NullsKept
		if !rare && !takenOut && 1-rateIs/rateWas > c.MaxFillDrop+epsilon {
			failed = append(failed, fmt.Sprintf("max_fill_drop%s: field %q has a value in %s of the items, after %s (limit: a drop of %s)",
				where, field, percent(rateIs), percent(rateWas), percent(c.MaxFillDrop)))
		}
	}
	return failed
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }
