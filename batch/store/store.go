// Package store is what a back end implements: rows, transactions, claims and
// leadership. A back end has no policy and never looks inside a row's Data.
// Package storetest checks one against this contract.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A Store holds everything about one spider. One Store value is one worker. Its
// methods are safe for concurrent use.
type Store interface {
	// Stream returns the store's random id and the spider's name.
	Stream() extensions.Stream

	// View runs short reads. They see every Update that has returned.
	View(ctx context.Context, read func(Reader) error) error

	// Update runs write alone among all workers, and keeps all of its changes
	// durably or none. It may call write again, which must then start afresh.
	Update(ctx context.Context, write func(Tx) error) error

	// Lead makes this worker the spider's leader until resign, or returns a
	// *LedError. The returned context ends if the leadership is lost.
	Lead(ctx context.Context) (led context.Context, resign func(), err error)

	// Claim takes up to limit queued tasks of one host that nobody holds, none
	// below minPriority: highest priority first, then oldest first.
	Claim(ctx context.Context, batch int, host string, minPriority, limit int) ([]TaskRow, error)

	// Release gives back every task that this worker holds.
	Release(ctx context.Context) error

	// DropBatch deletes a batch's values, tasks, items and journal entries, in
	// short transactions. It leaves versions and pages.
	DropBatch(ctx context.Context, batch int) error

	// Close may be called more than once. Other calls then return ErrClosed.
	Close() error
}

// A Reader looks rows up by key, giving one result for each key, or scans them
// in key order from just above a key. A scan may stop early to bound its bytes:
// only an empty result marks the end.
type Reader interface {
	// Values gives nil for a missing key. Batch 0 holds the spider's own.
	Values(batch int, keys []string) ([][]byte, error)
	ScanValues(batch int, after string, limit int) ([]Value, error)

	// ScanHosts lists the hosts that have tasks to claim, and maybe more.
	ScanHosts(batch int, after string, limit int) ([]string, error)
	// Outcomes gives the outcome of each task that makes a request, "" for one
	// that is still queued.
	Outcomes(batch int, requests []RequestID) ([][]extensions.Outcome, error)
	// ScanFinished lists the tasks that have ended, with their ID, Outcome and Data.
	ScanFinished(batch int, after TaskID, limit int) ([]TaskRow, error)
	// ScanUnfetched lists only those that failed or were skipped.
	ScanUnfetched(batch int, after TaskID, limit int) ([]TaskRow, error)

	// Items gives only the Version, Compare and Previous of each row, and the
	// zero row for a missing one.
	Items(batch int, ids []ItemID) ([]ItemRow, error)
	ScanItems(batch int, after ItemID, limit int) ([]ItemRow, error)
	// Versions gives "" for a missing version.
	Versions(refs []VersionRef) ([]spider.Fields, error)

	// Pages gives nil for a page that is not remembered.
	Pages(requests []RequestID) ([][]byte, error)
	ScanPages(after RequestID, limit int) ([]RequestID, error)

	// ScanJournal lists the entries whose Last is above after.
	ScanJournal(after int64, limit int) ([]Entry, error)
}

// A Tx reads its own writes.
type Tx interface {
	Reader

	// Now is the store's clock.
	Now() time.Time

	// PutValues deletes a value whose Data is nil.
	PutValues(batch int, values []Value) error

	// AddTasks queues the tasks that the batch has not seen, and counts them.
	// One that has an Outcome is stored as finished.
	AddTasks(batch int, tasks []TaskRow) (added int, err error)
	// FinishTasks takes claimed tasks off the queue and keeps their Outcome and
	// Data. It returns ErrLost unless this worker holds them all.
	FinishTasks(batch int, tasks []TaskRow) error
	// RequeueTasks queues finished tasks again.
	RequeueTasks(batch int, tasks []TaskRow) error

	// AddItems stores each item unless its ID is taken, by an earlier one of
	// the same call too. A row whose Change is Unknown gives way.
	AddItems(batch int, items []ItemRow) (added []bool, err error)
	DeleteItems(batch int, ids []ItemID) error
	// PutVersions deletes a version whose Fields is "".
	PutVersions(versions []Version) error

	// PutPages deletes a page whose Data is nil. No page may appear twice.
	PutPages(pages []PageRow) error

	// Append replaces an entry that has the same Last.
	Append(entries []Entry) error
}

// ScanBytes is roughly the most that a scan or a claim should return.
const ScanBytes = 4 << 20

// A Value is a small record under a name.
type Value struct {
	Key  string
	Data []byte
}

// A TaskRow is a task as a store holds it.
type TaskRow struct {
	ID       TaskID
	Host     string
	Priority int
	Outcome  extensions.Outcome
	Data     []byte
	// Ticket is the store's own, from Claim to FinishTasks.
	Ticket int64
}

// Unfetched reports whether a task ended without its page. Only then is its Data kept.
func (t *TaskRow) Unfetched() bool {
	return t.Outcome == extensions.OutcomeFailed || t.Outcome == extensions.OutcomeSkipped
}

// An ItemRow places a version of an item in a batch.
type ItemRow struct {
	ID ItemID
	// Version is a hash of the fields, and Compare of those that count as a
	// change. Previous is the version in the baseline, or 0.
	Version, Compare, Previous uint64
	Change                     extensions.Change

	Batch     int // that scraped it
	Request   RequestID
	Page, URL string
	ScrapedAt time.Time // to the millisecond
	Size      int       // of the fields
}

// A VersionRef names one state of an item's fields.
type VersionRef struct {
	ID      ItemID
	Version uint64
}

// A Version holds fields once, for every batch and page that points at them.
type Version struct {
	VersionRef
	Fields spider.Fields
}

// A PageRow is what is remembered of a request from batch to batch.
type PageRow struct {
	Request RequestID
	Data    []byte
}

// An Entry of the journal holds the signals numbered up to Last. It lives as
// long as its Batch.
type Entry struct {
	Last  int64
	Batch int
	Data  []byte
}

// ErrLost says that a worker no longer holds the tasks that it tried to finish.
var ErrLost = errors.New("the tasks have passed to another worker")

// ErrClosed is returned by a Store that has been closed.
var ErrClosed = errors.New("the store is closed")

// A LedError says who leads a spider.
type LedError struct {
	Spider string
	Leader string
}

func (e *LedError) Error() string {
	return fmt.Sprintf("spider %s is locked: %s is running it", e.Spider, e.Leader)
}

// Read runs one View, and returns what it read.
func Read[T any](ctx context.Context, store Store, get func(Reader) (T, error)) (result T, err error) {
	err = store.View(ctx, func(r Reader) error {
		result, err = get(r)
		return err
	})
	return result, err
}
