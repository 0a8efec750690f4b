package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/schedule"
)

const (
	upstreamPoll = 200 * time.Millisecond
	// An open batch that nobody has worked on for this long is not being run.
	upstreamIdle = time.Minute
	// upstreamGrace lets a slot that both spiders share open the other's batch.
	upstreamGrace = 2 * time.Second
)

type upstream struct {
	name     string
	store    batch.Store
	schedule *batch.Schedule
}

// From returns the tasks of a source that has an Upstream, given that spider's
// store and schedule.
func (t *Tasks) From(store batch.Store, schedule *batch.Schedule) *Tasks {
	wired := *t
	wired.read = (&upstream{t.Upstream, store, schedule}).read
	return &wired
}

func (u *upstream) read(ctx context.Context, to *sink) error {
	if err := u.await(ctx); err != nil {
		return err
	}
	record, err := batch.NewestDone(ctx, u.store)
	if errors.Is(err, batch.ErrNoBatch) {
		return fatal("spider %s has no done batch to take tasks from; run it first", u.name)
	} else if err != nil {
		return err
	}
	number := 0
	for item, err := range batch.Items(ctx, u.store, record.Exported(), "") {
		if err != nil {
			return err
		}
		number++
		if err := to.add(row{where: u.name + " item " + strconv.Itoa(number), url: item.URL, fields: item.Fields}); err != nil {
			return err
		}
	}
	return nil
}

func (u *upstream) await(ctx context.Context) error {
	for started := time.Now(); ; {
		now := time.Now()
		calendar, err := schedule.ReadCalendar(ctx, u.store, u.schedule, now)
		if err != nil {
			return err
		}
		newest, err := batch.Find(ctx, u.store, batch.Newest)
		if err != nil && !errors.Is(err, batch.ErrNoBatch) {
			return err
		}
		if opening := schedule.IsDue(&calendar, u.schedule, now) && now.Sub(started) < upstreamGrace; !opening && newest.State != batch.Running {
			return nil
		}
		if newest.State == batch.Running && min(now.Sub(newest.WorkedUntil), now.Sub(newest.StartedAt)) > upstreamIdle {
			return fmt.Errorf("batch %d of %s is open, but nothing is running it; run or cancel it", newest.Number, u.name)
		}
		if err := duration.Sleep(ctx, upstreamPoll); err != nil {
			return err
		}
	}
}
