package schedule_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

const day = 24 * time.Hour

// dayZero is a Friday, at noon in Shanghai.
var dayZero = time.Date(2027, time.January, 1, 4, 0, 0, 0, time.UTC)

func scheduled(s *crawltest.Suite, keys string) *crawltest.Crawl {
	return s.Crawl(s.Site(nil).Numbered(), keys+"\ntasks.urls = ['SITE/p/1']"+crawltest.Titles)
}

// tick takes times since dayZero, and returns the next slot as one.
func tick(s *crawltest.Suite, job *batch.Job, started, now time.Duration) time.Duration {
	s.Helper()
	next, _, err := engine.NewKeeper(s.Store, job, dayZero.Add(started)).Tick(s.Context(), dayZero.Add(now))
	testenv.Check(s, err)
	return next.Sub(dayZero)
}

// slots lists what became of each slot, by its time since dayZero.
func slots(s *crawltest.Suite) (slots []string) {
	s.Helper()
	want := extensions.Subscription{Kinds: []extensions.Kind{extensions.SpiderOpened, extensions.SlotMissed}}
	signals, _, err := state.NewJournal(s.Store).Signals(s.Context(), 0, &want)
	testenv.Check(s, err)
	for _, signal := range signals {
		slots = append(slots, fmt.Sprintf("%s batch %d", signal.Status.Slot.Sub(dayZero), signal.Batch))
	}
	return slots
}

func TestSlotsOnAStore(t *testing.T) { crawltest.OnEachStore(t, calendars) }

var calendars = map[string]func(*crawltest.Suite){
	"@every keeps its anchor over a restart": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '@every 7d'")
		testenv.Equal(s, tick(s, c.Job, 0, 0), 7*day)
		testenv.Equal(s, tick(s, c.Job, 3*day, 3*day), 7*day)
		testenv.Equal(s, tick(s, c.Job, 3*day, 7*day+time.Second), 14*day)
		testenv.Equal(s, slots(s), []string{"168h0m0s batch 1"})
	},

	"downtime gives one batch at once, and the other slots are missed": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '0 12 * * *'")
		tick(s, c.Job, time.Hour, time.Hour)
		testenv.Equal(s, slots(s), nil)
		testenv.Equal(s, tick(s, c.Job, 50*time.Hour, 50*time.Hour), 3*day)
		testenv.Equal(s, slots(s), []string{"24h0m0s batch 0", "48h0m0s batch 1"})
	},

	"without catch_up every slot of the downtime is missed": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '0 12 * * *'\ncatch_up = false")
		tick(s, c.Job, time.Hour, time.Hour)
		tick(s, c.Job, 50*time.Hour, 50*time.Hour)
		tick(s, c.Job, 50*time.Hour, 3*day)
		testenv.Equal(s, slots(s), []string{"24h0m0s batch 0", "48h0m0s batch 0", "72h0m0s batch 1"})
	},

	"at most one slot waits for a running batch": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '@every 2s'")
		for second := range time.Duration(9) {
			tick(s, c.Job, 0, second*time.Second)
		}
		c.Run()
		tick(s, c.Job, 0, 9*time.Second)
		testenv.Equal(s, slots(s), []string{"2s batch 1", "6s batch 0", "8s batch 0", "4s batch 2"})
		c.Job.SkipOverlap = true
		tick(s, c.Job, 0, 10*time.Second)
		c.Run()
		tick(s, c.Job, 0, 11*time.Second)
		testenv.Equal(s, slots(s)[4:], []string{"10s batch 0"})
	},

	"the slots of a pause are missed, and the schedule then goes on": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '@every 1h'")
		now := time.Since(dayZero).Truncate(time.Second) // a pause goes by the store's clock
		tick(s, c.Job, now-90*time.Minute, now-90*time.Minute)
		testenv.Check(s, state.SetPaused(s.Context(), s.Store, true))
		tick(s, c.Job, 0, now+30*time.Minute)
		testenv.Check(s, state.SetPaused(s.Context(), s.Store, false))
		tick(s, c.Job, 0, now+90*time.Minute)
		slot := func(minutes time.Duration, number int) string {
			return fmt.Sprint(now+minutes*time.Minute, " batch ", number)
		}
		testenv.Equal(s, slots(s), []string{slot(-30, 0), slot(30, 0), slot(90, 1)})
	},

	"three servers give each slot one batch, one at a time": func(s *crawltest.Suite) {
		c := scheduled(s, "schedule = '@every 1s'")
		var fetches atomic.Int64
		c.Site.Handle("/p/1", func(w http.ResponseWriter, _ *http.Request) { crawltest.Writef(w, "<h1>%d</h1>", fetches.Add(1)) })
		signals := c.Record(extensions.Subscription{})
		ctx, stop := context.WithCancel(s.Context())
		var running sync.WaitGroup
		for range 3 {
			own := s.Open()
			running.Go(func() {
				if err := batch.Serve(ctx, own, c.Job); err != nil {
					s.Error(err)
				}
			})
		}
		testenv.Await(s, "three batches", func() bool { return len(signals.Signals(extensions.SpiderClosed)) >= 3 })
		stop()
		running.Wait()
		testenv.Equal(s, signals.Kinds("spider_opened", "spider_closed")[:6],
			[]extensions.Kind{"spider_opened", "spider_closed", "spider_opened", "spider_closed", "spider_opened", "spider_closed"})
		seen := map[time.Time]bool{}
		for _, signal := range signals.Signals(extensions.SpiderOpened, extensions.SlotMissed) {
			testenv.Equal(s, seen[signal.Status.Slot.UTC()], false)
			seen[signal.Status.Slot.UTC()] = true
		}
	},
}
