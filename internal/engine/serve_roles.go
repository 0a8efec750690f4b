package engine

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/turns"
)

const (
	// deliveryPoll is how soon a leader that only waits for subscribers notices that they are up to date.
	deliveryPoll = 100 * time.Millisecond
	// upstreamPoll is how often a spider that waits for its upstream spider asks about it. That reads no store.
	upstreamPoll = 250 * time.Millisecond
	// provenAfter is how long a role must last for an earlier one's failure to count as over.
	provenAfter = 5 * time.Second
)

// redeliveryBackoff spaces out the returns to a subscriber that was left behind.
var redeliveryBackoff = backoff.Policy{First: 500 * time.Millisecond, Limit: 2 * time.Minute}

// takeRoles leads or follows only while there is work, so that Run may be called at other times.
func (s *server) takeRoles(ctx context.Context) {
	failures := 0
	leftBehind := 0 // how many roles in a row have ended with a subscriber lagging
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.hasWork:
		}
		t := &tenure{server: s}
		err := t.run(ctx, leftBehind)
		if ctx.Err() != nil {
			return
		}
		var pause time.Duration
		switch {
		case isLedByAnother(err):
			pause = servePoll
		case roleHasEnded(err):
		case err != nil:
			s.setFailure(&s.roleFailure, err)
			failures++
			pause = RetryBackoff.Wait(failures)
		default:
			s.setFailure(&s.roleFailure, nil)
			failures = 0
		}
		leftBehind++
		if len(t.lagging) == 0 {
			leftBehind = 0
		}
		_ = duration.Sleep(ctx, pause) // The loop checks ctx.
		// What was found before this role ended is out of date, so only a new look may start the next.
		select {
		case <-s.hasWork:
		default:
		}
		s.changed.Wake()
	}
}

// A tenure is one time that a server leads or follows. It holds a turn either for a batch or for delivering.
type tenure struct {
	*server
	batchTurn, deliveryTurn *turns.Turn
	hasRunBatch             bool
	// lagging are the subscribers that it left behind.
	lagging []delivery.Lag
}

// run waits for a turn and does the work. It returns a *store.LedError if another process does that.
func (t *tenure) run(ctx context.Context, leftBehind int) (err error) {
	defer func() {
		t.batchTurn.End()
		t.deliveryTurn.End()
	}()
	if err := t.awaitWork(ctx, leftBehind); err != nil {
		return err
	}
	proof := time.AfterFunc(provenAfter, func() { t.setFailure(&t.roleFailure, nil) })
	defer proof.Stop()
	t.lagging, err = leadWithRelay(ctx, t.store, t.job, t.leadBatches)
	if !isLedByAnother(err) {
		return err
	}
	t.hasDelivered.Store(true) // The leader has a relay.
	shared, isShared := t.store.(store.Shared)
	if !isShared || t.batchTurn == nil {
		return err
	}
	o, readErr := t.readOutlook(ctx)
	if readErr != nil {
		return readErr
	}
	if !o.isRunning() {
		return err
	}
	if err := followBatch(ctx, shared, t.job, o.newest.Number); err != nil {
		return err
	}
	t.countBatch()
	return nil
}

// awaitWork takes a turn for a batch if one is due, and otherwise one for delivering.
func (t *tenure) awaitWork(ctx context.Context, leftBehind int) (err error) {
	if leftBehind > 0 {
		resting, cancel := context.WithTimeout(ctx, redeliveryBackoff.Wait(leftBehind))
		t.awaitUnlessBatch(ctx, resting.Done())
		cancel()
	}
	if o := t.lastOutlook(); !o.hasBatch() {
		t.deliveryTurn = t.supervisor.deliveries.Join()
		granted := t.awaitUnlessBatch(ctx, t.deliveryTurn.Granted())
		if granted {
			return nil
		}
		t.deliveryTurn.End()
		t.deliveryTurn = nil
	}
	if err := t.awaitUpstream(ctx); err != nil {
		return err
	}
	t.batchTurn, err = awaitTurn(ctx, t.supervisor.batches)
	return err
}

// awaitUnlessBatch reports whether done was closed before a batch came due or ctx ended.
func (t *tenure) awaitUnlessBatch(ctx context.Context, done <-chan struct{}) bool {
	for {
		if o := t.lastOutlook(); o.hasBatch() {
			return false
		}
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		case <-t.hasWork:
		}
	}
}

// awaitUpstream lets the batch of the spider that gives this one its tasks go first.
func (t *tenure) awaitUpstream(ctx context.Context) error {
	upstream := t.supervisor.find(t.upstream)
	o := t.lastOutlook()
	hasItsTasks := o.isRunning() && o.newest.SourceDone
	if upstream == nil || hasItsTasks {
		return ctx.Err()
	}
	_, runBefore := upstream.progress(store.Now(t.store))
	for {
		busy, run := upstream.progress(store.Now(t.store))
		if !busy || run > runBefore {
			return nil
		}
		if err := duration.Sleep(ctx, upstreamPoll); err != nil {
			return err
		}
	}
}

// leadBatches returns once no batch is due and no subscriber lags, or when it lacks the turn
// to go on. A leader never waits for a turn, since followers would spend theirs on waiting for it.
func (t *tenure) leadBatches(ctx context.Context, relay *delivery.Relay) error {
	t.hasDelivered.Store(true)
	relay.LeaveFailing() // A server comes back to them, and its turn is needed meanwhile.
	for {
		o, err := t.readOutlook(ctx)
		switch {
		case err != nil:
			return err
		case o.hasBatch():
			if !t.tryBatchTurn() {
				return nil
			}
			err = t.leadBatch(ctx)
		case t.deliveryTurn == nil:
			if !t.tryDeliveryTurn() {
				return nil
			}
		case relay.IsSettled() && (!o.hasLaggards || t.supervisor.deliveries.HasWaiting()):
			return nil
		default:
			err = t.awaitRelay(ctx, relay)
		}
		if err != nil {
			return err
		}
	}
}

// awaitRelay waits a moment, and then until the relay has settled or a batch is due. It reads no store.
func (t *tenure) awaitRelay(ctx context.Context, relay *delivery.Relay) error {
	for {
		if err := duration.Sleep(ctx, deliveryPoll); err != nil {
			return err
		}
		if o := t.lastOutlook(); o.hasBatch() || relay.IsSettled() {
			return nil
		}
	}
}

// tryBatchTurn reports whether the tenure may run a batch now. For any but the one that it
// waited for, it needs a turn that nobody else waits for, and no upstream spider may be due.
func (t *tenure) tryBatchTurn() bool {
	if t.batchTurn != nil && !t.hasRunBatch {
		return true
	}
	if t.supervisor.batches.HasWaiting() {
		return false
	}
	if upstream := t.supervisor.find(t.upstream); upstream != nil {
		if busy, _ := upstream.progress(store.Now(t.store)); busy {
			return false
		}
	}
	if t.batchTurn == nil {
		t.batchTurn = t.supervisor.batches.TryTake()
	}
	if t.batchTurn == nil {
		return false
	}
	t.deliveryTurn.End()
	t.deliveryTurn = nil
	return true
}

// tryDeliveryTurn takes a turn for delivering if one is free, and then gives up the batch's.
func (t *tenure) tryDeliveryTurn() bool {
	t.deliveryTurn = t.supervisor.deliveries.TryTake()
	if t.deliveryTurn == nil {
		return false
	}
	t.batchTurn.End()
	t.batchTurn = nil
	return true
}

// leadBatch runs the open batch, or opens one for the slot that waits.
func (t *tenure) leadBatch(ctx context.Context) error {
	t.hasRunBatch = true
	if err := t.keeper.OpenWaiting(ctx); err != nil {
		return err
	}
	record, err := state.Find(ctx, t.store, state.Newest)
	if err != nil || record.State != extensions.Running {
		return state.IgnoreNoBatch(err)
	}
	if err := leadBatch(turns.With(ctx, t.batchTurn), t.store, t.job, record.Number); err != nil {
		return err
	}
	t.countBatch()
	t.changed.Wake()
	record, err = state.Find(ctx, t.store, record.Number)
	if err != nil {
		return err
	}
	if record.State != extensions.Running {
		logClosed(t.job.Log, &record)
	}
	return state.Prune(ctx, t.store, t.job.Keep, t.job.subscriberNames())
}

func logClosed(log zerolog.Logger, record *state.Record) {
	level := zerolog.WarnLevel
	if record.State == extensions.Done {
		level = zerolog.InfoLevel
	}
	log.WithLevel(level).Int("batch", record.Number).Str("state", string(record.State)).Str("reason", record.Reason).
		Int64("items", record.Counts.Items).Int64("failed", record.Counts.Failed).
		Float64("elapsed_seconds", record.Elapsed.Seconds()).Msg("batch closed")
}
