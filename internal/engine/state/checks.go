package state

import (
	"fmt"
	"maps"
	"slices"
)

const (
	// A source of largeSourceItems can hold a batch by itself. Smaller ones come and go, so
	// they hold it only if smallSourceShare of all sources fail.
	largeSourceItems = 20
	smallSourceShare = 0.05
	// smallSourceItems is the least that a source must have had for its silence to count.
	smallSourceItems = 5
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
	// MaxDrop is the share of the baseline's items that may be missing. For an incremental
	// spider, it is the share by which pages may give links or items less often.
	MaxDrop float64
	// MaxFillDrop is the share by which a field may be filled less often.
	MaxFillDrop float64
	// MaxFailed is the share of the tasks that may fail.
	MaxFailed float64
	// NullsKept says that the spider writes null for a field without a value, so
	// a field that no item has was taken out on purpose.
	NullsKept bool
}

// A comparison is the tally of one source, or of all, beside the one that it is judged by.
type comparison struct {
	Checks
	now, before *Tally
	incremental bool
	// where names the source in messages.
	where string
	// isSmall says that the tallies are those of one small source.
	isSmall bool
}

// failures describes each check that fails, overall and then by source. Before is the
// baseline's tallies or, for an incremental batch, the spider's history.
func (c Checks) failures(incremental bool, now, before tallies) []string {
	var failed []string
	overall := comparison{Checks: c, now: now.total(), before: before.total(), incremental: incremental}
	if !incremental && overall.now.Items < c.MinItems {
		failed = append(failed, fmt.Sprintf("min_items: %d items, fewer than %d", overall.now.Items, c.MinItems))
	}
	failed = slices.Concat(failed, overall.failures(), c.sourceFailures(incremental, now, before))
	if extra := len(failed) - maxFailedChecks; extra > 0 {
		failed = append(failed[:maxFailedChecks], fmt.Sprintf("and %d more", extra))
	}
	return failed
}

func (c Checks) sourceFailures(incremental bool, now, before tallies) []string {
	sources := slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(before)))
	slices.Sort(sources)
	sources = slices.Compact(sources)
	if len(sources) < 2 {
		return nil
	}
	var ofLarge, ofSmall []string
	failingSmall := 0
	for _, source := range sources {
		one := comparison{Checks: c, now: now.get(source), before: before.get(source), incremental: incremental}
		one.where = fmt.Sprintf(" in source %q", source)
		one.isSmall = one.now.Items < largeSourceItems && (incremental || one.before.Items < largeSourceItems)
		switch failed := one.failures(); {
		case !one.isSmall:
			ofLarge = append(ofLarge, failed...)
		case len(failed) > 0:
			ofSmall = append(ofSmall, failed...)
			failingSmall++
		}
	}
	if float64(failingSmall) < smallSourceShare*float64(len(sources))-epsilon {
		return ofLarge
	}
	return append(ofLarge, ofSmall...)
}

func (c *comparison) failures() []string {
	failed := slices.Concat(c.itemDrop(), c.failedTasks())
	for _, page := range slices.Sorted(maps.Keys(c.before.Yields)) {
		if is := c.now.Yields[page]; is != nil {
			failed = append(failed, c.yieldDrops(page, is, c.before.Yields[page])...)
		}
	}
	for _, page := range slices.Sorted(maps.Keys(c.before.Pages)) {
		if is := c.now.Pages[page]; is != nil {
			failed = append(failed, c.fillDrops(is, c.before.Pages[page])...)
		}
	}
	return failed
}

func (c *comparison) itemDrop() []string {
	is, was := c.now.Items, c.before.Items
	fellSilent := is == 0 && was >= smallSourceItems
	drop := 1 - share(is, was)
	if c.incremental || was == 0 || c.isSmall && !fellSilent || drop <= c.MaxDrop+epsilon {
		return nil
	}
	return []string{fmt.Sprintf("max_drop%s: %d items after %d, a drop of %s (limit %s)", c.where, is, was, percent(drop), percent(c.MaxDrop))}
}

// failedTasks leaves out those that were carried on and failed again. They have had their
// say, and would hold healthy batches until they are given up. But they count
// if new tasks fail too and nothing succeeds.
func (c *comparison) failedTasks() []string {
	excused := c.now.FailedAgain
	if c.now.Items == 0 && c.now.Failed > excused {
		excused = 0
	}
	failed := c.now.Failed - excused
	tasks := c.now.Tasks - excused
	part := share(failed, tasks)
	// A source that never had items is only the label of tasks whose items name their own.
	onlyLabelsTasks := c.isSmall && c.now.Items == 0 && len(c.before.Pages) == 0
	if onlyLabelsTasks || failed <= toleratedFailures || part <= c.MaxFailed+epsilon {
		return nil
	}
	return []string{fmt.Sprintf("max_failed%s: %d of %d tasks failed, %s (limit %s)",
		c.where, failed, tasks, percent(part), percent(c.MaxFailed))}
}

func (c *comparison) fillDrops(is, was *Fill) (failed []string) {
	for _, field := range slices.Sorted(maps.Keys(was.Filled)) {
		_, present := is.Filled[field]
		takenOut := !present && c.NullsKept
		rateWas, rateIs := was.rate(field), is.rate(field)
		rare := rateWas < 0.5 && rateWas*float64(is.Items) < checkedFieldValues
		mayBeChance := (c.incremental || c.isSmall) && !isUnlikely(is, was, field)
		if !rare && !takenOut && !mayBeChance && 1-rateIs/rateWas > c.MaxFillDrop+epsilon {
			failed = append(failed, fmt.Sprintf("max_fill_drop%s: field %q has a value in %s of the items, after %s (limit: a drop of %s)",
				c.where, field, percent(rateIs), percent(rateWas), percent(c.MaxFillDrop)))
		}
	}
	return failed
}

// yieldDrops finds the pages of one rule that no longer give their items or their links.
func (c *comparison) yieldDrops(page string, is, was *Fill) (failed []string) {
	if is.Filled[yieldItems] == 0 {
		// Until some page shows that the rule works, those that stay empty speak against it.
		is = &Fill{Items: is.Items + is.StillEmpty, Filled: is.Filled}
	}
	if is.Items == 0 {
		return nil
	}
	for _, what := range slices.Sorted(maps.Keys(was.Filled)) {
		rateWas, rateIs := was.rate(what), is.rate(what)
		// A list is read once in a batch, so one that was never empty cannot wait for more evidence.
		neverFailed := was.IsList && was.Filled[what] == was.Items
		significant := neverFailed || rateWas >= 0.5 && isUnlikely(is, was, what)
		if significant && 1-rateIs/rateWas > c.MaxDrop+epsilon {
			failed = append(failed, fmt.Sprintf("max_drop%s: %d of %d pages of rule %q gave %s, after %s of those so far (limit: a drop of %s)",
				c.where, is.Filled[what], is.Items, page, what, percent(rateWas), percent(c.MaxDrop)))
		}
	}
	return failed
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }
