package state

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// deferredPrefix keys a batch's deferred links, by level and then by task.
const deferredPrefix = "deferred/"

// DeferredLinks are the links of one page that must wait until it is known whether
// they are in scope, or how deep they lie. They are not tasks, and are not counted.
type DeferredLinks struct {
	// Page is the task whose page had the links. Only its URL, Page and Fields are
	// kept, and its State is the page's URL after redirects.
	Page  spider.Task   `cbor:"1,keyasint"`
	Depth int           `cbor:"2,keyasint,omitempty"`
	Trust fetch.Trust   `cbor:"3,keyasint,omitempty"`
	Links []spider.Task `cbor:"4,keyasint,omitempty"`

	key   string
	level int
}

// A Deferral is DeferredLinks, ready for a commit.
type Deferral struct {
	level int
	data  []byte
}

// Defer prepares links to wait until all pages up to a depth of level have ended.
func Defer(from *Task, pageURL string, links []spider.Task, level int) (*Deferral, error) {
	page := spider.Task{URL: from.URL, State: pageURL, Page: from.Page, Fields: from.Fields}
	data := encode(&DeferredLinks{Page: page, Depth: from.Depth, Trust: from.Trust, Links: links})
	if len(data) > MaxRow {
		return nil, errTaskTooLarge
	}
	return &Deferral{level: level, data: data}, nil
}

// Size is the number of bytes that it takes to store.
func (d *Deferral) Size() int { return len(d.data) }

// Task returns the task that the links are stored as if they fail.
func (d *DeferredLinks) Task() *Task {
	return &Task{Task: d.Page, ID: TaskID(&d.Page, d.key), Depth: d.Depth, Trust: d.Trust, Links: d.Links}
}

func levelPrefix(level int) string { return fmt.Sprintf("%s%d/", deferredPrefix, level) }

// deferredKey is unique, since a task ends once in each round.
func deferredKey(level int, from store.TaskID, round int) string {
	return fmt.Sprintf("%s%x/%d", levelPrefix(level), from, round)
}

// dueLevel returns the lowest level whose links need wait no longer, if there is one.
func (r *Record) dueLevel() (level int, exists bool) {
	if len(r.work.Deferred) == 0 || !FirstHostsAreKnown(r) {
		return 0, false
	}
	level = slices.Min(slices.Collect(maps.Keys(r.work.Deferred)))
	// With no task left, no shorter path to a deeper page can turn up.
	return level, level <= r.work.ReleasedLevel || r.Unfinished() == 0
}

// HasDueLinks reports whether DueLinks would give any.
func HasDueLinks(r *Record) bool {
	_, exists := r.dueLevel()
	return exists
}

// DueLinks returns some of the deferred links that need wait no longer. They stay in
// the store until an Outcome that Resolves them is committed.
func (w *Writer) DueLinks(ctx context.Context) ([]*DeferredLinks, error) {
	return store.Read(ctx, w.store, func(r store.Reader) ([]*DeferredLinks, error) {
		record, err := getRecord(r, w.Joined.Number)
		level, exists := record.dueLevel()
		if err != nil || !exists {
			return nil, err
		}
		values, err := scanPrefix(r, record.Number, levelPrefix(level), "")
		if err != nil {
			return nil, err
		}
		due := make([]*DeferredLinks, len(values))
		for i, value := range values {
			links, err := decode[DeferredLinks](value.Data)
			if err != nil {
				return nil, err
			}
			links.key = value.Key
			links.level = level
			due[i] = &links
		}
		return due, nil
	})
}

// updateDeferred stores the links that the outcomes defer, and deletes those that they resolve.
func (c *commit) updateDeferred() error {
	var values []store.Value
	var resolved []string
	for _, o := range c.outcomes {
		if d := o.Deferral; d != nil {
			values = append(values, store.Value{Key: deferredKey(d.level, o.Task.ID, c.record.work.Round), Data: d.data})
			c.countDeferred(d.level, 1)
		}
		if d := o.Resolves; d != nil {
			values = append(values, store.Value{Key: d.key})
			resolved = append(resolved, d.key)
			c.countDeferred(d.level, -1)
			c.record.work.ReleasedLevel = max(c.record.work.ReleasedLevel, d.level)
		}
	}
	// A leader that was deposed may not know it yet, and links must be resolved once.
	stored, err := c.Values(c.record.Number, resolved)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(stored, func(data []byte) bool { return data == nil }) {
		return store.ErrLost
	}
	return c.PutValues(c.record.Number, values)
}

func (tx *transaction) countDeferred(level int, more int64) {
	work := &tx.record.work
	if work.Deferred == nil {
		work.Deferred = map[int]int64{}
	}
	work.Deferred[level] += more
	if work.Deferred[level] == 0 {
		delete(work.Deferred, level)
	}
}
