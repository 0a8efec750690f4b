package state

import (
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// DropDuplicate is why an item is dropped when its batch already has its key.
const DropDuplicate = "duplicate"

// An Outcome is all that a commit stores for one task.
type Outcome struct {
	Task *Task
	// Resolves is set if the outcome is that of deferred links, and not of a claimed
	// task. It counts as a task only if it failed.
	Resolves *DeferredLinks

	End      extensions.Outcome
	Attempts int
	// Cause says why the task failed or was skipped.
	Cause string
	// SpiderError says that the cause lay in parsing the page.
	SpiderError bool
	URL         string // after redirects
	Source      string
	Response    *extensions.Response // nil without a request

	// KeptAt is when the page was fetched, if it is a kept one.
	KeptAt time.Time
	// Unchanged says that the result was replayed from the page cache.
	Unchanged bool
	// Cache is the entry to put in the page cache, if there is a new one.
	Cache    *CachedPage
	Items    []ScrapedItem
	Notes    []spider.Note
	Counters map[string]int64

	// HasLinks is set even if Links is empty because the batch has them all.
	HasLinks bool
	// LinkedRules lists the page rules of all of its links, in an incremental batch.
	LinkedRules []string
	Links       []store.TaskRow
	Deferral    *Deferral
	// LinksLeft counts the links that are out of scope. LeftHost is the host of one.
	LinksLeft int64
	LeftHost  string

	// Size is about the number of bytes that the outcome takes to store.
	Size int
}

// IsKept reports whether the task read a kept page.
func (o *Outcome) IsKept() bool { return !o.KeptAt.IsZero() }

// A ScrapedItem has been through the pipeline.
type ScrapedItem struct {
	Row    store.ItemRow
	Source string
	Fields spider.Fields
	// Drop, if set, is why it is not to be stored.
	Drop string
	// LacksValue says that it was dropped before the pipeline, or for want of a key.
	LacksValue bool
}
