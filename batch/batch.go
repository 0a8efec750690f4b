// Package batch runs a spider in batches on a store.
//
// Kill the process at any moment and run again, and the batch ends with the
// same items and counts as if nothing had happened.
package batch

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A Store holds everything about one spider. Packages sqlite and mongo open one.
type Store = store.Store

// A Record is the state, times and counts of one batch.
type Record = state.Record

// A Summary is the Record that a run left, and the subscribers that are still Lagging.
type Summary = engine.Summary

// The states of a batch.
const (
	Running = extensions.Running
	Done    = extensions.Done
	Held    = extensions.Held
	Stopped = extensions.Stopped
)

// A LedError says that another process is running the spider.
type LedError = store.LedError

// A StateError says that the newest batch is not in a state for what was asked.
type StateError = state.RefusedError

// Run resumes the open batch or opens one, and runs it to its end. That the
// batch was held or stopped is no error: see Summary.State. If ctx ends first,
// the batch stays open and Run returns the context's error.
//
// If another worker leads the spider, Run helps it on a store that workers share,
// and returns a *LedError on any other.
func Run(ctx context.Context, s Store, job *Job) (Summary, error) { return engine.Run(ctx, s, job) }

// Serve opens batches on the job's schedule and runs every batch that is open,
// whoever opened or leads it, until ctx ends. It logs failures and tries again. It
// leads only while there is work, so Run may be called beside it.
func Serve(ctx context.Context, s Store, job *Job) error { return engine.Serve(ctx, s, job) }

// Retry reopens the newest batch, if it has failed or unfinished tasks. Run or
// Serve then runs those. A batch that is running is left as it is.
func Retry(ctx context.Context, s Store) (Record, error) { return state.Retry(ctx, s) }

// Accept makes the newest batch done if it is held.
func Accept(ctx context.Context, s Store) (Record, error) { return state.Accept(ctx, s) }

// Cancel stops the running batch. Its workers notice within a second, and
// commit nothing more.
func Cancel(ctx context.Context, s Store) (Record, error) { return state.Cancel(ctx, s) }
