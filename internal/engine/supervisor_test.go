package engine_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// A slowSpider takes its time to find that it has no tasks.
type slowSpider struct {
	spider.Spider
	takes time.Duration
}

func (s slowSpider) Start(context.Context, spider.Queue) error {
	time.Sleep(s.takes)
	return nil
}

func TestWaitingForATurnIsNeitherMissingNorElapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const takes = 70 * time.Second // longer than a slot may be late
		ctx, stop := context.WithCancel(t.Context())
		supervisor := engine.NewSupervisor(2)
		var serving sync.WaitGroup
		var stores []store.Store
		for i := range 6 {
			s, err := sqlite.OpenMemory(ctx, fmt.Sprint("s", i))
			testenv.Check(t, err)
			defer func() { testenv.Check(t, s.Close()) }()
			stores = append(stores, s)
			job := engine.NewJob(slowSpider{takes: takes})
			job.Schedule, err = schedule.Parse("@every 1h", time.UTC)
			testenv.Check(t, err)
			job.CatchUp = false
			job.SkipOverlap = true
			job.MaxDuration = takes + 5*time.Second
			job.Checks.MinItems = 0
			supervised := supervisor.Add(s.Stream().Spider, "", func(err error) { t.Error(err) })
			serving.Go(func() {
				if err := supervised.Serve(ctx, job, func() (store.Store, error) { return s, nil }); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(time.Hour + 4*takes)
		stop()
		serving.Wait()

		byRound := map[time.Duration]int{}
		for _, s := range stores {
			record, err := state.Find(t.Context(), s, state.Newest)
			testenv.Check(t, err)
			testenv.Equal(t, record.State, batch.Done)
			testenv.Equal(t, record.Elapsed.Round(10*time.Second), takes)
			byRound[record.StartedAt.Sub(record.Slot)/takes]++
		}
		testenv.Equal(t, byRound, map[time.Duration]int{0: 2, 1: 2, 2: 2})
	})
}
