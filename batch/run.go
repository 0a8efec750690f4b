package batch

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

const (
	// interruptedPatience bounds the last delivery after an interruption.
	interruptedPatience = 3 * time.Second
	helperPoll          = 100 * time.Millisecond
)

// A Summary is how a run left its batch.
type Summary struct {
	Record
	// Lagging subscribers catch up the next time that the spider is led.
	Lagging []delivery.Lag
}

// Run resumes the open batch or opens one, and runs it to its end. That the
// batch was held or stopped is no error: see Summary.State. If ctx ends first,
// the batch stays open and Run returns the context's error.
//
// If another worker leads the spider, Run helps it on a SharedStore, and returns
// a *LedError on any other.
func Run(ctx context.Context, store Store, job *Job) (Summary, error) {
	return attend(ctx, store, job, func(l *ledger) error {
		if l.record.State == Running {
			return nil
		}
		return l.open(time.Time{}, job.Full, job.Incremental)
	})
}

// Resume is Run without opening a batch.
func Resume(ctx context.Context, store Store, job *Job) (Summary, error) {
	return attend(ctx, store, job, func(*ledger) error { return nil })
}

// Deliver brings the job's subscribers up to date, and runs no batch.
func Deliver(ctx context.Context, store Store, job *Job) (Summary, error) {
	lagging, err := lead(ctx, store, job, func(context.Context) error { return nil })
	return Summary{Lagging: lagging}, err
}

// attend stays with the batch that is the newest after choose, as its leader or
// as a helper, until it has ended.
func attend(ctx context.Context, store Store, job *Job, choose func(*ledger) error) (summary Summary, err error) {
	if err := job.validate(); err != nil {
		return summary, err
	}
	leave, err := join(ctx, store, job)
	if err != nil {
		return summary, err
	}
	defer leave()
	chosen := func(ctx context.Context) (err error) {
		if summary.Number == 0 {
			summary.Record, err = change(ctx, store, choose)
		}
		return err
	}
	shared, isShared := store.(SharedStore)
	for again := true; again; again = isShared && ctx.Err() == nil && changesRole(err) {
		summary.Lagging, err = lead(ctx, store, job, func(ctx context.Context) error {
			if err := chosen(ctx); err != nil {
				return err
			}
			return resume(ctx, store, job, summary.Number)
		})
		if isShared && errors.As(err, new(*LedError)) {
			if err = chosen(ctx); err == nil {
				err = help(ctx, shared, job, summary.Number)
			}
			if err == nil {
				summary.Lagging, err = awaitLeader(ctx, shared, job, summary.Number)
			}
		}
	}

	last, cancel := graceful(ctx, interruptedPatience)
	defer cancel()
	if record, findErr := Find(last, store, summary.Number); findErr == nil {
		summary.Record = record
	} else if err == nil {
		err = ignoreNoBatch(findErr)
	}
	return summary, err
}

// changesRole reports whether a worker on a shared store is to start again.
func changesRole(err error) bool { return errors.Is(err, ErrLost) || errors.Is(err, errLeaderless) }

// lead runs duties as the spider's leader, delivering signals meanwhile.
func lead(ctx context.Context, store Store, job *Job, duties func(context.Context) error) (lagging []delivery.Lag, err error) {
	led, resign, err := store.Lead(ctx)
	if err != nil {
		return nil, err
	}
	defer resign()
	relay, err := delivery.StartRelay(led, NewJournal(store), job.Subscribers, job.Log)
	if err != nil {
		return nil, err
	}
	if err = duties(led); led.Err() != nil && ctx.Err() == nil {
		relay.Close(led, 0) // another delivers now
		return nil, ErrLost
	}
	closing, cancel := graceful(led, interruptedPatience)
	defer cancel()
	if lagging = relay.Close(closing, job.Patience); err == nil && led.Err() == nil {
		err = prune(led, store, job)
	}
	return lagging, err
}

// resume works on a batch, as its leader, if it is running.
func resume(ctx context.Context, store Store, job *Job, number int) error {
	if err := fold(ctx, store); err != nil {
		return err
	}
	record, err := change(ctx, store, func(l *ledger) error {
		if l.record.Number != number || l.record.State != Running {
			return errEnded
		}
		l.begin()
		return nil
	})
	if err == nil && record.Requeuing {
		record, err = requeueFailed(ctx, store, &record)
	}
	if errors.Is(err, errEnded) {
		return nil
	} else if err != nil {
		return err
	}
	job.Log.Info().Int("batch", record.Number).Int64("finished", record.Counts.Finished()).Msg("batch running")
	return crawl(ctx, store, job, record, true)
}

// help fetches pages for a batch that another worker leads, until it has ended.
func help(ctx context.Context, store SharedStore, job *Job, number int) error {
	for {
		record, err := Find(ctx, store, number)
		if err != nil || record.State != Running {
			return ignoreNoBatch(err)
		}
		if record.Begun && !record.Requeuing && !record.complete() {
			job.Log.Info().Int("batch", record.Number).Int64("finished", record.Counts.Finished()).Msg("helping with the batch")
			if err = fold(ctx, store); err == nil {
				err = crawl(ctx, store, job, record, false)
			}
		} else {
			err = waitWhileLed(ctx, store)
		}
		if err != nil {
			return err
		}
	}
}

func waitWhileLed(ctx context.Context, store SharedStore) error {
	fleet, err := store.Fleet(ctx)
	if err == nil && !fleet.HasLeader {
		return errLeaderless
	}
	return cmp.Or(err, duration.Sleep(ctx, helperPoll))
}

// awaitLeader waits for the leader to deliver a batch, as long as it makes progress.
func awaitLeader(ctx context.Context, store SharedStore, job *Job, number int) (lagging []delivery.Lag, err error) {
	record, err := Find(ctx, store, number)
	least, movedAt := int64(math.MaxInt64), time.Now()
	for err == nil {
		var cursors map[string]delivery.Cursor
		cursors, err = Cursors(ctx, store)
		lagging = nil
		var total int64
		for name := range job.Subscribers {
			if behind := record.LastSignal - cursors[name].Position; behind > 0 {
				cause := errors.New(cmp.Or(cursors[name].Error, "the leader has yet to deliver them"))
				lagging, total = append(lagging, delivery.Lag{Name: name, Behind: behind, Cause: cause}), total+behind
			}
		}
		if total < least {
			least, movedAt = total, time.Now()
		}
		if err != nil || total == 0 || time.Since(movedAt) > job.Patience {
			break
		}
		err = waitWhileLed(ctx, store)
	}
	return lagging, ignoreNoBatch(err)
}
