package batch

import (
	"context"
	"errors"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// interruptedPatience bounds the last delivery after an interruption.
const interruptedPatience = 3 * time.Second

// A Summary is how a run left its batch.
type Summary struct {
	Record
	// Lagging subscribers catch up the next time that the spider is led.
	Lagging []extensions.Lag
}

// Run resumes the open batch or opens one, and runs it to its end. That the
// batch was held or stopped is no error: see Summary.State. If ctx ends first,
// the batch stays open and Run returns the context's error.
func Run(ctx context.Context, store Store, job *Job) (Summary, error) {
	return lead(ctx, store, job, func(ctx context.Context) error {
		_, err := change(ctx, store, func(l *ledger) error {
			if l.record.State == Running {
				return nil
			}
			return l.open(time.Time{}, job.Full, job.Incremental)
		})
		if err != nil {
			return err
		}
		return resume(ctx, store, job)
	})
}

// Resume is Run without opening a batch.
func Resume(ctx context.Context, store Store, job *Job) (Summary, error) {
	return lead(ctx, store, job, func(ctx context.Context) error { return resume(ctx, store, job) })
}

// Deliver brings the job's subscribers up to date, and runs no batch.
func Deliver(ctx context.Context, store Store, job *Job) (Summary, error) {
	return lead(ctx, store, job, func(context.Context) error { return nil })
}

// lead runs duties as the spider's leader, delivering signals meanwhile.
func lead(ctx context.Context, store Store, job *Job, duties func(context.Context) error) (summary Summary, err error) {
	if err := job.validate(); err != nil {
		return summary, err
	}
	led, resign, err := store.Lead(ctx)
	if err != nil {
		return summary, err
	}
	defer resign()
	relay, err := extensions.StartRelay(led, NewJournal(store), job.Subscribers, job.Log)
	if err != nil {
		return summary, err
	}
	err = duties(led)

	closing, cancel := graceful(led, interruptedPatience)
	defer cancel()
	record, findErr := Find(closing, store, Newest)
	summary = Summary{Record: record, Lagging: relay.Close(closing, job.Patience)}
	if err == nil && led.Err() == nil {
		err = prune(led, store, job)
	}
	return summary, errors.Join(err, ignoreNoBatch(findErr))
}

// resume works on the newest batch if it is running.
func resume(ctx context.Context, store Store, job *Job) error {
	if err := fold(ctx, store); err != nil {
		return err
	}
	record, err := change(ctx, store, func(l *ledger) error {
		if l.record.State == Running {
			l.begin()
		}
		return nil
	})
	if err == nil && record.State == Running && record.Requeuing {
		record, err = requeueFailed(ctx, store, &record)
	}
	if errors.Is(err, errEnded) {
		return nil
	}
	if err != nil || record.State != Running {
		return err
	}
	job.Log.Info().Int("batch", record.Number).Int64("finished", record.Counts.Finished()).Msg("batch running")
	return crawl(ctx, store, job, record)
}
