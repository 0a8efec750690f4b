package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A commit stores a group of outcomes in one transaction. It leaves the outcomes as
// it found them, so that the store may run it again.
type commit struct {
	*transaction
	outcomes []*Outcome
	tallies  tallies
	// stored has a row for each item of each outcome, or nil where it was dropped.
	stored [][]*store.ItemRow
	// replaced lists the stand-ins and fallbacks whose place a retry's items have taken.
	replaced []store.ItemID
}

// Commit stores outcomes, as many as maxPages still allows, and returns those. The
// tasks of the others stay queued.
func (w *Writer) Commit(ctx context.Context, outcomes []*Outcome, maxPages int64) (record Record, committed []*Outcome, err error) {
	record, err = w.update(ctx, func(tx *transaction) error {
		committed = withinPages(&tx.record, outcomes, maxPages)
		c := commit{transaction: tx, outcomes: committed, tallies: tallies{}}
		return c.run()
	})
	if err != nil {
		return record, nil, fmt.Errorf("commit: %w", err)
	}
	return record, committed, nil
}

// withinPages is needed with many workers, each of which may have fetched as many
// pages as were left for all.
func withinPages(r *Record, outcomes []*Outcome, maxPages int64) []*Outcome {
	left := PagesLeft(r, maxPages)
	if left >= int64(len(outcomes)) {
		return outcomes
	}
	var within []*Outcome
	for _, o := range outcomes {
		if CountsAsPage(r, o) {
			left--
		}
		if !CountsAsPage(r, o) || left >= 0 {
			within = append(within, o)
		}
	}
	return within
}

func (c *commit) run() error {
	if len(c.outcomes) == 0 {
		return nil
	}
	steps := []func() error{
		c.addItems, c.finishTasks, c.endRetries, c.keepForRereading, c.addLinks, c.updateDeferred, c.addRedirectHosts, c.updateCache, c.count,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) addItems() error {
	var rows []store.ItemRow
	for _, o := range c.outcomes {
		for i := range o.Items {
			item := &o.Items[i]
			if item.Drop != "" {
				continue
			}
			row := item.Row
			row.ScrapedAt = cmp.Or(o.KeptAt, c.now)
			rows = append(rows, row)
			if slices.Contains(o.Task.StandIns, item.Row.ID) {
				c.replaced = append(c.replaced, item.Row.ID)
			}
		}
	}
	fallbacks, err := c.claimFallbacks(column(rows, itemID))
	if err != nil {
		return err
	}
	c.replaced = append(c.replaced, fallbacks...)
	if err := c.DeleteItems(c.record.Number, c.replaced); err != nil {
		return err
	}
	added, err := c.addItemRows(rows)
	if err != nil {
		return err
	}
	return c.addVersions(rows, added)
}

// addItemRows compares rows with the baseline, and stores those whose IDs the batch lacks.
func (tx *transaction) addItemRows(rows []store.ItemRow) (added []bool, err error) {
	r := &tx.record
	if err := tx.compare(rows); err != nil {
		return nil, err
	}
	// A retry may find items that the round before left unknown.
	var present []store.ItemRow
	if r.Unknown > 0 {
		if present, err = tx.Items(r.Number, column(rows, itemID)); err != nil {
			return nil, err
		}
	}
	if added, err = tx.AddItems(r.Number, rows); err != nil {
		return nil, err
	}
	for i := range present {
		if added[i] && present[i].Version != 0 {
			r.Unknown--
		}
	}
	return added, nil
}

// addVersions notes which items were stored, and stores the fields that the baseline lacks.
func (c *commit) addVersions(rows []store.ItemRow, added []bool) error {
	var versions []store.Version
	c.stored = make([][]*store.ItemRow, len(c.outcomes))
	next := 0
	for n, o := range c.outcomes {
		c.stored[n] = make([]*store.ItemRow, len(o.Items))
		for i := range o.Items {
			if o.Items[i].Drop != "" {
				continue
			}
			row := &rows[next]
			if added[next] {
				c.stored[n][i] = row
			}
			if added[next] && row.Version != row.Previous {
				versions = append(versions, store.Version{VersionRef: itemVersion(*row), Fields: o.Items[i].Fields})
			}
			next++
		}
	}
	return c.PutVersions(versions)
}

// compare says how each row differs from the baseline.
func (tx *transaction) compare(rows []store.ItemRow) (err error) {
	var before []store.ItemRow
	if baseline, exists := tx.record.comparedWith(); !exists {
		before = make([]store.ItemRow, len(rows))
	} else if before, err = tx.Items(baseline, column(rows, itemID)); err != nil {
		return err
	}
	for i := range rows {
		rows[i].Previous = before[i].Version
		rows[i].Change = changeBetween(&before[i], &rows[i])
	}
	return nil
}

func changeBetween(before, after *store.ItemRow) extensions.Change {
	switch {
	case before.Version == 0:
		return extensions.Added
	case before.Version == after.Version || before.Compare == after.Compare:
		return extensions.Unchanged
	default:
		return extensions.Changed
	}
}

func (c *commit) finishTasks() error {
	claimed := make([]store.TaskRow, 0, len(c.outcomes))
	var failedLinks []store.TaskRow
	var gone []store.Value
	for n, o := range c.outcomes {
		row := o.Task.claimed
		row.ID = o.Task.ID
		row.Outcome = o.End
		if row.Unfetched() {
			row.Data = encode(c.endedTask(o, c.stored[n]))
		}
		if o.End == extensions.OutcomeGone {
			gone = append(gone, goneValue(o.Task))
		}
		if o.Resolves == nil {
			claimed = append(claimed, row)
		} else if o.End == extensions.OutcomeFailed {
			failedLinks = append(failedLinks, row)
		}
	}
	if err := c.FinishTasks(c.record.Number, claimed); err != nil {
		return err
	}
	if len(gone) > 0 {
		if err := c.PutValues(c.record.Number, gone); err != nil {
			return err
		}
	}
	return c.addTasks(failedLinks)
}

// endedTask returns a task that failed or was skipped, with what a retry needs to know.
func (c *commit) endedTask(o *Outcome, stored []*store.ItemRow) *Task {
	ended := *o.Task
	ended.Error = o.Cause
	ended.Attempts = o.Attempts
	ended.Failure = &extensions.Failure{Time: c.now, Source: o.Source}
	ended.StandIns = slices.Clone(ended.StandIns)
	for _, item := range stored {
		if item != nil && !slices.Contains(ended.StandIns, item.ID) {
			ended.StandIns = append(ended.StandIns, item.ID)
		}
	}
	return &ended
}

// addTasks stores and counts the tasks that the batch has not seen.
func (tx *transaction) addTasks(rows []store.TaskRow) error {
	added, err := tx.AddTasks(tx.record.Number, rows)
	tx.record.Counts.Tasks += int64(added)
	return err
}

func (c *commit) addLinks() error {
	var links []store.TaskRow
	seen := map[store.TaskID]bool{}
	r := &c.record
	for _, o := range c.outcomes {
		for _, link := range o.Links {
			if !seen[link.ID] {
				seen[link.ID] = true
				links = append(links, link)
			}
		}
		if o.HasLinks {
			r.work.LinkingRules = withName(r.work.LinkingRules, o.Task.Page)
		}
		if r.Incremental && (o.Task.Listing || len(o.Items) > 1) {
			r.work.FeedRules = withName(r.work.FeedRules, o.Task.Page)
		}
		r.LinksLeft += o.LinksLeft
		r.LeftHost = cmp.Or(r.LeftHost, o.LeftHost)
	}
	return c.addTasks(links)
}

// withName adds a name to a set of up to maxTallied.
func withName(names []string, name string) []string {
	if len(names) >= maxTallied || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// addRedirectHosts puts the hosts that first tasks redirected to in scope.
func (c *commit) addRedirectHosts() error {
	hosts := map[string]fetch.Trust{}
	for _, o := range c.outcomes {
		t := o.Task
		if t.Depth == 0 && o.End == extensions.OutcomeDone && spider.Host(o.URL) != spider.Host(t.URL) {
			hosts[spider.Host(o.URL)] |= t.Trust.Across(t.URL, o.URL)
		}
	}
	return c.addFirstHosts(hosts)
}
