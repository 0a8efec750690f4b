package state

import (
	"slices"
	"strconv"

	"github.com/recrawl/recrawl/extensions"
)

// What a page may give, as its rule's Yields count it.
const (
	yieldItems   = "items"
	yieldLinksTo = "links to "
)

// countYield counts what a page of an incremental batch gave, new or not. That is how
// a list that matches nothing is told from a quiet day.
func (t *Tally) countYield(o *Outcome) {
	task := o.Task
	if task.Empty && task.Suspect {
		t.yield(task.Page).StillEmpty++
	}
	wasRead := o.End == extensions.OutcomeDone && (o.Response != nil || o.IsKept() || task.Listing)
	// A page that was empty before has had its say.
	newlyEmpty := task.Empty && task.Carries == 0
	listFailed := o.End == extensions.OutcomeFailed && task.Listing
	if !wasRead && !newlyEmpty && !listFailed {
		return
	}
	yield := t.yield(task.Page)
	yield.Items++
	yield.IsList = yield.IsList || task.Listing || task.IsFirst() && len(o.Items) == 0 && !task.Empty
	if listFailed {
		return
	}
	if slices.ContainsFunc(o.Items, func(item ScrapedItem) bool { return !item.LacksValue }) {
		yield.Filled = addCount(yield.Filled, yieldItems, 1)
	}
	for _, page := range o.LinkedRules {
		// A list may shrink to one page, so its next page counts only if it gives nothing else.
		if page != task.Page || len(o.LinkedRules) == 1 && len(o.Items) == 0 {
			yield.Filled = addCount(yield.Filled, yieldLinksTo+strconv.Quote(page), 1)
		}
	}
}
