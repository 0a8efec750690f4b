package store

import (
	"context"
	"fmt"
	"time"
)

// A Shared store lets workers that do not lead work on a batch too. A worker's
// claims and leadership end with its lease.
type Shared interface {
	Store

	// Now is the store's clock, as near as this worker knows it.
	Now() time.Time

	// Join makes this worker one of the spider's, until leave. It returns a
	// *MismatchError if a live one has joined with other rules.
	Join(ctx context.Context, rules string) (leave func(), err error)
	// Crawling says which batch this worker is fetching pages for, or 0.
	Crawling(ctx context.Context, batch int) error
	Fleet(ctx context.Context) (Fleet, error)

	// GiveBack releases some of this worker's tasks.
	GiveBack(ctx context.Context, batch int, tasks []TaskRow) error
	// Pause tells every worker to leave a host alone for a while.
	Pause(ctx context.Context, host string, wait time.Duration) error
}

// A Fleet is the live workers that are crawling for a spider, as one of them sees it.
type Fleet struct {
	// Rank is that one's place among them, the same for all who look. It is -1
	// if its lease has run out.
	Rank, Size int
	HasLeader  bool
	// Pauses has what is left of each host's pause.
	Pauses map[string]time.Duration
}

// A MismatchError says that two workers would not crawl a spider alike.
type MismatchError struct{ Spider, Other string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("spider %s: this worker cannot join %s, whose page rules, key, source, mode, limits, schedule or time zone differ",
		e.Spider, e.Other)
}

// Now returns the store's clock.
func Now(s Store) time.Time {
	if shared, ok := s.(Shared); ok {
		return shared.Now()
	}
	return time.Now()
}
