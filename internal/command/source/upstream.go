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
	"github.com/recrawl/recrawl/internal/engine/turns"
)

const (
	// upstreamPoll is how often a waiting spider checks the upstream spider's batch.
	upstreamPoll = 200 * time.Millisecond
	// An open batch that nobody has worked on for this long is not being run.
	upstreamIdle = time.Minute
	// upstreamGrace is how long to wait for an upstream batch that is due to open,
	// as it is when both spiders have the same slot.
	upstreamGrace = 2 * time.Second
)

// An upstream is a spider whose items are the tasks of another.
type upstream struct {
	name     string
	store    batch.Store
	schedule *batch.Schedule
}

// From returns the tasks of a source that has an Upstream, given that spider's
// store and schedule.
func (t *Tasks) From(store batch.Store, schedule *batch.Schedule) *Tasks {
	wired := *t
	from := &upstream{name: t.Upstream, store: store, schedule: schedule}
	wired.read = from.awaitAndRead
	return &wired
}

// FromNewest is like From, but does not wait for a batch that is running.
func (t *Tasks) FromNewest(store batch.Store) *Tasks {
	wired := *t
	from := &upstream{name: t.Upstream, store: store}
	wired.read = from.read
	return &wired
}

func (u *upstream) awaitAndRead(ctx context.Context, to *sink) error {
	if err := u.await(ctx); err != nil {
		return err
	}
	return u.read(ctx, to)
}

// read adds a task for each item of the upstream spider's newest done batch.
func (u *upstream) read(ctx context.Context, to *sink) error {
	record, err := batch.NewestDone(ctx, u.store)
	if errors.Is(err, batch.ErrNoBatch) {
		return fatal("spider %s has no done batch to take tasks from; run it first", u.name)
	}
	if err != nil {
		return err
	}
	number := 0
	for item, err := range batch.Items(ctx, u.store, record.Exported(), "") {
		if err != nil {
			return err
		}
		number++
		where := u.name + " item " + strconv.Itoa(number)
		if err := to.add(row{where: where, url: item.URL, fields: item.Fields}); err != nil {
			return err
		}
	}
	return nil
}

// await waits while the upstream spider has a batch that is running or about to open.
func (u *upstream) await(ctx context.Context) error {
	started := time.Now()
	var stepBack func()
	for {
		now := time.Now()
		calendar, err := schedule.ReadCalendar(ctx, u.store, u.schedule, now)
		if err != nil {
			return err
		}
		newest, err := batch.Find(ctx, u.store, batch.Newest)
		if err != nil && !errors.Is(err, batch.ErrNoBatch) {
			return err
		}
		aboutToOpen := schedule.IsDue(&calendar, u.schedule, now) && now.Sub(started) < upstreamGrace
		running := newest.State == batch.Running
		if !aboutToOpen && !running {
			return nil
		}
		idleFor := min(now.Sub(newest.WorkedUntil), now.Sub(newest.StartedAt))
		if running && idleFor > upstreamIdle {
			return fmt.Errorf("batch %d of %s is open, but nothing is running it; run or cancel it", newest.Number, u.name)
		}
		if stepBack == nil {
			// The upstream batch may be waiting for the turn that this one has.
			stepBack = turns.StepAside(ctx)
			defer stepBack()
		}
		if err := duration.Sleep(ctx, upstreamPoll); err != nil {
			return err
		}
	}
}
