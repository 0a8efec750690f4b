// Package usercode calls spiders and extensions, whose faults must not bring the crawl down.
package usercode

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/spider"
)

var unavailableBackoff = backoff.Policy{First: 20 * time.Millisecond, Limit: time.Second}

// A StopError stops the whole batch, for the reason that it gives.
type StopError struct {
	Reason error
	// AtLimit says that the batch has only reached max_pages or max_duration.
	AtLimit bool
}

func (e StopError) Error() string { return e.Reason.Error() }

// Recover calls a function once, and turns a panic into an error.
func Recover(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

// Call is Recover that waits and calls again while the code is unavailable. When
// that has lasted giveUpAfter, it returns a StopError.
func Call(ctx context.Context, giveUpAfter time.Duration, call func() error) error {
	var downSince time.Time
	for failures := 1; ; failures++ {
		err := Recover(call)
		if !errors.Is(err, extensions.ErrUnavailable) {
			return err
		}
		if downSince.IsZero() {
			downSince = time.Now()
		}
		OutageOf(ctx).note(err)
		if time.Since(downSince) > giveUpAfter {
			return StopError{Reason: fmt.Errorf("gave up after %s: %w", giveUpAfter, err)}
		}
		if err := duration.Sleep(ctx, unavailableBackoff.Wait(failures)); err != nil {
			return err
		}
	}
}

// Counting is like Call, and returns what the last call has told spider.Count.
func Counting(ctx context.Context, giveUpAfter time.Duration, call func(context.Context) error) (map[string]int64, error) {
	var counters *spider.Counters
	err := Call(ctx, giveUpAfter, func() error {
		counters = &spider.Counters{}
		return call(counters.Context(ctx))
	})
	return counters.Counts(), err
}

type batchKey struct{}

// WithBatch returns a context for the work on a batch.
func WithBatch(ctx context.Context, number int) context.Context {
	return context.WithValue(ctx, batchKey{}, number)
}

// BatchOf undoes WithBatch. It gives 0 in a trial.
func BatchOf(ctx context.Context) int {
	number, _ := ctx.Value(batchKey{}).(int)
	return number
}
