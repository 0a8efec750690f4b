package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// Reasons for which a batch ends.
const (
	ReasonFinished  = "finished"
	ReasonHeld      = "checks failed"
	ReasonCancelled = "cancelled"
	ReasonAccepted  = "accepted"
	// ReasonRulesChanged is followed by a new batch at once.
	ReasonRulesChanged = "the rules changed"
)

// A RefusedError says that the newest batch is not in a state for what was asked.
type RefusedError struct {
	Record Record
	Wanted string
}

func (e *RefusedError) Error() string {
	if e.Record.Number == 0 {
		return "the spider has no batch yet"
	}
	return fmt.Sprintf("batch %d of %s is %s: %s", e.Record.Number, e.Record.Spider, e.Record.State, e.Wanted)
}

// Open opens a batch, and refuses if one is running.
func Open(ctx context.Context, s store.Store, plan Plan) (Record, error) {
	return update(ctx, s, func(tx *transaction) error {
		if tx.record.State == extensions.Running {
			return &RefusedError{tx.record, "another can open once it has ended"}
		}
		return tx.open(plan, time.Time{})
	})
}

// OpenUnlessRunning returns the running batch, which it opens if there is none.
func OpenUnlessRunning(ctx context.Context, s store.Store, plan Plan) (Record, error) {
	record, err := Open(ctx, s, plan)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.Record, nil
	}
	return record, err
}

// Cancel stops the running batch. Its workers notice within a second, and
// commit nothing more. A slot that was waiting for it is missed, so that it stays the newest.
func Cancel(ctx context.Context, s store.Store) (Record, error) {
	return update(ctx, s, func(tx *transaction) error {
		if tx.record.State != extensions.Running {
			return &RefusedError{tx.record, "only a running batch can be cancelled"}
		}
		if err := tx.missWaitingSlot(); err != nil {
			return err
		}
		tx.close(extensions.Stopped, ReasonCancelled)
		return nil
	})
}

// Accept makes the newest batch done if it is held.
func Accept(ctx context.Context, s store.Store) (Record, error) {
	return update(ctx, s, func(tx *transaction) error {
		if tx.record.State != extensions.Held {
			return &RefusedError{tx.record, "only a held batch can be accepted"}
		}
		tx.record.Reason = ReasonAccepted
		tx.record.work.Accepted = true
		tx.markDone()
		tx.emitStatus(extensions.BatchAccepted)
		return nil
	})
}
