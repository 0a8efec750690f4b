package batch

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A commit stores a group of outcomes in one ledger. It leaves the outcomes as
// it found them, so that the store may run it again.
type commit struct {
	*ledger
	outcomes []*outcome
	tallies  tallies
	// stored has a row for each item of each outcome, nil if it was dropped.
	stored [][]*ItemRow
}

func commitOutcomes(l *ledger, outcomes []*outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	c := commit{ledger: l, outcomes: outcomes, tallies: tallies{}}
	for _, step := range []func() error{c.addItems, c.finishTasks, c.addLinks, c.remember, c.count} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) finishTasks() error {
	rows := make([]TaskRow, len(c.outcomes))
	for n, o := range c.outcomes {
		rows[n] = o.task.row
		rows[n].Outcome = o.end
		if rows[n].Unfetched() {
			ended := o.task.queued
			ended.Error, ended.Attempts = o.cause, o.task.attempts+o.task.uncounted
			ended.Failure = &extensions.Failure{Time: c.now, Source: o.source}
			for _, item := range c.stored[n] {
				if item != nil && !slices.Contains(ended.StandIns, item.ID) {
					ended.StandIns = append(slices.Clip(ended.StandIns), item.ID)
				}
			}
			rows[n].Data = encode(&ended)
		}
	}
	return c.FinishTasks(c.record.Number, rows)
}

func (c *commit) addLinks() error {
	var links []TaskRow
	parked := map[string][]TaskRow{}
	seen, redirects := map[TaskID]bool{}, map[string]fetch.Trust{}
	for _, o := range c.outcomes {
		for _, link := range o.links {
			if !seen[link.ID] {
				seen[link.ID], links = true, append(links, link)
			}
		}
		if o.parked != nil {
			parked[o.parked.Host] = append(parked[o.parked.Host], *o.parked)
		}
		if page := o.task.Task.Page; o.hasLinks && len(c.record.Linking) < maxTallied && !slices.Contains(c.record.Linking, page) {
			c.record.Linking = append(c.record.Linking, page)
		}
		c.record.LinksLeft, c.record.LeftHost = c.record.LinksLeft+o.linksLeft, cmp.Or(c.record.LeftHost, o.leftHost)
		if t := o.task; t.Depth == 0 && o.end == extensions.OutcomeDone && spider.Host(o.url) != spider.Host(t.Task.URL) {
			redirects[spider.Host(o.url)] |= t.Trust.Across(t.Task.URL, o.url)
		}
	}
	added, err := c.AddTasks(c.record.Number, links)
	if err != nil {
		return err
	}
	c.record.Counts.Tasks += int64(added)
	for host, rows := range parked {
		if added, err = c.AddTasks(c.record.Number, rows); err != nil {
			return err
		}
		level, _ := parkedLevel(host)
		c.countParked(level, int64(added))
	}
	return addHosts(c.ledger, redirects)
}

func (c *commit) countParked(level int, more int64) {
	if c.record.Parked == nil {
		c.record.Parked = map[int]int64{}
	}
	if c.record.Parked[level] += more; c.record.Parked[level] == 0 {
		delete(c.record.Parked, level)
	}
}

func (c *commit) addItems() error {
	var rows []ItemRow
	var replaced []ItemID
	for _, o := range c.outcomes {
		for i := range o.items {
			if item := &o.items[i]; item.drop == "" {
				if rows = append(rows, item.row); slices.Contains(o.task.StandIns, item.row.ID) {
					replaced = append(replaced, item.row.ID)
				}
			}
		}
	}
	if err := errors.Join(c.DeleteItems(c.record.Number, replaced), c.compare(rows)); err != nil {
		return err
	}
	added, err := c.AddItems(c.record.Number, rows)
	if err != nil {
		return err
	}

	var versions []Version
	c.stored = make([][]*ItemRow, len(c.outcomes))
	next := 0
	for n, o := range c.outcomes {
		c.stored[n] = make([]*ItemRow, len(o.items))
		for i := range o.items {
			if o.items[i].drop != "" {
				continue
			}
			if row := &rows[next]; added[next] {
				c.stored[n][i] = row
				if row.Version != row.Previous {
					versions = append(versions, Version{VersionRef{ID: row.ID, Version: row.Version}, o.items[i].fields})
				}
			}
			next++
		}
	}
	return c.PutVersions(versions)
}

// compare says of each row how it differs from the baseline.
func (c *commit) compare(rows []ItemRow) (err error) {
	before := make([]ItemRow, len(rows))
	if baseline, exists := c.record.comparedWith(); exists {
		if before, err = c.Items(baseline, itemIDs(rows)); err != nil {
			return err
		}
	}
	for i := range rows {
		rows[i].ScrapedAt, rows[i].Previous, rows[i].Change = c.now, before[i].Version, changeFrom(&before[i], &rows[i])
	}
	return nil
}

func changeFrom(before, after *ItemRow) extensions.Change {
	switch {
	case before == nil || before.Version == 0:
		return extensions.Added
	case before.Version == after.Version || before.Compare == after.Compare:
		return extensions.Unchanged
	default:
		return extensions.Changed
	}
}

func (c *commit) remember() (err error) {
	var changed []int
	for n, o := range c.outcomes {
		if o.memory != nil || o.end == extensions.OutcomeGone {
			changed = append(changed, n)
		}
	}
	requests := column(changed, func(n int) RequestID { return c.outcomes[n].task.row.ID.Request() })
	earlier := make([][]byte, len(changed))
	if c.record.Number > 1 {
		if earlier, err = c.Pages(requests); err != nil {
			return err
		}
	}
	pages := map[RequestID]PageRow{}
	for i, n := range changed {
		o, page := c.outcomes[n], PageRow{Request: requests[i]}
		m := cmp.Or(o.memory, &memory{})
		if !o.unchanged {
			old, err := decode[memory](earlier[i])
			if err != nil {
				return err
			}
			m = m.succeeding(&old, &c.record)
		}
		if m.Fingerprint != 0 || len(m.Tasks)+len(m.Former) > 0 {
			page.Data = m.encodeWith(o.items, func(i int) bool { return c.stored[n][i] != nil })
		}
		if page.Data != nil || earlier[i] != nil {
			pages[page.Request] = page
		}
	}
	return c.PutPages(slices.Collect(maps.Values(pages)))
}

// count updates the counters and emits the signals.
func (c *commit) count() error {
	notes := notes{}
	c.signals = slices.Grow(c.signals, 3*len(c.outcomes))
	for n, o := range c.outcomes {
		if o.response != nil {
			c.record.Counts.Bytes += o.response.Bytes
			c.emit(extensions.Signal{Kind: extensions.ResponseReceived, Response: o.response})
		}
		for i := range o.items {
			// An item that replaces its stand-in was counted as that.
			if stored := c.stored[n][i]; stored == nil || !slices.Contains(o.task.StandIns, stored.ID) {
				c.countItem(&o.items[i], stored)
			}
		}
		notes.add(o)
		if level, isParked := parkedLevel(o.task.row.Host); isParked {
			if c.countParked(level, -1); o.end != extensions.OutcomeFailed {
				continue
			}
			// The pipeline refused its partial items: it becomes a task, to be retried.
			c.record.Counts.Tasks++
		}
		c.countTask(o)
	}
	if c.record.Unfinished() == 0 && len(c.record.Parked) > 0 && c.record.SourceDone {
		c.record.OpenLevel = slices.Min(slices.Collect(maps.Keys(c.record.Parked)))
	}
	if err := addValues(c, c.record.Number, notePrefix, notes, (*Note).add); err != nil {
		return err
	}
	return addValues(c, c.record.Number, tallyPrefix, c.tallies, (*Tally).add)
}

func (c *commit) countItem(item *scraped, stored *ItemRow) {
	counts := &c.record.Counts
	if stored == nil {
		counts.Dropped++
		payload := itemPayload(&item.row)
		payload.Reason, payload.Version, payload.Size = cmp.Or(item.drop, DropDuplicate), 0, 0
		c.tallies.of(item.source).countDrop(payload.Reason)
		c.emit(extensions.Signal{Kind: extensions.ItemDropped, Item: payload})
		return
	}
	if !c.record.holds(stored) {
		return
	}
	counts.Items++
	switch stored.Change {
	case extensions.Added:
		counts.Added++
	case extensions.Changed:
		counts.Changed++
	default:
	}
	c.tallies.of(item.source).countItem(stored.Page, item.fields)
	c.emit(extensions.Signal{Kind: extensions.ItemScraped, Item: itemPayload(stored)})
}

func (c *commit) countTask(o *outcome) {
	t, counts, tally := o.task, &c.record.Counts, c.tallies.of(o.source)
	payload := &extensions.Task{
		URL: t.Task.URL, Source: o.source, Page: t.Task.Page, Fields: t.Task.Fields, Outcome: o.end,
		Attempts: t.attempts + t.uncounted, Error: o.cause, First: t.isFirst(), Retried: t.Failure,
	}
	if t.isFirst() {
		c.record.FirstsLeft--
	}
	if o.badParse {
		c.emit(extensions.Signal{Kind: extensions.SpiderError, Task: payload})
	}
	kind := extensions.TaskDone
	tally.Tasks++
	switch o.end {
	case extensions.OutcomeDone:
		if counts.Done++; o.unchanged {
			counts.UnchangedPages++
		}
	case extensions.OutcomeGone:
		counts.Gone++
	case extensions.OutcomeSkipped:
		counts.Skipped++
	case extensions.OutcomeFailed:
		kind, counts.Failed, tally.Failed = extensions.TaskFailed, counts.Failed+1, tally.Failed+1
	}
	c.emit(extensions.Signal{Kind: kind, Task: payload})
}
