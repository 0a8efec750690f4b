// Package stats counts signals by batch, day and source, and reports on them.
//
// A signal may come twice, and the database may have no transactions. The counts
// are exact all the same: each document holds absolute values and the number of
// the last signal in them, and the position to resume from is written last.
package stats

import (
	"context"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// DayLayout is how days are written, in the configured zone.
const DayLayout = time.DateOnly

// A Database keeps the documents.
type Database interface {
	// Position returns the number of the last signal that is saved, or 0 for a new stream.
	Position(ctx context.Context, stream extensions.Stream) (int64, error)
	// Load fills in those of the documents that exist, found by their keys.
	Load(ctx context.Context, batches []*Batch, days []*Day) error
	// Save replaces the documents durably, and then the position unless it is 0.
	Save(ctx context.Context, batches []*Batch, days []*Day, stream extensions.Stream, position int64) error

	// Delete removes the days of the batches durably, and then the batches.
	Delete(ctx context.Context, batches []BatchKey) error

	// Rename moves a stream's documents and position to another spider's name, in place of any
	// that have the same keys there. It is safe to repeat.
	Rename(ctx context.Context, from extensions.Stream, to string) error

	// Batches returns the batches in the ranges, of every store, without their Sources,
	// Statuses and Drops. One that is in several ranges may come more than once.
	Batches(ctx context.Context, ranges []BatchRange) ([]*Batch, error)
	// DaysOf returns all days of the batches.
	DaysOf(ctx context.Context, batches []BatchKey) ([]*Day, error)
	// Days visits the keys and Counts of the documents that match, in any order, reusing one value.
	Days(ctx context.Context, filter Filter, visit func(*Day)) error

	Close(ctx context.Context) error
}

// A Filter selects days. Empty fields select all, and From and To are inclusive.
type Filter struct {
	From, To       string
	Source, Spider string
}

// A BatchRange selects a spider's batches by number. From and To are inclusive.
type BatchRange struct {
	Spider   string
	From, To int
}

// BatchKey identifies a batch, even after its store is made anew.
type BatchKey struct {
	Store  string `bson:"store" json:"store"`
	Spider string `bson:"spider" json:"spider"`
	Batch  int    `bson:"batch" json:"batch"`
}

// A Batch is a document of batch_stats. It uses Scrapy's names where it has one.
type Batch struct {
	BatchKey `bson:",inline"`
	State    string   `bson:"state" json:"state"`
	Sources  []string `bson:"sources" json:"sources"` // sorted, up to maxSources

	StartTime    time.Time  `bson:"start_time" json:"start_time"`
	FinishTime   *time.Time `bson:"finish_time" json:"finish_time"`
	Elapsed      float64    `bson:"elapsed_time_seconds" json:"elapsed_time_seconds"`
	FinishReason *string    `bson:"finish_reason" json:"finish_reason"`

	ItemsScraped int64 `bson:"item_scraped_count" json:"item_scraped_count"`
	ItemsDropped int64 `bson:"item_dropped_count" json:"item_dropped_count"`
	Responses    int64 `bson:"response_received_count" json:"response_received_count"`
	Bytes        int64 `bson:"response_bytes" json:"response_bytes"`
	SpiderErrors int64 `bson:"spider_error_count" json:"spider_error_count"`
	TasksFailed  int64 `bson:"task_failed_count" json:"task_failed_count"`

	Statuses map[string]int64 `bson:"response_status_count" json:"response_status_count"`
	// Drops is a list because reasons, like sources, may hold dots.
	Drops    []Drop           `bson:"item_dropped_reasons_count" json:"item_dropped_reasons_count"`
	Counters map[string]int64 `bson:"counters,omitempty" json:"counters,omitempty"`

	// DayStarts has the elapsed time at the start of each day of the batch.
	DayStarts  map[string]float64 `bson:"elapsed_at_day_start" json:"elapsed_at_day_start"`
	LastSignal int64              `bson:"last_signal" json:"last_signal"`
	// Recount is set by a migration, in a document that may be wrong. The collector replaces
	// it when the journal gives a batch of its number.
	Recount bool `bson:"recount,omitempty" json:"recount,omitempty"`
}

// A Drop counts the items dropped for one reason.
type Drop struct {
	Reason string `bson:"reason" json:"reason"`
	Count  int64  `bson:"count" json:"count"`
}

// DayKey identifies what one batch got from one source on one day.
type DayKey struct {
	Day      string `bson:"day"`
	Source   string `bson:"source"`
	BatchKey `bson:",inline"`
}

// A Day is a document of daily_stats.
type Day struct {
	DayKey `bson:",inline"`
	Counts `bson:",inline"`
	// HeldAdded and HeldChanged are to Added and Changed what HeldItems is to Items.
	HeldAdded   int64 `bson:"held_added,omitempty"`
	HeldChanged int64 `bson:"held_changed,omitempty"`
	LastSignal  int64 `bson:"last_signal"`
}

// Counts are what a report adds up. Items, Added and Changed are of running and done batches.
type Counts struct {
	Items   int64 `bson:"items" json:"items"`
	Added   int64 `bson:"added" json:"added"`
	Changed int64 `bson:"changed" json:"changed"`
	Pages   int64 `bson:"pages" json:"pages"` // tasks that were done
	Failed  int64 `bson:"failed" json:"failed"`
	Bytes   int64 `bson:"bytes" json:"bytes"`
	// Elapsed is how long the batch ran that day, up to the source's last page.
	Elapsed float64 `bson:"elapsed_seconds" json:"elapsed_seconds"`
	// HeldItems are those of held and stopped batches, until they are done or have passed them on.
	HeldItems int64 `bson:"held_items" json:"held_items"`
	// Counters are the user's own, from spider.Count. Like Pages, they count in a batch of any state.
	Counters map[string]int64 `bson:"counters,omitempty" json:"counters,omitempty"`
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.Items += more.Items
	c.Added += more.Added
	c.Changed += more.Changed
	c.Pages += more.Pages
	c.Failed += more.Failed
	c.Bytes += more.Bytes
	c.HeldItems += more.HeldItems
	spider.AddCounts(&c.Counters, more.Counters)
	c.Elapsed = roundMillis(c.Elapsed + more.Elapsed)
}
